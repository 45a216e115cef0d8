"""Convolutions: plain, grouped, depthwise, 3-D and transposed."""

from gpucache.compiler.ir import Value
from gpucache.compiler.nn import arrays, elementwise as e, require
from gpucache.compiler.nn.windows import Sweep
from gpucache.frontends.tflite.lowering import Op, lowers
from gpucache.frontends.tflite.rules.common.layers import Layer
from gpucache.frontends.tflite.rules.common.options import padding_of
from gpucache.frontends.tflite.rules.common.weights import filter_of

_FILTER_AXES = {"DEPTHWISE_CONV_2D": (3, 1, 2, 0), "CONV_3D": (4, 0, 1, 2, 3), "CONV_3D_TRANSPOSE": (3, 0, 1, 2, 4)}


def _steps(op: Op) -> tuple[list[int], list[int]]:
    """The strides and the dilations."""
    axes = "DHW" if "3D" in op.name else "HW"
    strides = [getattr(op.options, f"stride{axis}") for axis in axes]
    dilations = [getattr(op.options, f"dilation{axis}Factor", 1) for axis in axes]
    return strides, dilations


@lowers("CONV_2D", "DEPTHWISE_CONV_2D", "CONV_3D", note="bit-exact when quantized")
def convolution(op: Op) -> Value:
    layer = Layer(op, 0, filter_of(op, 1, _FILTER_AXES.get(op.name)), 2)
    axes = zip(layer.x.shape[1:-1], map(int, layer.kernel.values.shape[1:-1]), *_steps(op), strict=True)
    sweeps = [Sweep.over(length, size, stride, dilation, padding_of(op)) for length, size, stride, dilation in axes]
    out = layer.finish(layer.accumulator.convolve(layer.x, layer.kernel, sweeps), op.options.fusedActivationFunction)
    return _bounded(op, out)


@lowers("TRANSPOSE_CONV", "CONV_3D_TRANSPOSE", note="bit-exact when quantized")
def transpose_convolution(op: Op) -> Value:
    layer = Layer(op, 2, filter_of(op, 1, _FILTER_AXES.get(op.name)), 3)
    out = layer.transposed(op.sizes(0)[1:-1], *_steps(op), padding_of(op), op.options.fusedActivationFunction)
    return _bounded(op, out)


def _bounded(op: Op, out: Value) -> Value:
    """None of LiteRT's 3-D kernels gives an infinity."""
    return e.finite(op.b, out) if "3D" in op.name else out


@lowers("DILATE")
def dilate_op(op: Op) -> Value:
    x, factors = op[0], op.sizes(1)
    fits = len(factors) == x.rank and op[2].dtype == x.dtype
    require(fits, "it needs a factor for each axis, and a fill of its type")
    for axis, factor in enumerate(factors):
        x = arrays.dilate(op.b, x, axis, factor, op[2])
    return x
