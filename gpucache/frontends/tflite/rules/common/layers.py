"""What convolutions and matrix products share: the choice of arithmetic, the bias, and the way to the output's type."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from gpucache.compiler.ir import Value
from gpucache.compiler.nn import elementwise as e, require
from gpucache.compiler.nn.filters import Filter
from gpucache.compiler.nn.products import Accumulator
from gpucache.compiler.nn.quantization import narrow, rescale, rescale_once
from gpucache.compiler.nn.transposed import convolve_transposed
from gpucache.compiler.nn.windows import Padding
from gpucache.compiler.sizes import Size
from gpucache.frontends.tflite.lowering import Op
from gpucache.frontends.tflite.rules.common.options import activate, activation_limits


class Layer:
    """Computes in integers if the input, the weights and the output are quantized, and otherwise in float32."""

    def __init__(self, op: Op, source: int, kernel: Filter, bias: int) -> None:
        self.op, self.kernel, self.bias, self.source = op, kernel, bias, op.quant(source)
        weights = kernel.quant
        whole = self.source and weights and not weights.block and self.source.scales.size == 1
        float_bias = op.has(bias) and op[bias].dtype.kind == "f"
        if whole and self.source and op.out_dtype.kind in "iu" and not float_bias:
            wide = op[source].dtype.itemsize > 1 and not (op.has(bias) and op[bias].dtype == np.int32)
            self.x, self.accumulator = op[source], Accumulator(op.b, np.int64 if wide else np.int32, self.source.zero)
        else:
            self.x, self.accumulator = op.real(source), Accumulator(op.b)

    def finish(self, sums: Value, activation: int) -> Value:
        """`sums` has the filter's outputs on its last axis."""
        op, b, out = self.op, self.op.b, self.op.out_quant
        if op.has(self.bias) and op[self.bias].size:
            bias = e.cast(b, op[self.bias], sums.dtype) if self.accumulator.exact else op.real(self.bias)
            require(bias.size == sums.shape[-1], f"its bias has {bias.size} elements, not {sums.shape[-1]}")
            sums = e.apply(b, lambda x, bias: x + bias, x=sums, bias=b.reshape(bias, [bias.size]))
        if not (self.accumulator.exact and out):
            return activate(b, sums, activation)
        assert self.source and self.kernel.quant
        ratios = self.kernel.quant.scales.astype(np.float64) * self.source.scale / out.scale
        steps = (rescale_once if op.name == "FULLY_CONNECTED" else rescale)(b, sums, ratios)
        return narrow(b, steps, out, op.out_dtype, activation_limits(activation))

    def transposed(
        self, size: Sequence[Size], strides: Sequence[int], dilations: Sequence[int], padding: Padding, activation: int
    ) -> Value:
        """The whole layer as a transposed convolution."""
        finish = partial(self.finish, activation=activation)
        return convolve_transposed(self.accumulator, self.x, self.kernel, size, strides, dilations, padding, finish)
