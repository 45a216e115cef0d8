"""The nodes of an expression, and the operators that join them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from gpucache.compiler.sizes import Shape, Symbolic

TYPES = BOOL, INT, UINT, LONG, ULONG, FLOAT, DOUBLE = tuple(
    np.dtype(name) for name in ("bool", "int32", "uint32", "int64", "uint64", "float32", "float64")
)
"""What an expression may be, in the order of promotion. Only conditions are bool."""
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")

Term: TypeAlias = "Expr | float | Symbolic"
Coordinates: TypeAlias = "tuple[Expr, ...]"

next_serial = itertools.count().__next__


def register(dtype: DTypeLike) -> np.dtype[Any]:
    """The type in which a tensor's elements are computed with. A bool is 0 or 1."""
    dtype = np.dtype(dtype)
    if dtype.itemsize >= 4:
        return dtype
    return FLOAT if dtype.kind == "f" else INT


def _operator(name: str) -> Callable[[Expr, Term], Expr]:
    return lambda x, y: binary(name, x, y)


def _reflected(name: str) -> Callable[[Expr, Term], Expr]:
    return lambda y, x: binary(name, x, y)


@dataclass(frozen=True, eq=False)
class Expr:
    dtype: np.dtype[Any]
    args: tuple[Expr, ...]
    serial: int = field(default_factory=next_serial, init=False, repr=False)
    """Counts up as nodes are made. It orders them, and tells which were made inside a loop or a branch."""

    __add__, __radd__ = _operator("+"), _reflected("+")
    __sub__, __rsub__ = _operator("-"), _reflected("-")
    __mul__, __rmul__ = _operator("*"), _reflected("*")
    __truediv__, __rtruediv__ = _operator("/"), _reflected("/")
    __lshift__, __rlshift__ = _operator("<<"), _reflected("<<")
    __floordiv__, __rfloordiv__ = _operator("//"), _reflected("//")
    __mod__, __rshift__ = _operator("%"), _operator(">>")
    __and__, __or__, __xor__ = _operator("&"), _operator("|"), _operator("^")
    __lt__, __le__, __gt__, __ge__ = _operator("<"), _operator("<="), _operator(">"), _operator(">=")
    __eq__, __ne__ = _operator("=="), _operator("!=")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __neg__(self) -> Expr:
        return call("negative", self)

    def __abs__(self) -> Expr:
        return call("fabs", self) if self.dtype.kind == "f" else call("max", self, -self)

    def __invert__(self) -> Expr:
        return Call(BOOL, (self.astype(BOOL),), "not")

    def __bool__(self) -> bool:
        raise TypeError("an expression has no truth value while compiling; use where, & and |")

    def astype(self, dtype: DTypeLike) -> Expr:
        """Converted as in C, to the register type of `dtype`. To bool it is the condition that this is not 0."""
        if np.dtype(dtype) == BOOL:
            return self if self.dtype == BOOL else self != 0
        return self if self.dtype == register(dtype) else Cast(register(dtype), (self,))

    def view(self, dtype: DTypeLike) -> Expr:
        """The same bits as another register type of that size."""
        return self if self.dtype == register(dtype) else Bitcast(register(dtype), (self,))


@dataclass(frozen=True, eq=False)
class Constant(Expr):
    value: Any
    """A NumPy scalar."""


@dataclass(frozen=True, eq=False)
class RunTimeSize(Expr):
    size: Symbolic


@dataclass(frozen=True, eq=False)
class Variable(Expr):
    """An operand's element, a coordinate, or the state of a loop."""

    name: str = ""


@dataclass(frozen=True, eq=False)
class Call(Expr):
    """An operator or a function, of arguments that have one type."""

    name: str


class Cast(Expr):
    """Its argument's value in another type."""


class Bitcast(Expr):
    """Its argument's bits in another type."""


class Select(Expr):
    """A condition and two values, both of which may be computed."""


