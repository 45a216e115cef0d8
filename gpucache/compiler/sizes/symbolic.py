"""Polynomials with integer coefficients, kept in one canonical form, and their bounds.

Their variables are atoms, none of which is ever negative: symbols, floored quotients, and max(x, 0).
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TypeAlias

from gpucache.errors import UnsupportedError

Atom: TypeAlias = "Symbol | Quotient | Positive"
Monomial: TypeAlias = "tuple[Atom, ...]"
"""A product of atoms, the one of the highest `order` first."""

MAX_REFINED = 10
"""The bounds of a polynomial with more atoms, nested ones included, are those of its terms added up."""


class Undecided(UnsupportedError):
    """The compiler needs to know more of a size than its bounds say."""

    def __init__(self, size: Symbolic, need: str) -> None:
        super().__init__(need)
        self.symbols = sorted(size.symbols, key=lambda symbol: symbol.number)


@dataclass(frozen=True)
class Symbol:
    number: int
    """Distinct within a graph. Kernels know it by this, and never by its name."""
    name: str
    low: int
    high: int
    typical: int = 0
    """The value that matters most, or 0 if none does."""
    counted: bool = False
    """Whether a tensor's contents give its value, and not an input's shape."""

    @property
    def size(self) -> Size:
        return size_of(self)

    @property
    def order(self) -> tuple[int, str]:
        """Sorts every atom after those that it is made of."""
        return 0, f"#{self.number:06}"

    @property
    def parts(self) -> tuple[Size, ...]:
        return ()

    def __str__(self) -> str:
        return self.name if self.name.isidentifier() else f"<{self.name}>"


class _Compound:
    parts: tuple[Size, ...]

    @cached_property
    def order(self) -> tuple[int, str]:
        terms = [(m, c) for part in self.parts for m, c in _terms(part)]
        depth = 1 + max(atom.order[0] for monomial, _ in terms for atom in monomial)
        return depth, f"({' '.join(str(c) + ''.join(atom.order[1] for atom in m) for m, c in terms)})"


@dataclass(frozen=True)
class Quotient(_Compound):
    """Of a dividend that is never negative and a divisor that is at least 1."""

    parts: tuple[Size, Size]

    @cached_property
    def low(self) -> int:
        return max(low(self.parts[0]), 0) // high(self.parts[1])

    @cached_property
    def high(self) -> int:
        return high(self.parts[0]) // max(low(self.parts[1]), 1)

    def __str__(self) -> str:
        dividend, divisor = (f"({part})" if " " in str(part) else part for part in self.parts)
        return f"({dividend} // {divisor})"


@dataclass(frozen=True)
class Positive(_Compound):
    """max(x, 0), of an x that can have either sign."""

    parts: tuple[Size]
    low = 0

    @cached_property
    def high(self) -> int:
        return high(self.parts[0])

    def __str__(self) -> str:
        return f"max({self.parts[0]}, 0)"


@dataclass(frozen=True, eq=False, repr=False)
class Symbolic:
    terms: tuple[tuple[Monomial, int], ...]
    """With their coefficients, the leading one first. At least one is not constant."""

    __array_ufunc__ = None  # NumPy's integers then leave the arithmetic to this class.

    @cached_property
    def atoms(self) -> frozenset[Atom]:
        """Nested ones included."""
        own = {atom for monomial, _ in self.terms for atom in monomial}
        return frozenset(own).union(*(x.atoms for atom in own for x in atom.parts if isinstance(x, Symbolic)))

    @cached_property
    def symbols(self) -> frozenset[Symbol]:
        return frozenset(atom for atom in self.atoms if isinstance(atom, Symbol))

    @cached_property
    def _hash(self) -> int:
        return hash(self.terms)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self.terms == other.terms if isinstance(other, Symbolic) else NotImplemented

    def __add__(self, other: Size) -> Size:
        return _polynomial([*self.terms, *_terms(other)]) if _is_size(other) else NotImplemented

    def __mul__(self, other: Size) -> Size:
        if not _is_size(other):
            return NotImplemented
        return _polynomial((_monomial(m + n), c * d) for m, c in self.terms for n, d in _terms(other))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other if _is_size(other) else NotImplemented

    def __rsub__(self, other: int) -> Size:
        return -self + other

    def __floordiv__(self, other: Size) -> Size:
        return _quotient(self, other)

    def __rfloordiv__(self, other: int) -> Size:
        return _quotient(other, self)

    def __mod__(self, other: Size) -> Size:
        return self - self // other * other

    def __rmod__(self, other: int) -> Size:
        return other - other // self * self

    def __lt__(self, other: Size) -> bool:
        return _is_negative(self - other) if _is_size(other) else NotImplemented

    def __gt__(self, other: Size) -> bool:
        return _is_negative(other - self) if _is_size(other) else NotImplemented

    def __le__(self, other: Size) -> bool:
        return self < other + 1 if _is_size(other) else NotImplemented

    def __ge__(self, other: Size) -> bool:
        return self > other - 1 if _is_size(other) else NotImplemented

    def __bool__(self) -> bool:
        return self > 0 or self < 0

    def __index__(self) -> int:
        raise Undecided(self, f"it needs to know {self} while compiling")

    def __repr__(self) -> str:
        def term(monomial: Monomial, coefficient: int) -> str:
            shown = [abs(coefficient)] if abs(coefficient) != 1 or not monomial else []
            return ("- " if coefficient < 0 else "+ ") + " * ".join(map(str, [*shown, *reversed(monomial)]))

        return " ".join(term(*pair) for pair in self.terms).removeprefix("+ ")


Size: TypeAlias = int | Symbolic


def _is_size(value: object) -> bool:
    return hasattr(value, "__index__")


def _terms(size: Size) -> tuple[tuple[Monomial, int], ...]:
    return size.terms if isinstance(size, Symbolic) else (((), int(size)),)


def _monomial(atoms: Iterable[Atom]) -> Monomial:
    return tuple(sorted(atoms, key=lambda atom: atom.order, reverse=True))


def _polynomial(terms: Iterable[tuple[Monomial, int]]) -> Size:
    sums: Counter[Monomial] = Counter()
    for monomial, coefficient in terms:
        sums[monomial] += coefficient
    kept = sorted(filter(sums.get, sums), key=lambda m: (len(m), [atom.order for atom in m]), reverse=True)
    return Symbolic(tuple((monomial, sums[monomial]) for monomial in kept)) if any(kept) else sums[()]


def size_of(atom: Atom) -> Size:
    return atom.low if atom.low == atom.high else Symbolic((((atom,), 1),))


def _is_negative(size: Size) -> bool:
    if isinstance(size, Symbolic) and low(size) < 0 <= high(size):
        raise Undecided(size, f"it needs to know whether {size} is negative while compiling")
    return high(size) < 0


def factor(size: Size) -> int:
    """The largest number that divides the size in every run, as far as its form shows."""
    return math.gcd(*(coefficient for _, coefficient in _terms(size)))


def positive(size: Size) -> Size:
    """max(size, 0)"""
    if low(size) >= 0 or high(size) <= 0:
        return size if low(size) >= 0 else 0
    if _terms(size)[0][1] < 0:
        return size + positive(-size)
    return factor(size) * size_of(Positive((size // factor(size),)))


def long_division(dividend: Size, divisor: Size) -> tuple[Size, Size]:
    """A quotient, and a rest with no term that the divisor's leading term divides. The divisor is not 0."""
    (leading, scale), quotient, rest = _terms(divisor)[0], list[tuple[Monomial, int]](), list[tuple[Monomial, int]]()
    while dividend != 0:
        monomial, coefficient = _terms(dividend)[0]
        if Counter(leading) <= Counter(monomial) and coefficient % scale == 0:
            quotient.append((_monomial((Counter(monomial) - Counter(leading)).elements()), coefficient // scale))
            dividend -= _polynomial(quotient[-1:]) * divisor
        else:
            rest.append((monomial, coefficient))
            dividend -= _polynomial(rest[-1:])
    return _polynomial(quotient), _polynomial(rest)


def _quotient(dividend: Size, divisor: Size) -> Size:
    """A symbolic divisor is for a dividend that is not negative. Where it is 0, the result means nothing."""
    if isinstance(divisor, Symbolic):
        whole, rest = long_division(dividend, divisor)
        return whole if rest == 0 else size_of(Quotient((positive(dividend), 1 + positive(divisor - 1))))
    if divisor < 0:
        return -dividend // -divisor
    whole = _polynomial((monomial, coefficient // divisor) for monomial, coefficient in _terms(dividend))
    rest = dividend - whole * divisor
    if not isinstance(rest, Symbolic):
        return whole
    common = math.gcd(divisor, *(coefficient for monomial, coefficient in rest.terms if monomial))
    terms, divisor = [(monomial, coefficient // common) for monomial, coefficient in rest.terms], divisor // common
    match terms[0]:
        case (Quotient(parts=(inner, int() as step)),), 1:  # (x // a + y) // b is (x + a * y) // (a * b).
            return whole + (inner + step * _polynomial(terms[1:])) // (step * divisor)
    return whole + size_of(Quotient((_polynomial(terms), divisor)))


def low(size: Size) -> int:
    return -_highest(-size) if isinstance(size, Symbolic) else size


def high(size: Size) -> int:
    return _highest(size) if isinstance(size, Symbolic) else size


@lru_cache(maxsize=1 << 14)
def _highest(size: Symbolic) -> int:
    """Where terms work against each other, the outermost atom is replaced by what bounds it, until none is left."""
    rough = sum(c * math.prod(atom.high if c > 0 else atom.low for atom in m) for m, c in size.terms)
    if len({c > 0 for m, c in size.terms if m}) == 1 or len(size.atoms) > MAX_REFINED:
        return rough
    atom = max(size.atoms, key=lambda atom: atom.order)
    slope, rest = long_division(size, Symbolic((((atom,), 1),)))
    rises, falls = high(slope) > 0, low(slope) < 0
    match atom:
        case Positive(parts=(inner,)):
            cases = high(slope * inner + rest), high(rest)
            return min(rough, max(cases) if rises else min(cases))
        case Quotient(parts=(inner, int() as scale)):
            below, above = inner - (scale - 1), inner
        case _:
            below, above, scale = atom.low, atom.high, 1
    ends = [below, above] if rises and falls else [above if rises else below]
    return min(rough, max(high(slope * end + rest * scale) // scale for end in ends))
