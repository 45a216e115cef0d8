"""Arithmetic on the shapes and strides of views."""

import math
from collections.abc import Sequence


def dense_strides(shape: Sequence[int]) -> tuple[int, ...]:
    """Row-major strides, in elements. An axis of size 1 has stride 0, so they serve for broadcasting too."""
    return tuple(math.prod(map(int, shape[axis + 1 :])) if size > 1 else 0 for axis, size in enumerate(shape))


def runs(shape: Sequence[int], strides: Sequence[int]) -> list[tuple[int, int]]:
    """The same walk over the fewest axes, as (size, stride) pairs."""
    merged: list[tuple[int, int]] = []
    for size, stride in zip(shape, strides, strict=True):
        if merged and merged[-1][1] == size * stride:
            merged[-1] = (merged[-1][0] * size, stride)
        elif size > 1:
            merged.append((size, stride))
    return merged
