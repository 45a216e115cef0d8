"""The primitives that only move elements: views, padding and concatenation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpucache.compiler.ir.emitter import Emitter
from gpucache.compiler.ir.graph import Value
from gpucache.compiler.ir.primitives import (
    Pad,
    View,
)
from gpucache.compiler.ir.strides import dense_strides
from gpucache.errors import ModelError

CONCAT_FAN_IN = 8
MAX_PARTS = 256
"""A slice of a concatenation of up to this many parts is taken from the parts."""


class Arranger(Emitter):
    def __init__(self, fold_budget: int = 1 << 30) -> None:
        super().__init__(fold_budget)
        self._joined: dict[Value, tuple[int, list[Value]]] = {}
        """The axis and the parts of each concatenation."""
        self._cut: set[Value] = set()
        """The concatenations that are slices of others."""

    def view(self, x: Value, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> Value:
        out = self.placeholder(x.dtype, shape)
        strides = tuple(int(stride) if size > 1 else 0 for size, stride in zip(out.shape, strides, strict=True))
        if (out.shape, strides, offset) == (x.shape, dense_strides(x.shape), 0):
            return x
        reach = [(size - 1) * stride for size, stride in zip(out.shape, strides, strict=True)]
        low, high = offset + sum(min(r, 0) for r in reach), offset + sum(max(r, 0) for r in reach)
        if out.size and (low < 0 or high >= x.size):
            raise ModelError(f"it reads outside a tensor of shape {list(x.shape)}")

        def fold(data: NDArray[Any]) -> ArrayLike:
            flat = np.ascontiguousarray(data).reshape(-1)[offset:]
            return np.lib.stride_tricks.as_strided(flat, out.shape, [s * flat.itemsize for s in strides])

        return self._emit(View(strides, int(offset)), [x], out, fold)

    def reshape(self, x: Value, shape: Sequence[int]) -> Value:
        if math.prod(map(int, shape)) != x.size:
            raise ModelError(f"shape {list(x.shape)} cannot become {list(map(int, shape))}")
        return self.view(x, shape, dense_strides(shape))

    def transpose(self, x: Value, axes: Sequence[int]) -> Value:
        if sorted(axes) != list(range(x.rank)):
            raise ModelError(f"{list(axes)} is no order of {x.rank} axes")
        strides = dense_strides(x.shape)
        return self.view(x, [x.shape[axis] for axis in axes], [strides[axis] for axis in axes])

    def slice(self, x: Value, slices: Sequence[slice]) -> Value:
        """x[*slices], with Python's meaning. Axes past the last slice are kept whole."""
        axis, parts = self._joined.get(x, (0, []))
        ranges = _ranges(x, slices)
        changed = [n for n, span in enumerate(ranges) if span != range(x.shape[n])]
        if 0 < len(parts) <= MAX_PARTS and changed == [axis] and ranges[axis].step == 1 and ranges[axis]:
            return self._slice_of_parts(parts, axis, ranges[axis])
        return self._strided(x, ranges)

    def _strided(self, x: Value, ranges: Sequence[range]) -> Value:
        pairs = list(zip(ranges, dense_strides(x.shape), strict=True))
        offset = sum(span.start * stride for span, stride in pairs)
        return self.view(x, [len(span) for span in ranges], [span.step * stride for span, stride in pairs], offset)

    def _slice_of_parts(self, parts: list[Value], axis: int, span: range) -> Value:
        """Loops build their results by cutting a tensor open and joining it again. So they copy each part only once."""
        kept, start = [], 0
        for part in parts:
            if start < span.stop and start + part.shape[axis] > span.start:
                inside = slice(max(span.start - start, 0), span.stop - start)
                whole = inside.start == 0 and inside.stop >= part.shape[axis]
                kept.append(part if whole else self._strided(part, _ranges(part, [slice(None)] * axis + [inside])))
            start += part.shape[axis]
        out = self.concat(kept, axis)
        self._cut.update([out] if len(kept) > 1 else [])
        return out

    def broadcast(self, x: Value, shape: Sequence[int]) -> Value:
        if broadcast_shape(x.shape, shape) != tuple(shape):
            raise ModelError(f"shape {list(x.shape)} does not broadcast to {list(shape)}")
        return self.view(x, shape, (0,) * (len(shape) - x.rank) + dense_strides(x.shape))

    def pad(self, x: Value, widths: Sequence[Sequence[int]], fill: Value) -> Value:
        """`fill` has one element, of x's type."""
        pairs = tuple((int(before), int(after)) for before, after in widths)
        if len(pairs) != x.rank or min(map(min, pairs), default=0) < 0:
            raise ModelError(f"shape {list(x.shape)} cannot be padded by {[list(pair) for pair in pairs]}")
        if not any(map(any, pairs)):
            return x
        out = self.placeholder(x.dtype, [size + sum(pair) for size, pair in zip(x.shape, pairs, strict=True)])
        fill = self.reshape(fill, ())
        if not x.size:
            return self.broadcast(fill, out.shape)
        return self._emit(Pad(pairs), [x, fill], out, lambda data, value: np.pad(data, pairs, constant_values=value))

    def concat(self, parts: Sequence[Value], axis: int) -> Value:
        """`axis` is not negative."""
        first = parts[0]
        if axis >= first.rank or len({(x.dtype, x.rank, x.shape[:axis], x.shape[axis + 1 :]) for x in parts}) > 1:
            raise ModelError(f"shapes {[list(x.shape) for x in parts]} cannot be joined on axis {axis}")
        parts = [x for x in parts if x.shape[axis]] or [first]
        reopened = (self._joined[x][1] if x in self._cut and self._joined[x][0] == axis else [x] for x in parts)
        level = parts = [part for group in reopened for part in group]
        while len(level) > 1:
            level = [self._join(level[n : n + CONCAT_FAN_IN], axis) for n in range(0, len(level), CONCAT_FAN_IN)]
        if len(parts) > 1:
            self._joined[level[0]] = axis, parts
        return level[0]

    def _join(self, parts: Sequence[Value], axis: int) -> Value:
        first = parts[0]
        if len(parts) == 1:
            return parts[0]
        runs = [math.prod(x.shape[axis:]) for x in parts]
        lines, start = [f"int row = at / {sum(runs)}, column = at % {sum(runs)};"], 0
        for n, run in enumerate(runs):
            guard = f"if (column < {start + run}) " if n + 1 < len(runs) else ""
            lines.append(f"{guard}args.dst.Write(args.part{n}.At(row * {run} + column - {start}));")
            start += run
        shape = (*first.shape[:axis], sum(x.shape[axis] for x in parts), *first.shape[axis + 1 :])
        operands = {f"part{n}": x for n, x in enumerate(parts)}

        def fold(*arrays: NDArray[Any]) -> ArrayLike:
            return np.concatenate(arrays, axis)

        return self.point("\n".join(lines), first.dtype, shape, operands, fold=fold, vector=math.gcd(*runs))


def _ranges(x: Value, slices: Sequence[slice]) -> list[range]:
    return [range(size)[slices[axis]] if axis < len(slices) else range(size) for axis, size in enumerate(x.shape)]


def broadcast_shape(*shapes: Sequence[int]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*map(tuple, shapes))
    except ValueError:
        raise ModelError(f"shapes {' and '.join(str(list(shape)) for shape in shapes)} do not broadcast") from None
