"""Sizes that are known only at run time, and their arithmetic. fbs/sizes.fbs explains the fields."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

MAX_ELEMENTS = 2**31 - 2**20
"""Of one tensor. Kernels index with 32 bits, and a last tile may reach a little past the end."""


class SizeKind(IntEnum):
    CONSTANT = 0
    SYMBOL = 1
    COUNT = 2
    SUM = 3
    PRODUCT = 4
    MAXIMUM = 5
    QUOTIENT = 6


OPERATORS: dict[SizeKind, Callable[[int, int], int]] = {
    SizeKind.SUM: operator.add,
    SizeKind.PRODUCT: operator.mul,
    SizeKind.MAXIMUM: max,
    SizeKind.QUOTIENT: lambda x, y: x // y if y > 1 else x,
}


@dataclass(frozen=True)
class Size:
    kind: SizeKind
    first: int
    second: int = 0
    name: str = ""


@dataclass(frozen=True)
class Count:
    size: int
    tensor: int


@dataclass(frozen=True)
class Require:
    size: int
    exact: bool
    message: str

    def holds(self, values: Sequence[int] | Mapping[int, int]) -> bool:
        return values[self.size] == 0 if self.exact else values[self.size] >= 0


@dataclass(frozen=True)
class Range:
    axis: int
    name: str
    min: int
    max: int
    typical: int = 0


def first_values(sizes: Sequence[Size]) -> list[int]:
    """A value for each size: right for the constants, and the lower bound for the symbols and counts."""
    return [size.first for size in sizes]


class Evaluation:
    """The arithmetic that leads to some of a model's sizes, which are named by their indices."""

    def __init__(self, sizes: Sequence[Size], wanted: Iterable[int]) -> None:
        needed, waiting = set[int](), list(wanted)
        while waiting:
            if (index := waiting.pop()) not in needed:
                needed.add(index)
                waiting += (sizes[index].first, sizes[index].second) if sizes[index].kind in OPERATORS else ()
        ordered = [(index, sizes[index]) for index in sorted(needed)]
        self.symbols = [index for index, size in ordered if size.kind in (SizeKind.SYMBOL, SizeKind.COUNT)]
        """The symbols and the counts that they depend on."""
        self.counted = any(size.kind is SizeKind.COUNT for _, size in ordered)
        """Whether one of them depends on the data, and so is known only after a run."""
        self._steps = [(index, OPERATORS[s.kind], s.first, s.second) for index, s in ordered if s.kind in OPERATORS]

    def run(self, values: list[int]) -> None:
        """Fill in those sizes. `values` has the constants, the symbols and the counts."""
        for index, apply, first, second in self._steps:
            values[index] = apply(values[first], values[second])
