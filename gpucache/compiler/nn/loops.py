"""Loop variables whose shapes change from turn to turn. A variable is known by a number."""

from collections.abc import Mapping, Set

from gpucache.compiler.ir import Builder, Value
from gpucache.compiler.nn import counts
from gpucache.compiler.nn.branches import check_kind
from gpucache_schema.sizes import MAX_ELEMENTS


def changed_axes(variables: Mapping[int, Value], nexts: Mapping[int, Value]) -> set[tuple[int, int]]:
    """The (variable, axis) pairs on which the next values have other sizes."""
    for n, after in nexts.items():
        check_kind(variables[n], after)
    return {(n, axis) for n, x in nexts.items() for axis in range(x.rank) if x.shape[axis] != variables[n].shape[axis]}


class LoopSizes:
    """A count for each `free` (variable, axis) pair."""

    def __init__(self, b: Builder, free: Set[tuple[int, int]]) -> None:
        self._b = b
        self._symbols = {place: counts.new_count(b, 0, MAX_ELEMENTS) for place in sorted(free)}

    def adopt(self, values: Mapping[int, Value]) -> dict[int, Value]:
        """Set the counts to the values' sizes, and give the values in shapes that have the counts."""
        b, shapes = self._b, {n: list(x.shape) for n, x in values.items()}
        for (n, axis), symbol in self._symbols.items():
            counts.read_count(b, symbol, counts.scalar_of(b, values[n].shape[axis]), after=list(values.values()))
            shapes[n][axis] = symbol.size
        return {n: b.conform(x, shapes[n], "a variable of the loop does not fit") for n, x in values.items()}

    def hand_on(self, variables: Mapping[int, Value], nexts: Mapping[int, Value]) -> Mapping[int, Value]:
        """The next values in the variables' shapes. They go by way of other counts, as their own have the old ones."""
        if not self._symbols:
            return nexts
        between = LoopSizes(self._b, self._symbols.keys())
        return self.adopt(between.adopt({**variables, **nexts}))
