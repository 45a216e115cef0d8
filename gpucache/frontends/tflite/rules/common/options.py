"""The options that many ops have: a fused activation, and a kind of padding."""

import math

from gpucache.compiler.expressions import functions as fn
from gpucache.compiler.ir import Builder, Value
from gpucache.compiler.nn import elementwise as e, require
from gpucache.compiler.nn.quantization import UNBOUNDED
from gpucache.compiler.nn.windows import Padding
from gpucache.errors import ModelError, UnsupportedError
from gpucache.frontends.tflite.lowering import Op

NONE, RELU, RELU_N1_TO_1, RELU6, TANH, SIGN_BIT = range(6)
_LIMITS = {NONE: UNBOUNDED, RELU: (0, math.inf), RELU_N1_TO_1: (-1, 1), RELU6: (0, 6)}
_PADDINGS: dict[int, Padding] = {0: "same", 1: "valid"}


def activate(b: Builder, x: Value, activation: int) -> Value:
    if activation == NONE:
        return x
    if activation in _LIMITS:
        return e.clamp(b, x, *_LIMITS[activation])
    if activation not in (TANH, SIGN_BIT) or x.dtype.kind != "f":
        raise ModelError(f"activation {activation} does not apply to {x.dtype}")
    return e.apply(b, fn.tanh if activation == TANH else lambda x: fn.copysign(1, x) < 0, x=x)


def activation_limits(activation: int) -> tuple[float, float]:
    """What an activation clamps to. Quantized ops take no other kind."""
    if activation not in _LIMITS:
        raise UnsupportedError(f"on integers with the fused activation {activation}")
    return _LIMITS[activation]


def padding_of(op: Op) -> Padding:
    require(op.options.padding in _PADDINGS, f"there is no padding of kind {op.options.padding}")
    return _PADDINGS[op.options.padding]
