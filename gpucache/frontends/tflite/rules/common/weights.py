"""Takes an op's weights as the file stores them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpucache.compiler.nn import elementwise as e
from gpucache.compiler.nn.filters import Filter
from gpucache.frontends.tflite.lowering import Op
from gpucache.frontends.tflite.lowering.types import quant_of


def filter_of(op: Op, n: int, axes: Sequence[int] | None = None) -> Filter:
    """Input `n` with its axes in that order. A dequantized constant is taken as it was before."""
    values, tensor = op.context.compact.get(op[n], (op[n], op.tensor(n)))
    quant, order = quant_of(tensor), list(range(values.rank) if axes is None else axes)
    filters, key = op.context.filters, (values, tensor, *order)
    if key in filters:
        return filters[key]
    if quant and tensor.type == "UINT8" and values is op[n] and op.out_dtype.kind == "f" and not quant.zeros.any():
        values = e.cast(op.b, values, np.int8)  # The first dynamic-range models declared signed weights so.
    scattered = quant and (order != sorted(order) if quant.block else quant.scales.size > 1 and quant.axis != order[0])
    if scattered or (quant is None and values.dtype != np.float16):
        values, quant = op.real(n), None
    nibbles = bool(quant) and tensor.type in ("INT4", "INT2")
    found = Filter(op.b.transpose(values, order), quant and replace(quant, axis=0), nibbles)
    if found.values.data is not None:
        filters[key] = found
    return found
