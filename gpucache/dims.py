"""Axes whose size is chosen in each run."""

import operator
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from gpucache.errors import OptionError
from gpucache_schema import InputShape, Range
from gpucache_schema.sizes import MAX_ELEMENTS

MAX_NAME = 64
_TEXT = re.compile(r"(\w+):([0-9]{1,18})\.\.([0-9]{1,18})(?:@([0-9]{1,18}))?")


@dataclass(frozen=True)
class Dim:
    """Stands in a shape for any size from `min` to `max`. Axes with the same Dim have the same size in each run.

    Memory is set aside for `max`. Kernels are chosen for the whole range, and with most care for a `typical` size.
    """

    name: str
    max: int
    min: int = 1
    typical: int | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name.isidentifier() and len(self.name) <= MAX_NAME):
            raise OptionError(f"a Dim's name is up to {MAX_NAME} letters, digits and underscores, not {self.name!r}")
        for field in ("min", "max") if self.typical is None else ("min", "max", "typical"):
            try:
                object.__setattr__(self, field, operator.index(getattr(self, field)))
            except TypeError:
                raise OptionError(f"{self.name}'s {field} is a whole number, not {getattr(self, field)!r}") from None
        if not (0 <= self.min <= self.max and 1 <= self.max < MAX_ELEMENTS):
            raise OptionError(f"{self} is no range: it needs 0 <= min <= max, and a max from 1 to {MAX_ELEMENTS - 1}")
        if self.typical is not None and not max(self.min, 1) <= self.typical <= self.max:
            raise OptionError(f"{self.name}'s typical size, {self.typical}, is 0 or outside {self.min} to {self.max}")

    def __str__(self) -> str:
        return f"{self.name}:{self.min}..{self.max}" + (f"@{self.typical}" if self.typical else "")


Axes: TypeAlias = tuple[int | Dim, ...]


def parse_axis(text: str) -> int | Dim:
    """The inverse of `str`. Raises ValueError."""
    if found := _TEXT.fullmatch(text):
        return Dim(found[1], int(found[3]), int(found[2]), int(found[4]) if found[4] else None)
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise ValueError(f"{text!r} is neither a size nor a range such as tokens:1..512")
    return int(text)


def input_shape(name: str, axes: Iterable[int | Dim]) -> InputShape:
    listed = list(enumerate(axes))
    ranges = (Range(n, x.name, x.min, x.max, x.typical or 0) for n, x in listed if isinstance(x, Dim))
    return InputShape(name, tuple(x.max if isinstance(x, Dim) else x for _, x in listed), tuple(ranges))


def axes_of(shape: InputShape) -> Axes:
    """The inverse of `input_shape`."""
    dims = {found.axis: Dim(found.name, found.max, found.min, found.typical or None) for found in shape.ranges}
    return tuple(dims.get(axis, size) for axis, size in enumerate(shape.shape))
