"""Dense layers and convolutions, without their bias."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from gpucache.compiler.ir import Builder, Value
from gpucache.compiler.ir.primitives import Window
from gpucache.compiler.nn import elementwise as e
from gpucache.compiler.nn.checks import require
from gpucache.compiler.nn.filters import Filter
from gpucache.compiler.nn.windows import Sweep, windows
from gpucache.compiler.sizes import product


@dataclass(frozen=True)
class Accumulator:
    """How products are summed: in float32, or exactly in integers around the input's zero point."""

    b: Builder
    dtype: DTypeLike = np.float32
    zero: int = 0

    @property
    def exact(self) -> bool:
        return self.dtype != np.float32

    def zeros(self, kernel: Filter) -> tuple[int, int]:
        return self.zero, kernel.zero if self.exact else 0

    def operand(self, kernel: Filter) -> Value:
        return kernel.values if self.exact else kernel.real(self.b)

    def dense(self, x: Value, kernel: Filter) -> Value:
        """[..., inputs] to [..., outputs]."""
        b = self.b
        shape = (kernel.values.shape[0], product(kernel.values.shape[1:]))
        x = b.conform(x, (*x.shape[:-1], shape[1]), f"weights of shape {list(kernel.values.shape)} do not fit")
        if weights := kernel.for_integers if self.exact else kernel.for_floats:
            return b.dense(x, weights, self.dtype, self.zeros(kernel))
        rows = b.reshape(x, (product(x.shape[:-1]), x.shape[-1]))
        columns = b.transpose(b.reshape(self.operand(kernel), shape), (1, 0))
        sums = b.matmul(rows, columns, self.dtype, self.zeros(kernel))
        return b.reshape(sums, (*x.shape[:-1], shape[0]))

    def convolve(self, x: Value, kernel: Filter, sweeps: Sequence[Sweep]) -> Value:
        """Over two or three axes between the batch and the channels, in groups if the filter has fewer channels."""
        b, size = self.b, [sweep.outputs for sweep in sweeps]
        require(x.rank == kernel.values.rank == len(sweeps) + 2, "its input or filter has the wrong number of axes")
        x = _with_channels(b, x, kernel)
        groups, rest = divmod(int(x.shape[-1]), int(kernel.values.shape[-1]))
        require(groups and not rest and not kernel.outputs % groups, "the filter's channels do not fit the input's")
        if len(sweeps) == 3 and groups == 1:  # The taps along the depth become channels.
            slabs = b.transpose(windows(b, x, sweeps[:1], b.constant(self.zero, x.dtype)), (0, 1, 3, 4, 2, 5))
            values = b.transpose(kernel.values, (0, 2, 3, 1, 4))
            flat = replace(kernel, values=b.reshape(values, (*values.shape[:3], product(values.shape[3:]))))
            images = b.reshape(slabs, (x.shape[0] * size[0], *x.shape[2:4], flat.values.shape[3]))
            sums = self.convolve(images, flat, sweeps[1:])
            return b.reshape(sums, (x.shape[0], *size, kernel.outputs))
        if groups == 1 and (weights := kernel.for_integers if self.exact else kernel.for_floats):
            return b.conv(x, weights, _window(sweeps), size, self.dtype, self.zeros(kernel))
        if len(sweeps) == 2 and groups == x.shape[-1] > 1:
            return self.depthwise(x, kernel, sweeps)
        pixels, taps = x.shape[0] * product(size), product(sweep.size for sweep in sweeps)
        channels = kernel.values.shape[-1]
        patches = b.reshape(windows(b, x, sweeps, b.constant(self.zero, x.dtype)), (pixels, taps, groups, channels))
        patches = b.reshape(b.transpose(patches, (2, 0, 1, 3)), (groups, pixels, taps * channels))
        columns = b.reshape(self.operand(kernel), (groups, kernel.outputs // groups, taps * channels))
        sums = b.matmul(patches, b.transpose(columns, (0, 2, 1)), self.dtype, self.zeros(kernel))
        return b.reshape(b.transpose(sums, (1, 0, 2)), (x.shape[0], *size, kernel.outputs))

    def depthwise(self, x: Value, kernel: Filter, sweeps: Sequence[Sweep]) -> Value:
        """The filter has one input channel."""
        b, size = self.b, [sweep.outputs for sweep in sweeps]
        repeats = kernel.outputs // x.shape[3]
        x = b.reshape(b.broadcast(b.reshape(x, (*x.shape, 1)), (*x.shape, repeats)), (*x.shape[:3], kernel.outputs))
        scaled = kernel.quant and not self.exact and not kernel.quant.block and kernel.values.dtype == np.int8
        values = kernel.values if scaled else self.operand(kernel)
        values = b.transpose(b.reshape(values, values.shape[:3]), (1, 2, 0))
        zeros = (0, kernel.zero) if scaled else self.zeros(kernel)
        sums = b.depthwise(x, values, _window(sweeps), size, self.dtype, zeros)
        return e.multiply(b, sums, kernel.per_output.scales) if scaled else sums


def _with_channels(b: Builder, x: Value, kernel: Filter) -> Value:
    """Where the input's channels vary, the filter takes them all as one group."""
    if isinstance(x.shape[-1], int):
        return x
    return b.conform(x, (*x.shape[:-1], kernel.values.shape[-1]), "the filter's channels do not fit the input's")


def _window(sweeps: Sequence[Sweep]) -> Window:
    y, x = sweeps
    return Window((y.size, x.size), (y.stride, x.stride), (y.dilation, x.dilation), (y.before, x.before))
