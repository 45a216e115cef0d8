"""Positions in a tensor, as C expressions."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gpucache.compiler.codegen.sizes import c_size
from gpucache.compiler.sizes import Size, is_multiple, is_plural, product


class Index(NamedTuple):
    """The flat position row * length + column, with column < length.

    Keeping the two apart spares a division for each bias, and lets compilers hoist a row's work out of its loop.
    """

    row: str
    column: str
    length: Size
    segment: Size = 0
    """A vector read here starts at a multiple of its width, unless this is not 0. Then it starts anywhere, and stays
    inside one of the equal segments of this length that the tensor consists of. Only CPUs load such vectors."""

    @classmethod
    def at(cls, flat: str, size: Size, segment: Size = 0) -> "Index":
        return cls("0", flat, size, segment)

    @classmethod
    def of(cls, coordinates: Sequence[str], shape: Sequence[Size], segment: Size = 0) -> "Index":
        row = "0"
        for coordinate, size in zip(coordinates[:-1], shape, strict=False):
            row = add(times(row, size), coordinate)
        return cls(row, coordinates[-1], shape[-1], segment) if shape else cls("0", "0", 1)

    @property
    def flat(self) -> str:
        return add(times(self.row, self.length), self.column)

    def in_rows_of(self, length: Size) -> "Index":
        """The same position, for working out coordinates."""
        if length == self.length:
            return self
        if is_multiple(self.length, length):
            row = add(times(self.row, self.length // length), divide(self.column, length))
            return Index(row, remainder(self.column, length), length)
        if is_multiple(length, self.length):
            ratio = length // self.length
            column = add(times(remainder(self.row, ratio), self.length), self.column)
            return Index(divide(self.row, ratio), column, length)
        return Index(divide(self.flat, length), remainder(self.flat, length), length)

    def coordinates(self, shape: Sequence[Size]) -> list[str]:
        if not shape:
            return []
        row, column, *_ = self.in_rows_of(shape[-1])
        leading = []
        for axis, size in enumerate(shape[:-1]):
            rest = divide(row, product(shape[axis + 1 : -1]))
            leading.append(rest if is_plural(size) and product(shape[:axis]) == 1 else remainder(rest, size))
        return [*leading, column]


def atom(expression: str) -> str:
    return expression if re.fullmatch(r"\w+", expression) else f"({expression})"


def add(*terms: str) -> str:
    """The terms must bind at least as tightly as a sum."""
    return " + ".join(term for term in terms if term != "0") or "0"


def times(expression: str, factor: Size) -> str:
    if expression == "0" or factor == 0:
        return "0"
    return expression if factor == 1 else f"{atom(expression)} * {c_size(factor)}"


def divide(expression: str, divisor: Size) -> str:
    return expression if expression == "0" or divisor == 1 else f"DIV({expression}, {c_size(divisor)})"


def remainder(expression: str, divisor: Size) -> str:
    return "0" if expression == "0" or divisor == 1 else f"MOD({expression}, {c_size(divisor)})"
