"""Learns from the shapes that a script asks for which axes vary."""

from collections.abc import Mapping
from typing import TypeAlias

from gpucache.dims import Axes, Dim

Shapes: TypeAlias = Mapping[str, tuple[int, ...]]
"""By the names that `load` knows the inputs by."""

GROWTH, SLOW_FROM = 8, 512
"""A range reaches GROWTH times as far as the largest size so far. Beyond SLOW_FROM it reaches twice as far."""


class History:
    """Of the inputs of one subgraph. `prefix` starts the names of its ranges."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._axes: list[tuple[str, int]] = []
        self._least: list[int] = []
        self._largest: list[int] = []
        self._groups: list[int] = []
        """Axes that have always had the same size are in the same group, and share a range."""

    def note(self, shapes: Shapes) -> None:
        """A change of rank starts it afresh."""
        axes = [(name, axis) for name, shape in shapes.items() for axis in range(len(shape))]
        sizes = [size for shape in shapes.values() for size in shape]
        if axes != self._axes:
            self._axes, self._least, self._largest, self._groups = axes, sizes, sizes, [0] * len(axes)
        self._least, self._largest = list(map(min, self._least, sizes)), list(map(max, self._largest, sizes))
        numbers: dict[tuple[int, int], int] = {}
        self._groups = [numbers.setdefault(pair, len(numbers)) for pair in zip(self._groups, sizes, strict=True)]

    def ranges(self) -> dict[tuple[str, int], Dim]:
        """For each input's axis that has changed."""
        facts = zip(self._axes, self._groups, self._least, self._largest, strict=True)
        return {
            axis: Dim(f"{self._prefix}_{group}", _bound(largest), min(least, 1))
            for axis, group, least, largest in facts
            if least != largest
        }


def with_ranges(shapes: Shapes, ranges: Mapping[tuple[str, int], Dim]) -> dict[str, Axes]:
    return {name: tuple(ranges.get((name, n), size) for n, size in enumerate(shape)) for name, shape in shapes.items()}


def _bound(size: int) -> int:
    whole = 1 << (size - 1).bit_length()
    return min(GROWTH * whole, max(SLOW_FROM, 2 * whole))
