"""Reductions over axes, and the normalisations that are made of them."""

import numpy as np

from gpucache.compiler.expressions import functions as fn
from gpucache.compiler.ir import Value
from gpucache.compiler.ir.primitives import ReduceKind
from gpucache.compiler.nn import axis_of, counts, elementwise as e
from gpucache.compiler.nn.normalisation import l2_normalise, log_softmax, softmax
from gpucache.compiler.nn.quantization import centered, narrow, rescale_by, split_multiplier
from gpucache.compiler.nn.scan import cumulative_sum
from gpucache.compiler.sizes import Size, Symbolic, larger, product
from gpucache.frontends.tflite.lowering import Op, lowers
from gpucache.frontends.tflite.rules.common import int16
from gpucache.frontends.tflite.rules.common.axes import any_axes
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
@any_axes(1)
def reduce(op: Op) -> Value:
    b, x, kind = op.b, op[0], _KINDS[op.name]
    axes = {axis_of(axis, x.rank) for axis in op.ints(1)} if x.rank else set()
    count = product(x.shape[axis] for axis in axes) if op.name == "MEAN" else 1
    source, target = op.quant(0), op.out_quant
    if kind in ("max", "min"):
        out = b.reduce(kind, x, sorted(axes))
    elif count == 0:  # The mean of nothing.
        nothing = b.constant(np.nan, np.float32) if x.dtype.kind == "f" else b.constant(0, op.out_dtype)
        out = b.broadcast(nothing, [1 if axis in axes else size for axis, size in enumerate(x.shape)])
    elif kind == "sum" and source and target:
        factor, shift = _multiplier(op, source.scale / target.scale, larger(count, 1))
        total = b.reduce(kind, centered(b, x, source), sorted(axes))
        out = narrow(b, rescale_by(b, total, factor, shift), target, op.out_dtype)
    elif op.name == "MEAN" and not source and x.dtype.kind in "iu":
        total = b.reduce(kind, x, sorted(axes), np.int64)
        out = e.apply(b, lambda x: x // larger(count, 1), x.dtype, x=total)
    else:
        out = b.reduce(kind, op.number(0), sorted(axes))
        if isinstance(count, Symbolic):
            out = e.apply(b, lambda x: x / count, x=out)
        elif count > 1:
            out = e.multiply(b, out, np.asarray(1 / count, out.dtype))
    return out if op.options.keepDims else b.reshape(out, [n for axis, n in enumerate(x.shape) if axis not in axes])


def _multiplier(op: Op, ratio: float, count: Size) -> tuple[Value, Value]:
    """The factor and the shift that stand for ratio / count, as LiteRT rounds them."""
    b, (factor, shift) = op.b, map(int, split_multiplier(ratio))
    spare = e.apply(b, lambda n: fn.minimum(31 - fn.leading_zeros(n), 31 + shift), n=counts.scalar_of(b, count))
    scaled = e.apply(b, lambda spare, factor: (factor << spare) // count, spare=spare, factor=np.int64(factor))
    return scaled, e.apply(b, lambda spare, shift: shift - spare, spare=spare, shift=shift)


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
@any_axes(1)
def cumsum(op: Op) -> Value:
    x = op.number(0)
    axis = axis_of(op.scalar(1), x.rank)
    return cumulative_sum(op.b, x, axis, exclusive=op.options.exclusive, reverse=op.options.reverse)
