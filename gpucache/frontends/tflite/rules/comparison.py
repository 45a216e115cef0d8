"""Comparisons."""

import operator

import numpy as np

from gpucache.compiler.ir import Value
from gpucache.compiler.nn import elementwise as e, require
from gpucache.compiler.nn.quantization import centered, rescale
from gpucache.frontends.tflite.lowering import Op, lowers

COMPARISONS = {
    "EQUAL": operator.eq,
    "NOT_EQUAL": operator.ne,
    "LESS": operator.lt,
    "LESS_EQUAL": operator.le,
    "GREATER": operator.gt,
    "GREATER_EQUAL": operator.ge,
}


@lowers(*COMPARISONS)
def compare(op: Op) -> Value:
    x, y = _in_256ths(op) or (op.number(0), op.number(1))
    require(x.dtype == y.dtype, "its inputs differ in type")
    return e.apply(op.b, lambda x, y: COMPARISONS[op.name](x, y), np.bool_, x=x, y=y)


def _in_256ths(op: Op) -> list[Value]:
    """Both quantized inputs as LiteRT rounds them before it compares, which decides the ties. Empty if it does not."""
    quants = [quant for quant in (op.quant(0), op.quant(1)) if quant and quant.scales.size == 1 and quant.scale < 1]
    if len(quants) < 2 or op[0].dtype.itemsize > (2 if op.name in ("EQUAL", "NOT_EQUAL") else 1):
        return []
    b = op.b
    return [rescale(b, e.multiply(b, centered(b, op[n], quant), 256), quant.scale) for n, quant in enumerate(quants)]
