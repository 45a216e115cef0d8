"""Transposed convolution."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from gpucache.compiler.ir import Value
from gpucache.compiler.ir.spans import Span
from gpucache.compiler.nn import arrays
from gpucache.compiler.nn.checks import require
from gpucache.compiler.nn.filters import Filter
from gpucache.compiler.nn.products import Accumulator
from gpucache.compiler.nn.quantization import Quant
from gpucache.compiler.nn.windows import Padding, Sweep
from gpucache.compiler.sizes import Size


def convolve_transposed(
    accumulator: Accumulator,
    x: Value,
    kernel: Filter,
    size: Sequence[Size],
    strides: Sequence[int],
    dilations: Sequence[int],
    padding: Padding,
    finish: Callable[[Value], Value],
) -> Value:
    """An ordinary convolution makes each phase of the stride as extra channels, and a view interleaves them.

    `finish` gets the sums before that, with the filter's outputs on their last axis, so that a bias and an
    activation become part of the convolution's kernel.
    """
    b, count = accumulator.b, len(strides)
    require(x.rank == count + 2, "its filter does not fit its input")
    x = b.conform(x, (*x.shape[:-1], kernel.values.shape[-1]), "its filter does not fit its input")
    values, fill = kernel.values, b.constant(kernel.zero, kernel.values.dtype)
    sweeps, crops = [], [Span(0, x.shape[0])]
    for axis, (length, stride, dilation) in enumerate(zip(size, strides, dilations, strict=True), 1):
        b.check.at_most(1, length, f"its output cannot have size {length}")
        before = Sweep.over(length, int(values.shape[axis]), stride, dilation, padding).before
        values = arrays.dilate(b, values, axis, dilation, fill)
        values = b.pad(values, [(0, -n % stride if a == axis else 0) for a, n in enumerate(values.shape)], fill)
        taps, first = int(values.shape[axis]) // stride, before // stride
        sweeps.append(Sweep(taps, 1, 1, taps - 1 - first, (before + length - 1) // stride + 1 - first))
        crops.append(Span(before % stride, length))

    split = [n for sweep, stride in zip(sweeps, strides, strict=True) for n in (sweep.size, stride)]
    values = b.reshape(values, (kernel.outputs, *split, x.shape[-1]))
    values = b.slice(values, [slice(None)] + [slice(None, None, -1), slice(None)] * count)
    values = b.transpose(values, (*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2)))
    phases = math.prod(strides)
    values = b.reshape(values, (phases * kernel.outputs, *values.shape[count + 1 :]))
    quant = kernel.quant and Quant(np.tile(kernel.per_output.scales, phases), np.tile(kernel.per_output.zeros, phases))

    sums = accumulator.convolve(x, replace(kernel, values=values, quant=quant), sweeps)
    out = finish(b.reshape(sums, (*sums.shape[:-1], *strides, kernel.outputs)))
    out = b.transpose(out, (0, *(a for n in range(1, count + 1) for a in (n, n + count)), out.rank - 1))
    whole = [sweep.outputs * stride for sweep, stride in zip(sweeps, strides, strict=True)]
    return b.cut(b.reshape(out, (x.shape[0], *whole, kernel.outputs)), crops)
