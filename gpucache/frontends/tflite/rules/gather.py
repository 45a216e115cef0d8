"""Ops that read at run-time indices. An index outside its axis is clamped to it, where LiteRT would fail."""

import numpy as np

from gpucache.compiler.expressions import Array, Coordinates, Expr, where
from gpucache.compiler.ir import Value
from gpucache.compiler.nn import arrays, axis_of, elementwise as e, require
from gpucache.compiler.nn.filters import Filter
from gpucache.compiler.nn.gather import clamped, flat_indices, take
from gpucache.compiler.nn.quantization import to_real
from gpucache.compiler.sizes import product
from gpucache.frontends.tflite.file.model import PACKED_BITS
from gpucache.frontends.tflite.lowering import Op, lowers
from gpucache.frontends.tflite.rules.common.weights import filter_of

CLAMPED = "indices are clamped"


@lowers("GATHER", note=CLAMPED)
def gather(op: Op) -> Value:
    x, indices, batch_axes = op[0], op.indices(1), op.options.batchDims
    axis = axis_of(op.options.axis, x.rank)
    if axis == batch_axes == 0 and (x in op.context.compact or op.tensor(0).type in PACKED_BITS):
        return _rows(op, 0, indices)
    return take(op.b, x, indices, axis, batch_axes + indices.rank if batch_axes < 0 else batch_axes)


@lowers("GATHER_ND", note=CLAMPED)
def gather_nd(op: Op) -> Value:
    b, x, indices = op.b, op[0], op.indices(1)
    depth = int(indices.shape[-1])
    require(depth <= x.rank, "its indices have more coordinates than its input has axes")
    rows = b.reshape(x, (product(x.shape[:depth]), *x.shape[depth:]))
    return take(b, rows, flat_indices(b, indices, x.shape[:depth], clamping=True))


@lowers("EMBEDDING_LOOKUP", note=CLAMPED)
def embedding_lookup(op: Op) -> Value:
    return _rows(op, 1, op.indices(0))


def _rows(op: Op, n: int, indices: Value) -> Value:
    """Rows of a table that may be quantized. It stays as it is stored, and only those rows are unpacked."""
    b, floats = op.b, op.out_dtype.kind == "f"
    table = filter_of(op, n) if floats else Filter(op[n], nibbles=op.tensor(n).type in ("INT4", "INT2"))
    data, shape = table.values.data, (*indices.shape, *table.values.shape[1:])
    if table.nibbles and data is not None and data.shape[-1] % 2 == 0 and data.ndim > 1:
        pairs = take(b, b.constant(data[..., ::2] & 15 | data[..., 1::2] << 4), indices)
        pairs, shifts = b.reshape(pairs, (*pairs.shape, 1)), np.array([28, 24], np.int32)
        rows = e.apply(b, lambda x, shift: (x << shift) >> 28, x=pairs, shift=shifts)
    else:
        rows = take(b, table.values, indices)
    if not table.quant:
        return b.reshape(e.cast(b, rows, op.out_dtype), shape)
    quant = table.quant if table.quant.block or table.quant.scales.size == 1 else table.per_output

    def of_rows(numbers: np.ndarray) -> Value:
        if numbers.size == 1 or not numbers.any():
            return b.constant(numbers[0], np.float32)
        by_row = b.constant(numbers.reshape(table.outputs, -1, 1))
        return e.cast(b, take(b, by_row, b.reshape(indices, [indices.size])), np.float32)

    scale, zero = of_rows(quant.scales), of_rows(quant.zeros)
    blocks = max(quant.scales.size // table.outputs, 1) if quant.block else 1
    rows = b.reshape(rows, (indices.size, blocks, product(table.values.shape[1:]) // blocks))
    return b.reshape(e.apply(b, to_real, np.float32, x=rows, zero=zero, scale=scale), shape)


@lowers("ONE_HOT")
def one_hot(op: Op) -> Value:
    b, indices, depth = op.b, e.cast(op.b, op.indices(0), np.int32), op.size(1)
    axis = axis_of(op.options.axis, indices.rank + 1)
    require(op[2].dtype == op[3].dtype, "its two values differ in type")
    places = b.reshape(arrays.iota(b, depth), (depth, *[1] * (indices.rank - axis)))
    spread = b.reshape(indices, (*indices.shape[:axis], 1, *indices.shape[axis:]))
    on, off = b.reshape(op[2], ()), b.reshape(op[3], ())
    return e.apply(b, lambda on, off, x, place: where(x == place, on, off), on=on, off=off, x=spread, place=places)


@lowers("REVERSE_SEQUENCE", note="lengths are clamped")
def reverse_sequence(op: Op) -> Value:
    x, lengths = op[0], op.indices(1)
    time, batch = axis_of(op.options.seqDim, x.rank), axis_of(op.options.batchDim, x.rank)
    require(time != batch, "its two axes must differ")
    op.b.check.equal(lengths.size, x.shape[batch], "it needs a length for each sequence")

    def reversed_start(at: Coordinates, x: Array, lengths: Array) -> Expr:
        length, step = clamped(lengths[at[batch]], x.shape[time] + 1), at[time]
        return x[*at[:time], where(step < length, length - 1 - step, step), *at[time + 1 :]]

    return op.b.compute(reversed_start, x.dtype, x.shape, x=x, lengths=op.b.reshape(lengths, [lengths.size]))
