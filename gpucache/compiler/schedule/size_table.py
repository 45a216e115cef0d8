"""Writes sizes as the compiled model's list of steps of arithmetic."""

from functools import reduce

from gpucache.compiler.sizes import Shape, Size, Symbol, is_fixed
from gpucache.compiler.sizes.symbolic import Atom, Positive
from gpucache_schema import Size as Row, SizeKind


class SizeTable:
    def __init__(self) -> None:
        self._rows: dict[Row, int] = {}
        self._symbols: dict[Symbol, int] = {}
        self.rows: list[Row] = []

    def index(self, size: Size) -> int:
        if isinstance(size, int):
            return self._add(Row(SizeKind.CONSTANT, size))
        terms = []
        for monomial, coefficient in size.terms:
            scale = [self.index(coefficient)] if coefficient != 1 or not monomial else []
            terms.append(self._joined(SizeKind.PRODUCT, [*map(self._atom, monomial), *scale]))
        return self._joined(SizeKind.SUM, terms)

    def product(self, first: Size, second: Size) -> int:
        """In one step, where multiplying the polynomials out would take many."""
        return (
            self.index(first)
            if second == 1
            else self._joined(SizeKind.PRODUCT, [self.index(first), self.index(second)])
        )

    def indices(self, shape: Shape) -> tuple[int, ...]:
        """Empty for a fixed shape."""
        return () if is_fixed(shape) else tuple(map(self.index, shape))

    def symbol(self, symbol: Symbol) -> int:
        """Counts are distinct even where they look alike."""
        if symbol not in self._symbols:
            self._symbols[symbol] = len(self.rows)
            kind = SizeKind.COUNT if symbol.counted else SizeKind.SYMBOL
            self.rows.append(Row(kind, symbol.low, symbol.high, symbol.name))
        return self._symbols[symbol]

    def _atom(self, atom: Atom) -> int:
        if isinstance(atom, Symbol):
            return self.symbol(atom)
        parts = [self.index(part) for part in atom.parts]
        if isinstance(atom, Positive):
            return self._joined(SizeKind.MAXIMUM, [*parts, self.index(0)])
        return self._joined(SizeKind.QUOTIENT, parts)

    def _joined(self, kind: SizeKind, indices: list[int]) -> int:
        return reduce(lambda first, second: self._add(Row(kind, first, second)), indices)

    def _add(self, row: Row) -> int:
        if row not in self._rows:
            self._rows[row] = len(self.rows)
            self.rows.append(row)
        return self._rows[row]
