"""Weights in the form that the file gives them, and the sums of products that they make."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpucache.compiler.ir.builder import Builder
from gpucache.compiler.ir.graph import Value
from gpucache.compiler.ir.primitives import Weights, Window
from gpucache.compiler.ir.strides import dense_strides
from gpucache.compiler.ops import expressions as e
from gpucache.compiler.ops.fixed_point import dequantize
from gpucache.compiler.ops.op import Op, quant_of, require
from gpucache.compiler.tflite import Quant
from gpucache.errors import UnsupportedError


@dataclass(frozen=True)
class Sweep:
    """How a filter moves along one axis."""

    size: int
    stride: int
    dilation: int
    before: int
    outputs: int

    @classmethod
    def over(cls, length: int, size: int, stride: int, dilation: int, padding: int) -> Sweep:
        """`padding` is 0 for SAME and 1 for VALID."""
        require(padding in (0, 1), f"there is no padding of kind {padding}")
        span = (size - 1) * dilation + 1
        require(min(size, stride, dilation) > 0 and max(span, stride, dilation) < 1 << 28, "its window is impossible")
        outputs = max(-(-(length - span + 1 if padding else length) // stride), 0)
        return cls(size, stride, dilation, max((outputs - 1) * stride + span - length, 0) // 2, outputs)


@dataclass(frozen=True)
class Filter:
    values: Value
    """[outputs, *window, inputs]"""
    quant: Quant | None = None
    """One scale, one for each output, or one for each block."""
    nibbles: bool = False

    @classmethod
    def of(cls, op: Op, n: int, axes: Sequence[int] | None = None) -> Filter:
        """Input `n` with its axes in that order. A dequantized constant is taken as it was before."""
        values, tensor = op.frame.walker.compact.get(op[n], (op[n], op.tensor(n)))
        quant, order = quant_of(tensor), list(range(values.rank) if axes is None else axes)
        filters, key = op.frame.walker.filters, (values, tensor, *order)
        if key in filters:
            return filters[key]
        if quant and tensor.type == "UINT8" and values is op[n] and op.out_dtype.kind == "f" and not quant.zeros.any():
            values = e.cast(op.b, values, np.int8)  # The first dynamic-range models declared signed weights so.
        scattered = quant and (
            order != sorted(order) if quant.block else quant.scales.size > 1 and quant.axis != order[0]
        )
        if scattered or (quant is None and values.dtype != np.float16):
            values, quant = op.real(n), None
        nibbles = bool(quant) and tensor.type in ("INT4", "INT2")
        found = cls(op.b.transpose(values, order), quant and replace(quant, axis=0), nibbles)
        if found.values.data is not None:
            filters[key] = found
        return found

    @classmethod
    def stack(cls, b: Builder, parts: Sequence[Filter]) -> Filter:
        """One filter with the outputs of all."""
        quants = [part.per_output for part in parts if part.quant and not part.quant.block]
        if len(quants) < len(parts) or len({part.values.dtype for part in parts}) > 1:
            return cls(b.concat([part.real(b) for part in parts], 0))
        quant = Quant(np.concatenate([q.scales for q in quants]), np.concatenate([q.zeros for q in quants]))
        return cls(b.concat([part.values for part in parts], 0), quant, all(part.nibbles for part in parts))

    @property
    def outputs(self) -> int:
        return self.values.shape[0]

    @property
    def per_output(self) -> Quant:
        assert self.quant
        return Quant(np.broadcast_to(self.quant.scales, self.outputs), np.broadcast_to(self.quant.zeros, self.outputs))

    @property
    def zero(self) -> int:
        """The zero point, for integer arithmetic."""
        if self.quant and (self.quant.zeros != self.quant.zero).any():
            raise UnsupportedError("on integers with weights that have several zero points")
        return self.quant.zero if self.quant else 0

    def real(self, b: Builder) -> Value:
        return dequantize(b, self.values, self.quant) if self.quant else e.cast(b, self.values, np.float32)

    @cached_property
    def _data(self) -> NDArray[Any] | None:
        """The values as Conv takes them, if it can."""
        data = self.values.data
        if data is None or (self.quant and data.itemsize > 1):
            return None
        return data if data.ndim == 4 else data.reshape(self.outputs, 1, 1, data.shape[-1])

    @cached_property
    def for_integers(self) -> Weights | None:
        return None if self._data is None else Weights(self._data, nibbles=self.nibbles)

    @cached_property
    def for_floats(self) -> Weights | None:
        if self._data is None or self.quant is None:
            return self.for_integers
        quant = self.quant if self.quant.block else self.per_output
        scales, zeros = (part.reshape(self.outputs, -1) for part in (quant.scales, quant.zeros))
        return Weights(self._data, scales.astype(np.float32), zeros.astype(np.int32), self.nibbles)


@dataclass(frozen=True)
class Sums:
    """The arithmetic of a layer: float32, or exact integers around the input's zero point."""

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
        shape = (kernel.outputs, x.shape[-1])
        require(kernel.values.size == math.prod(shape), f"weights of shape {list(kernel.values.shape)} do not fit")
        if weights := kernel.for_integers if self.exact else kernel.for_floats:
            return b.dense(x, weights, self.dtype, self.zeros(kernel))
        rows = b.reshape(x, (math.prod(x.shape[:-1]), x.shape[-1]))
        columns = b.transpose(b.reshape(self.operand(kernel), shape), (1, 0))
        product = b.matmul(rows, columns, self.dtype, self.zeros(kernel))
        return b.reshape(product, (*x.shape[:-1], kernel.outputs))

    def convolve(self, x: Value, kernel: Filter, sweeps: Sequence[Sweep]) -> Value:
        """Over two or three axes between the batch and the channels, in groups if the filter has fewer channels."""
        b, size = self.b, [sweep.outputs for sweep in sweeps]
        require(x.rank == kernel.values.rank == len(sweeps) + 2, "its input or filter has the wrong number of axes")
        groups, rest = divmod(x.shape[-1], kernel.values.shape[-1])
        require(groups and not rest and not kernel.outputs % groups, "the filter's channels do not fit the input's")
        if len(sweeps) == 3 and groups == 1:  # The taps along the depth become channels.
            slabs = b.transpose(windows(b, x, sweeps[:1], b.constant(self.zero, x.dtype)), (0, 1, 3, 4, 2, 5))
            values = b.transpose(kernel.values, (0, 2, 3, 1, 4))
            flat = replace(kernel, values=b.reshape(values, (*values.shape[:3], math.prod(values.shape[3:]))))
            sums = self.convolve(
                b.reshape(slabs, (x.shape[0] * size[0], *x.shape[2:4], flat.values.shape[3])), flat, sweeps[1:]
            )
            return b.reshape(sums, (x.shape[0], *size, kernel.outputs))
        if groups == 1 and (weights := kernel.for_integers if self.exact else kernel.for_floats):
            return b.conv(x, weights, _window(sweeps), size, self.dtype, self.zeros(kernel))
        if len(sweeps) == 2 and groups == x.shape[-1] > 1:
            return self.depthwise(x, kernel, sweeps)
        pixels, taps = x.shape[0] * math.prod(size), math.prod(sweep.size for sweep in sweeps)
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
        sums = b.depthwise(
            x, values, _window(sweeps), size, self.dtype, (0, kernel.zero) if scaled else self.zeros(kernel)
        )
        return e.multiply(b, sums, kernel.per_output.scales) if scaled else sums


def windows(b: Builder, x: Value, sweeps: Sequence[Sweep], fill: Value) -> Value:
    """[batch, *positions, *taps, *rest], where the sweeps go over the axes after the first."""
    widths = [(0, 0)] * x.rank
    for axis, s in enumerate(sweeps, 1):
        reach = (s.outputs - 1) * s.stride + (s.size - 1) * s.dilation + 1
        widths[axis] = s.before, max(reach - s.before - x.shape[axis], 0)
    x = b.pad(x, widths, fill)
    axes = list(zip(x.shape, dense_strides(x.shape), strict=True))
    moves = [(s.outputs, s.stride * axes[axis][1]) for axis, s in enumerate(sweeps, 1)]
    taps = [(s.size, s.dilation * axes[axis][1]) for axis, s in enumerate(sweeps, 1)]
    shape, strides = zip(axes[0], *moves, *taps, *axes[len(sweeps) + 1 :], strict=True)
    return b.view(x, shape, strides)


def _window(sweeps: Sequence[Sweep]) -> Window:
    y, x = sweeps
    return Window((y.size, x.size), (y.stride, x.stride), (y.dilation, x.dilation), (y.before, x.before))