@dataclass(frozen=True, eq=False)
class Load(Expr):
    """An element of an array. The arguments are its coordinates and, if any axes are `checked`, a fill."""

    array: Array
    checked: tuple[int, ...] = ()
    """On these axes a coordinate may lie outside the array, and then gives the fill."""

    @property
    def coordinates(self) -> Coordinates:
        return self.args[: len(self.array.shape)]


@dataclass(frozen=True, eq=False)
class Scope(Expr):
    """A branch or a loop. What was made after the serial `opened` is computed inside it, and all else before it."""

    opened: int


class Branch(Scope):
    """A condition and two values, only one of which is computed."""


@dataclass(frozen=True, eq=False)
class Loop(Scope):
    """While `test` holds, the `state` takes the values `following`. It starts as `initial`. See Result."""

    state: tuple[Variable, ...]
    turns: int
    """About how many it takes."""
    unrolled: bool

    @property
    def initial(self) -> tuple[Expr, ...]:
        return self.args[: len(self.state)]

    @property
    def test(self) -> Expr:
        return self.args[len(self.state)]

    @property
    def following(self) -> tuple[Expr, ...]:
        return self.args[len(self.state) + 1 :]


@dataclass(frozen=True, eq=False)
class Result(Expr):
    """The last value of one variable of a loop, which is its argument."""

    variable: Variable


@dataclass(frozen=True, eq=False)
class Verbatim(Expr):
    """A user's OpenCL C, which the compiler does not look into. See CustomOp."""

    code: str
    prelude: str


@dataclass(frozen=True, eq=False)
class Array:
    """A tensor that an expression reads anywhere. Plain indexing is not range-checked."""

    name: str
    dtype: np.dtype[Any]
    shape: Shape

    def __getitem__(self, coordinates: Term | tuple[Term, ...]) -> Expr:
        return self.get(coordinates if isinstance(coordinates, tuple) else (coordinates,), (), 0)

    def get(self, coordinates: Sequence[Term], checked: Sequence[int], fill: Term) -> Expr:
        """The element, or `fill` where the coordinate on one of the `checked` axes lies outside."""
        if len(coordinates) != len(self.shape):
            raise ValueError(f"a tensor of shape {list(self.shape)} takes {len(self.shape)} coordinates")
        args = [typed(coordinate, INT) for coordinate in coordinates] + ([typed(fill, self.dtype)] if checked else [])
        return Load(self.dtype, tuple(args), self, tuple(checked))


def constant(number: float | Symbolic, dtype: DTypeLike = INT) -> Expr:
    """In the register type of `dtype`."""
    if isinstance(number, Symbolic):
        return RunTimeSize(INT, (), number).astype(register(dtype))
    with np.errstate(over="ignore"):
        return Constant(register(dtype), (), np.asarray(number).astype(register(dtype))[()])


def typed(term: Term, dtype: np.dtype[Any]) -> Expr:
    return term.astype(dtype) if isinstance(term, Expr) else constant(term, dtype)


def promote(*terms: Term, least: np.dtype[Any] = INT) -> tuple[Expr, ...]:
    """The terms in their common type."""

    def own_type(term: Term) -> np.dtype[Any]:
        if isinstance(term, Expr):
            return term.dtype
        if isinstance(term, float | np.floating):
            return FLOAT
        return INT if isinstance(term, Symbolic) or -(2**31) <= term < 2**31 else LONG

    common = max(least, *map(own_type, terms), key=TYPES.index)
    return tuple(typed(term, common) for term in terms)


def call(name: str, *terms: Term, least: np.dtype[Any] = INT) -> Expr:
    args = promote(*terms, least=least)
    return Call(BOOL if name in COMPARISONS else args[0].dtype, args, name)


def binary(name: str, x: Term, y: Term) -> Expr:
    """Integer steps that change nothing are left out, so that rules need no case for a stride of 1 or no padding."""
    neutral = {"+": 0, "-": 0, "<<": 0, ">>": 0, "*": 1, "//": 1}.get(name)
    if isinstance(x, Expr) and x.dtype.kind in "iu" and isinstance(y, int) and y == neutral:
        return x
    return call(name, x, y, least={"/": FLOAT, "&": BOOL, "|": BOOL, "!=": BOOL}.get(name, INT))
