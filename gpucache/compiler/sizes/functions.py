"""Arithmetic on sizes beyond Python's operators, and questions that never raise Undecided."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias, TypeGuard, overload

from gpucache.compiler.sizes.symbolic import (
    Atom,
    Positive,
    Size,
    Symbol,
    Symbolic,
    factor,
    high,
    long_division,
    positive,
)

Shape: TypeAlias = tuple[Size, ...]

TYPICAL_COUNT = 256
"""What a size from data is taken to be, where its bound is higher."""
MAX_PLANNED = 1 << 24
"""Elements."""


def product(sizes: Iterable[Size]) -> Size:
    return math.prod(sizes)


@overload
def ceil_div(count: int, size: int) -> int: ...
@overload
def ceil_div(count: Size, size: Size) -> Size: ...
def ceil_div(count: Size, size: Size) -> Size:
    return (count + size - 1) // size


def larger(x: Size, y: Size) -> Size:
    return y + positive(x - y)


def smaller(x: Size, y: Size) -> Size:
    return x - positive(x - y)


def at_most(x: Size, y: Size) -> bool:
    """Whether x <= y in every run."""
    return high(x - y) <= 0


def is_plural(size: Size) -> bool:
    """Whether it is a number above 1, or varies."""
    return isinstance(size, Symbolic) or size > 1


def is_fixed(sizes: Shape) -> TypeGuard[tuple[int, ...]]:
    return not any(isinstance(size, Symbolic) for size in sizes)


def is_multiple(size: Size, of: Size) -> bool:
    """Whether `size // of` is exact in every run."""
    if isinstance(of, Symbolic):
        return long_division(size, of)[1] == 0
    return of != 0 and factor(size) % of == 0


def common_divisor(first: Size, *others: Size) -> Size:
    """The first if it divides all the others, and otherwise the greatest number that divides them all."""
    return first if all(is_multiple(size, first) for size in others) else math.gcd(*map(factor, (first, *others)))


def symbols_of(sizes: Iterable[Size]) -> set[Symbol]:
    return {symbol for size in sizes if isinstance(size, Symbolic) for symbol in size.symbols}


def capacity(shape: Shape) -> tuple[int, ...]:
    """The shape that memory is planned for. If it `grows`, that has 0 on the axes that vary."""
    return tuple(0 if isinstance(size, Symbolic) and grows(shape) else max(high(size), 0) for size in shape)


def grows(shape: Shape) -> bool:
    """Whether it depends on data, and its bound is too loose to be worth planning for."""
    return any(symbol.counted for symbol in symbols_of(shape)) and math.prod(map(high, shape)) > MAX_PLANNED


def substitute(size: Size, replacement: Callable[[Atom], Size | None]) -> Size:
    """An atom with no replacement is made again from its parts."""

    def value(atom: Atom) -> Size:
        if (given := replacement(atom)) is not None:
            return given
        if isinstance(atom, Symbol):
            return atom.size
        parts = [substitute(part, replacement) for part in atom.parts]
        return positive(parts[0]) if isinstance(atom, Positive) else parts[0] // parts[1]

    if not isinstance(size, Symbolic):
        return size
    return sum(coefficient * product(map(value, monomial)) for monomial, coefficient in size.terms)


@dataclass(frozen=True)
class Aim:
    """The values of the symbols for which the compiler weighs its choices. What it chooses is right for all others."""

    values: Mapping[Symbol, int] = field(default_factory=dict)

    def exactly(self, size: Size) -> int:
        return int(substitute(size, self._value))

    def __call__(self, size: Size) -> int:
        """At least 1, if it varies."""
        return max(self.exactly(size), 1) if isinstance(size, Symbolic) else size

    def _value(self, atom: Atom) -> int | None:
        if not isinstance(atom, Symbol):
            return None
        usual = min(max(TYPICAL_COUNT, atom.low), atom.high) if atom.counted else atom.high
        return self.values.get(atom, atom.typical or usual)


typical = Aim()
