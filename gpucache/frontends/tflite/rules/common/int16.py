"""Functions of int16 as LiteRT computes them, from coarse tables. The true values would be many steps away from its.

Each becomes a table of all 65,536 results, made from the tensors' scales while compiling.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpucache.compiler.expressions import Expr, functions as fn
from gpucache.compiler.ir import Builder, Value
from gpucache.compiler.nn import elementwise as e
from gpucache.compiler.nn.quantization import nearest, rescale
from gpucache.frontends.tflite.lowering import Op

Function: TypeAlias = Callable[[NDArray[Any]], NDArray[Any]]
INPUTS = np.arange(-32768, 32768)
"""What the entries of a table stand for."""


def look_up(b: Builder, table: Value, x: Value) -> Value:
    return b.compute(lambda at, x, table: table[x[at] + 32768], np.int16, x.shape, x=x, table=table)


def applies(op: Op) -> bool:
    """Whether the op goes from symmetric int16 to symmetric int16."""
    source, target = op.quant(0), op.out_quant
    return bool(source and target and op[0].dtype == op.out_dtype == np.int16 and source.zero == target.zero == 0)


def tabulated(op: Op, function: Function) -> Value:
    source, target = op.quant(0), op.out_quant
    assert source and target
    if op.name == "TANH":
        return look_up(op.b, op.b.constant(_tanh_table(source.scale)), op[0])
    table = _interpolated(function, -32768 * source.scale, 32767 * source.scale, target.scale)
    return look_up(op.b, op.b.constant(table), op[0])


def gelu(x: NDArray[Any], approximate: bool) -> NDArray[Any]:
    if approximate:
        return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2
    return x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2


def softmax(op: Op) -> Value:
    b, x, last, source = op.b, op[0], [op[0].rank - 1], op.quant(0)
    assert source
    below = e.apply(b, lambda x, peak: x - peak, np.int32, x=x, peak=b.reduce("max", x, last))
    scaled = rescale(b, below, source.scale * op.options.beta * 65535 / 10)
    exponent = e.apply(b, lambda x: fn.clamp(x, -65535, 0) + 32767, np.int16, x=scaled)
    powers = look_up(b, b.constant(_interpolated(np.exp, -10, 0, 2 / 65535)), exponent)
    total = b.reduce("sum", powers, last, np.int32)
    fraction = e.apply(b, _fraction, np.int16, total=total)
    inverse = look_up(b, b.constant(_interpolated(lambda x: 1 / (1 + x), 0, 1, 2 / 65535)), fraction)
    return e.apply(b, _share, np.int16, x=powers, inverse=inverse, total=total)


def _fraction(total: Expr) -> Expr:
    """The bits after the leading one, as an entry of the table of 1 / (1 + x)."""
    return fn.minimum((((total << (fn.leading_zeros(total) - 1) >> 13) + 1) >> 1) - 98304, 32767)


def _share(x: Expr, inverse: Expr, total: Expr) -> Expr:
    return fn.clamp((((x * inverse) >> (30 - fn.leading_zeros(total))) + 1) >> 1, 0, 32767)


def _knots(function: Function, low: float, high: float, count: int, scale: float) -> NDArray[Any]:
    """The ends of `count` straight pieces, each moved by half the error at its middle."""
    steps = function(np.linspace(low, high, 2 * count + 1)) / scale
    steps = np.nan_to_num(steps, posinf=32767, neginf=-32768).clip(-1e9, 1e9)
    ends = nearest(steps[::2])
    ends[:-1] -= nearest((nearest((ends[:-1] + steps[2::2]) / 2) - nearest(steps[1::2])) / 2)
    return ends.astype(np.int64)


def _interpolated(function: Function, low: float, high: float, scale: float) -> NDArray[np.int16]:
    knots = _knots(function, low, high, 512, scale * 65535 / 65536).clip(-32768, 32767)
    piece, offset = np.divmod(INPUTS + 32768, 128)
    slopes = np.diff(knots).astype(np.int16).astype(np.int64)
    return (knots[piece] + (slopes[piece] * offset + 64 >> 7)).astype(np.int16)


def _tanh_table(scale: float) -> NDArray[np.int16]:
    """From a table of the logistic function at every 24th, by a multiplier of 15 bits."""
    shift = max(15 - math.frexp(scale * 3 * 4096)[1], 0)
    position = INPUTS * int(scale * 3 * 4096 * 2**shift) + (1 << shift >> 1) >> shift
    knots = _knots(lambda x: 1 / (1 + np.exp(-x)), 0, 255 / 24, 255, 2.0**-16)
    upper = np.interp(abs(position) / 256, np.arange(256), knots, right=65535) - 32768
    return (np.sign(position) * nearest(upper)).clip(-32767, 32767).astype(np.int16)
