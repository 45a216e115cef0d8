"""Reads at indices that are known only at run time. An index outside its axis is clamped to it."""

from functools import reduce
from operator import and_, eq

import numpy as np

from gpucache.compiler.expressions import Array, Coordinates, Expr, functions as fn, where
from gpucache.compiler.ir import Builder, Value
from gpucache.compiler.ir.spans import Span
from gpucache.compiler.nn import arrays
from gpucache.compiler.nn.checks import require
from gpucache.compiler.sizes import Shape, Size, larger, product, smaller


def clamped(index: Expr, size: Size) -> Expr:
    """A run-time index of any integer type, as an int32 in 0..size-1."""
    return fn.clamp(index, 0, size - 1).astype(np.int32)


def take(b: Builder, x: Value, indices: Value, axis: int = 0, batch_axes: int = 0) -> Value:
    """NumPy's take. The first `batch_axes` of x and of the indices run together."""
    require(batch_axes <= axis, "its batch axes do not fit")
    indices = b.conform(indices, (*x.shape[:batch_axes], *indices.shape[batch_axes:]), "its batch axes do not fit")
    batch, length, count = product(x.shape[:batch_axes]), x.shape[axis], product(indices.shape[batch_axes:])
    outer, inner = product(x.shape[batch_axes:axis]), product(x.shape[axis + 1 :])
    shape = (*x.shape[:axis], *indices.shape[batch_axes:], *x.shape[axis + 1 :])
    b.check.at_most(smaller(product(shape), 1), length, "it gathers from an empty axis")
    if indices.data is not None and indices.size == 1 and length != 0:
        start = smaller(max(indices.data.item(), 0), length - 1)
        return b.reshape(b.cut(x, [*(Span(0, size) for size in x.shape[:axis]), Span(start, 1)]), shape)

    def gathered(at: Coordinates, table: Array, indices: Array) -> Expr:
        item, row, position, column = at
        return table[item, row, clamped(indices[item, position], length), column]

    table, indices = b.reshape(x, (batch, outer, length, inner)), b.reshape(indices, (batch, count))
    return b.reshape(b.compute(gathered, x.dtype, (batch, outer, count, inner), table=table, indices=indices), shape)


def flat_indices(b: Builder, indices: Value, sizes: Shape, *, clamping: bool) -> Value:
    """Coordinates on the last axis, as flat indices into `sizes`. Outside them they are clamped, or else give -1."""

    def flattened(at: Coordinates, indices: Array) -> Expr:
        given = [indices[*at, axis] for axis in range(len(sizes))]
        places = [clamped(index, larger(size, 1)) for index, size in zip(given, sizes, strict=True)]
        flat = places[0]
        for place, size in zip(places[1:], sizes[1:], strict=True):
            flat = flat * size + place
        return flat if clamping else where(reduce(and_, map(eq, places, given)), flat, -1)

    if not sizes:
        return arrays.zeros(b, indices.shape[:-1], np.int32)
    return b.compute(flattened, np.int32, indices.shape[:-1], indices=indices)
