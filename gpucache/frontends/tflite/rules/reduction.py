"""Reductions over axes, and the normalisations that are made of them."""

import math

import numpy as np

from gpucache.compiler.ir import Value
from gpucache.compiler.ir.primitives import ReduceKind
from gpucache.compiler.nn import axis_of, elementwise as e
from gpucache.compiler.nn.normalisation import l2_normalise, log_softmax, softmax
from gpucache.compiler.nn.quantization import centered, narrow, rescale_by, split_multiplier
from gpucache.compiler.nn.scan import cumulative_sum
from gpucache.frontends.tflite.lowering import Op, lowers
from gpucache.frontends.tflite.rules.common import int16
from gpucache.frontends.tflite.rules.common.options import activate

_KINDS: dict[str, ReduceKind] = {
    "SUM": "sum",
    "MEAN": "sum",
    "REDUCE_PROD": "prod",
    "REDUCE_MAX": "max",
    "REDUCE_MIN": "min",
    "REDUCE_ANY": "max",
    "REDUCE_ALL": "min",
}


@lowers(*_KINDS)
def reduce(op: Op) -> Value:
    b, x, kind = op.b, op[0], _KINDS[op.name]
    axes = {axis_of(axis, x.rank) for axis in op.ints(1)} if x.rank else set()
    count = math.prod(x.shape[axis] for axis in axes) if op.name == "MEAN" else 1
    source, target = op.quant(0), op.out_quant
    if kind in ("max", "min"):
        out = b.reduce(kind, x, sorted(axes))
    elif not count:  # The mean of nothing.
        nothing = b.constant(np.nan, np.float32) if x.dtype.kind == "f" else b.constant(0, op.out_dtype)
        out = b.broadcast(nothing, [1 if axis in axes else size for axis, size in enumerate(x.shape)])
    elif kind == "sum" and source and target:
        factor, shift = map(int, split_multiplier(source.scale / target.scale))
        spare = min(count.bit_length() - 1, 31 + shift)
        total = b.reduce(kind, centered(b, x, source), sorted(axes))
        out = narrow(b, rescale_by(b, total, (factor << spare) // count, shift - spare), target, op.out_dtype)
    elif op.name == "MEAN" and not source and x.dtype.kind in "iu":
        total = b.reduce(kind, x, sorted(axes), np.int64)
        out = e.apply(b, lambda x: x // count, x.dtype, x=total)
    else:
        out = b.reduce(kind, op.number(0), sorted(axes))
        if op.name == "MEAN" and count > 1:
            out = e.multiply(b, out, np.asarray(1 / count, out.dtype))
    return out if op.options.keepDims else b.reshape(out, [n for axis, n in enumerate(x.shape) if axis not in axes])


@lowers("SOFTMAX")
def softmax_op(op: Op) -> Value:
    if int16.applies(op):
        return int16.softmax(op)
    return softmax(op.b, op.real(0), op.options.beta)


@lowers("LOG_SOFTMAX")
def log_softmax_op(op: Op) -> Value:
    return log_softmax(op.b, op.real(0))


@lowers("L2_NORMALIZATION")
def l2_normalization(op: Op) -> Value:
    return activate(op.b, l2_normalise(op.b, op.real(0)), op.options.fusedActivationFunction)


@lowers("CUMSUM")
def cumsum(op: Op) -> Value:
    x = op.number(0)
    axis = axis_of(op.scalar(1), x.rank)
    return cumulative_sum(op.b, x, axis, exclusive=op.options.exclusive, reverse=op.options.reverse)
