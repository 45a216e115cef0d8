"""Matrix products."""

from dataclasses import replace

import numpy as np

from gpucache.compiler.ir import Value
from gpucache.compiler.nn import arrays, elementwise as e, require
from gpucache.compiler.sizes import is_fixed, product
from gpucache.errors import UnsupportedError
from gpucache.frontends.tflite.lowering import Op, lowers
from gpucache.frontends.tflite.rules.common.layers import Layer
from gpucache.frontends.tflite.rules.common.options import NONE
from gpucache.frontends.tflite.rules.common.weights import filter_of


@lowers("FULLY_CONNECTED", note="bit-exact when quantized")
def fully_connected(op: Op) -> list[Value]:
    b, kernel = op.b, filter_of(op, 1)
    require(kernel.values.rank == 2, "its weights must have two axes")
    if op.options.quantSpec is not None and len(op.options.quantSpec):
        raise UnsupportedError("with a quant_spec")
    outputs, inputs = kernel.values.shape
    if op.options.weightsFormat:  # Tiles of 4 by 16, with the sign bit flipped.
        tiles = b.transpose(b.reshape(kernel.values, (outputs // 4, inputs // 16, 4, 16)), (0, 2, 1, 3))
        values = e.apply(b, lambda x: x ^ 128, x=b.reshape(tiles, (outputs, inputs)))
        kernel = replace(kernel, values=values)
    layer = Layer(op, 0, kernel, 2)
    x = layer.x
    if x.shape[-1:] != (inputs,) and not (op.options.keepNumDims and not is_fixed(x.shape[-1:])):
        x = b.reshape(x, (x.size // inputs, inputs))
    out = layer.finish(layer.accumulator.dense(x, kernel), op.options.fusedActivationFunction)
    if inputs == 0:  # LiteRT then leaves out the bias too.
        out = arrays.zeros(b, out.shape, op.out_dtype)
    if not op.options.keepNumDims:
        out = b.reshape(out, (product(x.shape[:-1]), outputs))
    return [out, op[0]][: len(op.outputs)]  # Shuffled weights come with a second output, for scratch.


@lowers("BATCH_MATMUL", note="bit-exact when quantized")
def batch_matmul(op: Op) -> Value:
    b, rank = op.b, op[1].rank
    require(min(op[0].rank, rank) >= 2, "its inputs need two axes or more")
    columns, depth = (rank - 2, rank - 1) if op.options.adjY else (rank - 1, rank - 2)
    constant = op.context.compact.get(op[1], [op[1]])[0].data is not None
    if op[0].dtype.kind in "iu" and not op.quant(0):
        left, right = op[0], b.transpose(op[1], (*range(rank - 2), depth, columns))
        return b.matmul(_oriented(op, left), right, op.out_dtype)
    kernel = filter_of(op, 1, (columns, *range(rank - 2), depth))
    layer = Layer(op, 0, kernel, 2)
    x, shape = _oriented(op, layer.x), kernel.values.shape
    if constant and product(shape[1:-1]) == 1:
        x = b.reshape(x, (1,) * (rank - x.rank) + x.shape)
        sums = layer.accumulator.dense(x, kernel)
    else:
        right = b.transpose(layer.accumulator.operand(kernel), (*range(1, rank), 0))
        sums = b.matmul(x, right, layer.accumulator.dtype, layer.accumulator.zeros(kernel))
    return sums if sums.dtype == op.out_dtype == np.int32 else layer.finish(sums, NONE)


def _oriented(op: Op, x: Value) -> Value:
    return op.b.transpose(x, (*range(x.rank - 2), x.rank - 1, x.rank - 2)) if op.options.adjX else x
