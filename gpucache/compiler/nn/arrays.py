"""Makes and rearranges arrays, beyond what the builder does."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from gpucache.compiler.ir import Builder, Value
from gpucache.compiler.ir.spans import Span
from gpucache.compiler.sizes import Size, larger, product


def zeros(b: Builder, shape: Sequence[Size], dtype: DTypeLike) -> Value:
    return b.broadcast(b.constant(0, dtype), shape)


def iota(b: Builder, length: Size) -> Value:
    return b.compute(lambda at: at[0], np.int32, [length])


def around(b: Builder, x: Value, axis: int) -> Value:
    """x as [all before the axis, the axis, all after it]."""
    return b.reshape(x, (product(x.shape[:axis]), x.shape[axis], product(x.shape[axis + 1 :])))


def cut(b: Builder, x: Value, axis: int, start: Size | None, stop: Size | None, step: int = 1) -> Value:
    """A slice of one axis."""
    return b.slice(x, [slice(None)] * axis + [slice(start, stop, step)])


def span_within(b: Builder, size: Size, start: Size, length: Size) -> Span:
    """One that has to lie inside an axis of that size."""
    for less, more in ((0, start), (0, length), (start + length, size)):
        b.check.at_most(less, more, f"{length} elements from {start} do not fit into {size}")
    return Span(start, length)


def part(b: Builder, x: Value, axis: int, start: Size, length: Size) -> Value:
    """As `cut`, but it has to lie inside the axis."""
    return b.cut(x, [*(Span(0, size) for size in x.shape[:axis]), span_within(b, x.shape[axis], start, length)])


def dilate(b: Builder, x: Value, axis: int, factor: Size, fill: Value) -> Value:
    """Put factor - 1 fills between the neighbours on an axis."""
    if factor == 1 or x.shape[axis] == 0:
        return x
    rows = around(b, x, axis)
    rows = b.pad(b.reshape(rows, (*rows.shape[:2], 1, rows.shape[2])), [(0, 0), (0, 0), (0, factor - 1), (0, 0)], fill)
    spread = b.reshape(rows, (*x.shape[:axis], x.shape[axis] * factor, *x.shape[axis + 1 :]))
    return part(b, spread, axis, 0, larger(spread.shape[axis] - factor + 1, 0))
