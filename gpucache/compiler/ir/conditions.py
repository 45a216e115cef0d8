"""What ops need of their operands' sizes. What the bounds leave open is checked in each run."""

from collections.abc import Callable, Sequence
from functools import reduce

from gpucache.compiler.sizes import Shape, Size, Symbolic, Undecided, high, low, product, symbols_of
from gpucache.errors import ModelError
from gpucache_schema.sizes import MAX_ELEMENTS


class Conditions:
    """Each method raises ModelError with the `problem` if its condition can never hold."""

    def __init__(self, require: Callable[[Size, bool, str], None]) -> None:
        """`require` takes the fields of a Require, and adds it to the graph."""
        self._require = require

    def at_most(self, x: Size, y: Size, problem: str) -> None:
        room = y - x
        if high(room) < 0:
            raise ModelError(problem)
        if low(room) < 0:
            self._require(room, False, problem)

    def equal(self, x: Size, y: Size, problem: str) -> Size:
        """The simpler of the two. A range that would have to be one number is refused, as it is no range then."""
        if x == y:
            return x
        simpler, other = sorted((x, y), key=lambda size: len(size.atoms) if isinstance(size, Symbolic) else 0)
        if not low(x - y) <= 0 <= high(x - y):
            raise ModelError(problem)
        if isinstance(simpler, int) and isinstance(other, Symbolic) and not is_counted(other):
            raise Undecided(other, problem)
        self._require(x - y, True, problem)
        return simpler

    def alike(self, first: Sequence[Size], second: Sequence[Size], problem: str) -> Shape:
        """`equal`, for each axis of two shapes."""
        if len(first) != len(second):
            raise ModelError(problem)
        return tuple(self.equal(x, y, problem) for x, y in zip(first, second, strict=True))

    def broadcast(self, *shapes: Sequence[Size]) -> Shape:
        """As in NumPy, but an axis that varies is stretched only where `may_stretch` says so."""
        distinct = list(dict.fromkeys(tuple(shape) for shape in shapes if shape))
        if len(distinct) < 2:
            return distinct[0] if distinct else ()
        problem = f"shapes {' and '.join(str(list(shape)) for shape in shapes)} do not broadcast"
        rank = max(map(len, distinct))
        axes = zip(*((1,) * (rank - len(shape)) + shape for shape in distinct), strict=True)
        return tuple(reduce(lambda x, y: self._joint(x, y, problem), sizes) for sizes in axes)

    def stretches(self, shape: Sequence[Size], to: Sequence[Size], problem: str) -> None:
        """That one shape broadcasts to the other."""
        if len(shape) > len(to):
            raise ModelError(problem)
        for size, wanted in zip(reversed(shape), reversed(to), strict=False):
            if may_stretch(size, wanted):
                self._require((size - 1) * (size - wanted), True, problem)
            elif size != 1:
                self.equal(size, wanted, problem)

    def _joint(self, x: Size, y: Size, problem: str) -> Size:
        if 1 in (x, y):
            return x * y
        for size, wanted in ((x, y), (y, x)):
            if may_stretch(size, wanted):
                self.stretches([size], [wanted], problem)
                return wanted
        return self.equal(x, y, problem)

    def shape(self, sizes: Sequence[Size]) -> Shape:
        """That a tensor can have these sizes."""
        shape = tuple(size if isinstance(size, Symbolic) else int(size) for size in sizes)
        elements = product(1 if size == 0 else size for size in shape)
        if high(elements) > MAX_ELEMENTS or any(low(size) < 0 for size in shape):
            problem = f"a tensor would have shape {list(shape)}; the limit is {MAX_ELEMENTS} elements"
            for size in shape:
                self.at_most(0, size, f"a tensor would have shape {list(shape)}")
            self.at_most(elements if is_counted(elements) else high(elements), MAX_ELEMENTS, problem)
        return shape


def may_stretch(size: Size, wanted: Size) -> bool:
    """Whether an axis that varies may be 1 in a broadcast, in place of the wanted size.

    Otherwise the two have to be equal, so that kernels can treat them as one.
    """
    if not isinstance(size, Symbolic):
        return False
    return (is_counted(size) and isinstance(wanted, int)) or high(size) == 1 < high(wanted)


def is_counted(size: Size) -> bool:
    """Whether it depends on a tensor's contents."""
    return any(symbol.counted for symbol in symbols_of([size]))
