"""Makes and rearranges arrays, beyond what the builder does."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from gpucache.compiler.ir import Builder, Value


def zeros(b: Builder, shape: Sequence[int], dtype: DTypeLike) -> Value:
    return b.broadcast(b.constant(0, dtype), shape)


def iota(b: Builder, length: int) -> Value:
    return b.compute(lambda at: at[0], np.int32, [length])


def around(b: Builder, x: Value, axis: int) -> Value:
    """x as [all before the axis, the axis, all after it]."""
    return b.reshape(x, (math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])))


def cut(b: Builder, x: Value, axis: int, start: int | None, stop: int | None, step: int = 1) -> Value:
    """A slice of one axis."""
    return b.slice(x, [slice(None)] * axis + [slice(start, stop, step)])


def dilate(b: Builder, x: Value, axis: int, factor: int, fill: Value) -> Value:
    """Put factor - 1 fills between the neighbours on an axis."""
    if factor == 1 or not x.shape[axis]:
        return x
    rows = around(b, x, axis)
    rows = b.pad(b.reshape(rows, (*rows.shape[:2], 1, rows.shape[2])), [(0, 0), (0, 0), (0, factor - 1), (0, 0)], fill)
    spread = b.reshape(rows, (*x.shape[:axis], x.shape[axis] * factor, *x.shape[axis + 1 :]))
    return cut(b, spread, axis, 0, 1 - factor)
