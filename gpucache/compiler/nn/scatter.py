"""Writes at indices that are known only at run time. None needs atomics, so results never vary."""

import numpy as np

from gpucache.compiler.expressions import (
    Array,
    Coordinates,
    Expr,
    branch,
    constant,
    for_loop,
    functions as fn,
    while_loop,
)
from gpucache.compiler.ir import Builder, Value
from gpucache.compiler.ir.primitives import Scatter
from gpucache.compiler.nn.gather import clamped
from gpucache.compiler.nn.sorting import bisect, parallel_sort
from gpucache.compiler.sizes import Size, at_most, ceil_div, larger, product

SHORT = 16
"""A scatter of this many rows looks at each, and sorts nothing."""


def scatter(b: Builder, keys: Value, rows: Value, count: Size, op: Scatter, start: Value) -> Value:
    """[count, width], whose row k combines `start` with the rows that have key k, in their order."""
    length, width = rows.shape
    inputs = [b.reshape(keys, [length]), rows, b.reshape(start, ())]
    if 0 in (length, count, width):
        return b.broadcast(inputs[2], (count, width))
    if at_most(length, SHORT) or all(x.data is not None for x in inputs):  # The parallel form fuses and can be folded.
        return parallel_scatter(b, op, *inputs, count=count)
    return b.add(op, inputs, [b.placeholder(rows.dtype, (count, width))]).output


def parallel_scatter(b: Builder, op: Scatter, *inputs: Value, count: Size) -> Value:
    """Each element looks for its own rows."""
    (keys, rows, start), step = inputs, op.step
    (length, width), operands = rows.shape, {"keys": keys, "rows": rows, "start": start}

    def from_each(at: Coordinates, keys: Array, rows: Array, start: Array) -> Expr:
        def visit(source: Expr, total: Expr) -> Expr:
            return branch(keys[source] == at[0], lambda: step(total, rows[source, at[1]]), lambda: total)

        return for_loop(0, length, visit, start[()], turns=length)

    def from_sorted(at: Coordinates, keys: Array, rows: Array, start: Array, order: Array | None = None) -> Expr:
        def source(n: Expr) -> Expr:
            return order[n] if order else n

        def belongs(n: Expr, *_: Expr) -> Expr:
            return (n >= 0) & (n < length) & (keys[source(fn.clamp(n, 0, length - 1))] == at[0])

        def visit(n: Expr, total: Expr) -> tuple[Expr, Expr]:
            return n + 1, step(total, rows[source(n), at[1]])

        if op.kind == "last":
            last = bisect(constant(0), constant(length), lambda n: keys[source(n)] > at[0], length) - 1
            return branch(belongs(last), lambda: rows[source(last), at[1]], lambda: start[()])
        first = bisect(constant(0), constant(length), lambda n: keys[source(n)] >= at[0], length)
        return while_loop(belongs, visit, first, start[()], turns=ceil_div(length, larger(count, 1)))[1]

    if at_most(length, SHORT):
        return b.compute(from_each, rows.dtype, (count, width), **operands)
    if not op.sorted:
        operands["order"] = b.reshape(parallel_sort(b, b.reshape(keys, (1, length)), length), [length])
    return b.compute(from_sorted, rows.dtype, (count, width), **operands)


def update_slice(b: Builder, x: Value, update: Value, starts: Value) -> Value:
    """x with `update` in it, from one start on each axis. A start is clamped so that the update stays inside."""
    if update.shape == x.shape or update.size == 0:
        return update if update.size != 0 else x
    # The axes after these are replaced whole, and make the rows.
    leading = 1 + max(axis for axis in range(x.rank) if update.shape[axis] != x.shape[axis])

    def place(at: Coordinates, starts: Array) -> Expr:
        row = constant(0)
        for axis, (size, limit) in enumerate(zip(update.shape[:leading], x.shape, strict=False)):
            row = row * limit + at[axis] + (clamped(starts[axis], limit - size + 1) if size != limit else 0)
        return row

    places = b.compute(place, np.int32, update.shape[:leading], starts=b.reshape(starts, [x.rank]))
    length = product(x.shape[leading:])
    old, new = (b.reshape(value, (product(value.shape[:leading]), length)) for value in (x, update))
    return b.reshape(b.update(old, new, b.reshape(places, [places.size])), x.shape)
