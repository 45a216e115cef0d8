"""Positions in a tensor, as C expressions."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple


class Index(NamedTuple):
    """The flat position row * length + column, with column < length.

    Keeping the two apart spares a division for each bias, and lets compilers hoist a row's work out of its loop.
    """

    row: str
    column: str
    length: int
    segment: int = 0
    """A vector read here starts at a multiple of its width, unless this is set. Then it starts anywhere, and stays
    inside one of the equal segments of this length that the tensor consists of. Only CPUs load such vectors."""

    @classmethod
    def at(cls, flat: str, size: int, segment: int = 0) -> "Index":
        return cls("0", flat, size, segment)

    @classmethod
    def of(cls, coordinates: Sequence[str], shape: Sequence[int], segment: int = 0) -> "Index":
        row = "0"
        for coordinate, size in zip(coordinates[:-1], shape, strict=False):
            row = add(times(row, size), coordinate)
        return cls(row, coordinates[-1], shape[-1], segment) if shape else cls("0", "0", 1)

    @property
    def flat(self) -> str:
        return add(times(self.row, self.length), self.column)

    def in_rows_of(self, length: int) -> "Index":
        """The same position, for working out coordinates."""
        if length == self.length:
            return self
        if self.length % length == 0:
            row = add(times(self.row, self.length // length), divide(self.column, length))
            return Index(row, remainder(self.column, length), length)
        if length % self.length == 0:
            ratio = length // self.length
            column = add(times(remainder(self.row, ratio), self.length), self.column)
            return Index(divide(self.row, ratio), column, length)
        return Index(divide(self.flat, length), remainder(self.flat, length), length)

    def coordinates(self, shape: Sequence[int]) -> list[str]:
        if not shape:
            return []
        row, column, *_ = self.in_rows_of(shape[-1])
        leading = []
        for axis, size in enumerate(shape[:-1]):
            rest = divide(row, math.prod(shape[axis + 1 : -1]))
            leading.append(rest if size > 1 and math.prod(shape[:axis]) == 1 else remainder(rest, size))
        return [*leading, column]


def atom(expression: str) -> str:
    return expression if re.fullmatch(r"\w+", expression) else f"({expression})"


def add(*terms: str) -> str:
    """The terms must bind at least as tightly as a sum."""
    return " + ".join(term for term in terms if term != "0") or "0"


def times(expression: str, factor: int) -> str:
    if expression == "0" or factor == 0:
        return "0"
    return expression if factor == 1 else f"{atom(expression)} * {factor}"


def divide(expression: str, divisor: int) -> str:
    return expression if expression == "0" or divisor == 1 else f"DIV({expression}, {divisor})"


def remainder(expression: str, divisor: int) -> str:
    return "0" if expression == "0" or divisor == 1 else f"MOD({expression}, {divisor})"
