"""Ops that reduce a moving window."""

from gpucache.compiler.expressions import functions as fn
from gpucache.compiler.ir import Value
from gpucache.compiler.ir.primitives import ReduceKind
from gpucache.compiler.nn import elementwise as e, require
from gpucache.compiler.nn.normalisation import local_response
from gpucache.compiler.nn.pooling import pool, reduce_windows
from gpucache.compiler.nn.quantization import bounds
from gpucache.compiler.nn.windows import Sweep
from gpucache.frontends.tflite.lowering import Op, lowers
from gpucache.frontends.tflite.rules.common.options import activate, activation_limits, padding_of

ADD, MUL, MINIMUM, MAXIMUM, ALL, ANY = range(1, 7)
_WINDOW_KINDS: dict[int, ReduceKind] = {ADD: "sum", MUL: "prod", MINIMUM: "min", MAXIMUM: "max", ALL: "min", ANY: "max"}


@lowers("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D", note="bit-exact when quantized")
def pool_2d(op: Op) -> Value:
    b, options, quant = op.b, op.options, op.out_quant
    x = op[0] if op[0].dtype.kind in "iu" and op.name != "L2_POOL_2D" else op.real(0)
    require(x.rank == 4, "its input must have four axes")
    sweeps = [
        Sweep.over(x.shape[1], options.filterHeight, options.strideH, 1, padding_of(op)),
        Sweep.over(x.shape[2], options.filterWidth, options.strideW, 1, padding_of(op)),
    ]
    if op.name == "L2_POOL_2D":
        out = e.finite(b, e.apply(b, fn.sqrt, x=pool(b, e.multiply(b, x, x), sweeps, average=True)))
    else:
        out = pool(b, x, sweeps, average=op.name == "AVERAGE_POOL_2D")
    if quant and out.dtype.kind != "f":
        low, high = bounds(quant, out.dtype, activation_limits(options.fusedActivationFunction))
        return e.apply(b, fn.clamp, x=out, low=low, high=high)
    return activate(b, out, options.fusedActivationFunction)


@lowers("REDUCE_WINDOW")
def reduce_window(op: Op) -> Value:
    b, x, kind = op.b, op[0], _WINDOW_KINDS.get(op.options.reduceFunction)
    require(op[1].dtype == x.dtype, "its inputs differ in type")
    require(kind, "it names no function")
    assert kind
    axes = zip(x.shape, op.ints(2), op.ints(3), op.ints(4), strict=True)
    sweeps = [Sweep.over(length, size, stride, dilation, "valid") for length, size, stride, dilation in axes]
    return reduce_windows(b, kind, x, sweeps, op[1])


@lowers("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(op: Op) -> Value:
    options = op.options
    return local_response(op.b, op.real(0), options.radius, options.bias, options.alpha, options.beta)
