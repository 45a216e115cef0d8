"""Ops that change a tensor's type or quantization."""

import math

import numpy as np

from gpucache.compiler.expressions import Expr, constant, functions as fn, where
from gpucache.compiler.ir.graph import COMPLEX, Value
from gpucache.compiler.nn import complex_numbers, elementwise as e, require
from gpucache.compiler.nn.elementwise import reinterpret
from gpucache.compiler.nn.quantization import centered, narrow, rescale
from gpucache.frontends.tflite.lowering import Op, lowers


@lowers("QUANTIZE")
def quantize(op: Op) -> Value:
    source, target = op.quant(0), op.out_quant
    if source and target and source.scales.size == target.scales.size == 1:
        steps = rescale(op.b, centered(op.b, op[0], source), source.scale / target.scale)
        return narrow(op.b, steps, target, op.out_dtype)
    if target and op.out_dtype == np.int16 and target.scales.size == 1:
        # In all of LiteRT's kernels, a number of steps that overflows an int32 ends at the bottom of the range.
        limit = 2.0**31 * target.scale
        return e.apply(op.b, lambda x, limit: where(x < limit, x, -math.inf), x=op.real(0), limit=limit)
    return op.real(0)


@lowers("DEQUANTIZE", note="weights behind it stay small")
def dequantize(op: Op) -> Value:
    real = op.real(0)
    if op[0].data is not None:
        op.context.compact[real] = op[0], op.tensor(0)
    return real


@lowers("DENSIFY", note="done while compiling")
def densify(op: Op) -> Value:
    return op[0]


@lowers("FAKE_QUANT")
def fake_quant(op: Op) -> Value:
    """The range is moved a little, so that zero is one of the steps."""
    options = op.options
    require(1 < options.numBits < 25 and options.min < options.max, "its range or number of bits is impossible")
    low, high = np.float32(options.narrowRange), np.float32(2**options.numBits - 1)
    scale = (np.float32(options.max) - np.float32(options.min)) / (high - low)
    zero = np.floor(np.clip(low - np.float32(options.min) / scale, low, high) + np.float32(0.5))

    def snapped(x: Expr, low: Expr, high: Expr, scale: Expr, inverse: Expr) -> Expr:
        return fn.round((fn.clamp(x, low, high) - low) * inverse) * scale + low

    low, high = (low - zero) * scale, (high - zero) * scale
    return e.apply(op.b, snapped, x=op.real(0), low=low, high=high, scale=scale, inverse=1 / scale)


@lowers("REAL", "IMAG", "COMPLEX_ABS")
def complex_part(op: Op) -> Value:
    require(op[0].dtype == COMPLEX, "its input is not complex")

    def part(z: Expr) -> Expr:
        real, imaginary = complex_numbers.parts(z)
        return {"IMAG": imaginary, "COMPLEX_ABS": fn.hypot(real, imaginary)}.get(op.name, real)

    return e.apply(op.b, part, np.float32, z=op[0])


@lowers("CAST")
def cast(op: Op) -> Value:
    source, target = op.tensor(0).type, op.outputs[0].type
    if source == target:
        return op[0]
    if target == "COMPLEX64":
        return e.apply(op.b, lambda x: complex_numbers.joined(x, constant(0)), COMPLEX, x=op[0])
    return e.cast(op.b, complex_part(op) if source == "COMPLEX64" else op[0], op.out_dtype)


@lowers("BITCAST", note="not to or from float16")
def bitcast(op: Op) -> Value:
    return reinterpret(op.b, op[0], op.out_dtype)
