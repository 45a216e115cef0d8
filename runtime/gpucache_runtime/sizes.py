"""The values that a model's sizes have in the present run."""

import operator
from collections.abc import Iterable, Sequence

from gpucache_runtime.errors import InputError
from gpucache_schema import Require, Size, SizeKind
from gpucache_schema.sizes import MAX_ELEMENTS, Evaluation, first_values

MAX_COUNT = 1 << 24
"""The default cap on a size from data that no op bounds."""


class Sizes:
    def __init__(self, table: Sequence[Size], max_count: int) -> None:
        self.table, self._max_count = table, max_count
        self.values = first_values(table)
        """Symbols and counts are set here. Any other is right just after a Watch of it has seen a change."""

    def set_count(self, index: int, value: int) -> None:
        size = self.table[index]
        if size.second == MAX_ELEMENTS and value > self._max_count:
            raise InputError(
                f"{size.name} gets a size of {value} from the data, which is past the cap of {self._max_count}; "
                "load the model with a larger max_count="
            )
        if not size.first <= value <= size.second:
            most = self._max_count if size.second == MAX_ELEMENTS else size.second
            raise InputError(f"{size.name} gets a size of {value} from the data, which must be {size.first} to {most}")
        self.values[index] = value

    def failure(self, unmet: Require) -> InputError:
        symbols = Evaluation(self.table, [unmet.size]).symbols
        facts = sorted(f"{describe(self.table[index])} is {self.values[index]}" for index in symbols)
        return InputError(f"{unmet.message}, where {' and '.join(facts)}" if facts else unmet.message)


def describe(symbol: Size) -> str:
    if symbol.kind is SizeKind.COUNT:
        return f"the size that {symbol.name} gets from the data"
    return f"{symbol.name} ({symbol.first} to {symbol.second})"


class Watch:
    """Works out some sizes again, whenever a symbol that they depend on has changed."""

    def __init__(self, sizes: Sizes, wanted: Iterable[int]) -> None:
        self._values, self._evaluation = sizes.values, Evaluation(sizes.table, wanted)
        symbols = self._evaluation.symbols
        self._symbols = operator.itemgetter(*symbols) if symbols else lambda _: ()
        self._seen: object = None

    def changed(self) -> bool:
        if (symbols := self._symbols(self._values)) == self._seen:
            return False
        self._seen = symbols
        self._evaluation.run(self._values)
        return True

    def forget(self) -> None:
        """For whoever could not act on the last change."""
        self._seen = None
