"""Addition, subtraction and multiplication, which stay in integers when they are quantized."""

import math

from gpucache.compiler.ir import Value
from gpucache.compiler.nn import complex_numbers, elementwise as e, require
from gpucache.compiler.nn.quantization import Quant, centered, narrow, rescale, rescale_raised
from gpucache.frontends.tflite.lowering import Op, lowers
from gpucache.frontends.tflite.rules.common.options import activate, activation_limits

_COMPLEX = {"ADD": complex_numbers.add, "SUB": complex_numbers.subtract, "MUL": complex_numbers.multiply}


@lowers("ADD", "SUB", "MUL", note="bit-exact when quantized")
def arithmetic(op: Op) -> Value:
    b, activation = op.b, op.options.fusedActivationFunction
    if op.tensor(0).type == op.tensor(1).type == "COMPLEX64":
        return e.apply(b, _COMPLEX[op.name], x=op[0], y=op[1])
    first, second, out = op.quant(0), op.quant(1), op.out_quant
    if first and second and out and all(q.scales.size == 1 for q in (first, second)) and op[0].dtype.itemsize <= 2:
        x, y = centered(b, op[0], first), centered(b, op[1], second)
        if op.name == "MUL":
            steps = rescale(b, e.multiply(b, x, y), first.scale * second.scale / out.scale)
        else:
            steps = _quantized_sum(op, x, y, first, second, out)
        return narrow(b, steps, out, op.out_dtype, activation_limits(activation))
    x, y = op.number(0), op.number(1)
    require(x.dtype == y.dtype, "its inputs differ in type")
    return activate(b, e.multiply(b, x, y) if op.name == "MUL" else _sum(op, x, y), activation)


def _sum(op: Op, x: Value, y: Value) -> Value:
    return e.add(op.b, x, y) if op.name == "ADD" else e.subtract(op.b, x, y)


def _quantized_sum(op: Op, x: Value, y: Value, first: Quant, second: Quant, out: Quant) -> Value:
    """Both sides are brought to a common, much finer scale."""
    b, wide = op.b, op[0].dtype.itemsize == 2
    common, headroom = 2 * max(first.scale, second.scale), 15 if wide else 20
    powers_of_two = all(math.frexp(quant.scale)[0] == 0.5 for quant in (first, second, out))
    if wide and op.options.potScaleInt16 and powers_of_two and common == 2 * out.scale:
        # Each side is rounded to the output's scale first. The 2 keeps the first of rescale's roundings exact.
        x, y = (rescale(b, e.add(b, side, side), q.scale / common) for side, q in ((x, first), (y, second)))
        return _sum(op, x, y)
    sides = (x, first.scale / common), (y, second.scale / common)
    if wide:
        x, y = (rescale(b, e.apply(b, lambda x: x << headroom, x=side), real) for side, real in sides)
    else:
        x, y = (rescale_raised(b, side, headroom, real) for side, real in sides)
    return rescale(b, _sum(op, x, y), common / (2**headroom * out.scale))
