"""Adds primitives to a block, and infers their shapes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gpucache.compiler.ir import primitives
from gpucache.compiler.ir.folding import ConstantFolder
from gpucache.compiler.ir.graph import MAX_ELEMENTS, Block, Node, Primitive, Value
from gpucache.compiler.ir.primitives import ReduceKind, View, Weights, Window
from gpucache.compiler.ir.strides import broadcast_shape, dense_strides
from gpucache.compiler.ir.tracing import Formula, trace_compute, trace_elementwise
from gpucache.errors import ModelError

MAX_NODES = 1 << 20
CONCAT_FAN_IN = 8
MAX_PARTS = 256
"""A slice of a concatenation of up to this many parts is taken from the parts."""


class Builder:
    def __init__(self, fold_budget: int = 1 << 30) -> None:
        self.block = Block()
        self.origin = ""
        """Given to each new node."""
        self.folder = ConstantFolder(fold_budget)
        self._nodes = 0
        self._joined: dict[Value, tuple[int, list[Value]]] = {}
        """The axis and the parts of each concatenation."""
        self._cut: set[Value] = set()
        """The concatenations that are slices of others."""

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        """Add to `block` for a while."""
        outer, self.block = self.block, block
        try:
            yield block
        finally:
            self.block = outer

    def add(self, op: Primitive, inputs: Sequence[Value], outputs: Sequence[Value]) -> Node:
        self._nodes += 1
        if self._nodes > MAX_NODES:
            raise ModelError(f"the model unrolls to more than {MAX_NODES} steps")
        node = Node(op, list(inputs), list(outputs), self.origin)
        for output in outputs:
            output.node = node
        self.block.nodes.append(node)
        return node

    def placeholder(self, dtype: DTypeLike, shape: Sequence[int], name: str = "") -> Value:
        """A value that something else will fill."""
        shape = tuple(map(int, shape))
        if min(shape, default=0) < 0 or math.prod(size or 1 for size in shape) > MAX_ELEMENTS:
            raise ModelError(f"a tensor would have shape {list(shape)}; the limit is {MAX_ELEMENTS} elements")
        return Value(np.dtype(dtype), shape, name=name)

    def constant(self, data: ArrayLike, dtype: DTypeLike | None = None) -> Value:
        array = np.asarray(data, dtype)
        return Value(array.dtype, array.shape, array)

    def _emit(self, op: Primitive, inputs: list[Value], out: Value) -> Value:
        return self.folder.fold(op, inputs, out) or self.add(op, inputs, [out]).output

    # Moving elements

    def view(self, x: Value, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> Value:
        out = self.placeholder(x.dtype, shape)
        strides = tuple(int(stride) if size > 1 else 0 for size, stride in zip(out.shape, strides, strict=True))
        if (out.shape, strides, offset) == (x.shape, dense_strides(x.shape), 0):
            return x
        reach = [(size - 1) * stride for size, stride in zip(out.shape, strides, strict=True)]
        low, high = offset + sum(min(r, 0) for r in reach), offset + sum(max(r, 0) for r in reach)
        if out.size and (low < 0 or high >= x.size):
            raise ModelError(f"it reads outside a tensor of shape {list(x.shape)}")
        return self._emit(View(strides, int(offset)), [x], out)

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
        return self._emit(primitives.Pad(pairs), [x, fill], out)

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
        rows = [self.reshape(x, (*x.shape[:axis], math.prod(x.shape[axis:]))) for x in parts]
        out = self.placeholder(first.dtype, (*first.shape[:axis], sum(x.shape[-1] for x in rows)))
        shape = (*first.shape[:axis], sum(x.shape[axis] for x in parts), *first.shape[axis + 1 :])
        return self.reshape(self._emit(primitives.Concat(), rows, out), shape)

    def update(self, x: Value, rows: Value, places: Value) -> Value:
        """See Update."""
        return self._emit(primitives.Update(), [x, rows, places], self.placeholder(x.dtype, x.shape))

    # Arithmetic

    def compute(self, formula: Formula, dtype: DTypeLike, shape: Sequence[int], /, **operands: Value) -> Value:
        """Each element is `formula(coordinates, **operands)`, which indexes the operands. They are at most 32."""
        out = self.placeholder(dtype, shape)
        return self._emit(trace_compute(formula, out, operands), list(operands.values()), out)

    def elementwise(
        self, formula: Formula, dtype: DTypeLike, operands: Mapping[str, Value], *, fold: bool = True
    ) -> Value:
        """Each element is `formula(**operands)` of the operands' elements. They broadcast as in NumPy."""
        inputs = list(operands.values())
        out = self.placeholder(dtype, broadcast_shape(*(x.shape for x in inputs)))
        op = trace_elementwise(formula, out, operands)
        if fold and (folded := self.folder.fold(op, inputs, out)):
            return folded
        for position, x in enumerate(inputs):
            if x.data is not None and x.size == 1:
                inputs[position] = self.reshape(x, ())
            elif x.shape != out.shape:  # Added unfolded, so that a bias stays as small as it is.
                strides = (0,) * (out.rank - x.rank) + dense_strides(x.shape)
                inputs[position] = self.add(View(strides), [x], [Value(x.dtype, out.shape)]).output
        return self.add(op, inputs, [out]).output

    def reduce(self, kind: ReduceKind, x: Value, axes: Sequence[int], dtype: DTypeLike | None = None) -> Value:
        """Reduce over axes that are not negative, which stay with size 1. For bool, max is any and min is all."""
        dtype = x.dtype if dtype is None else np.dtype(dtype)
        shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
        length = math.prod(x.shape[axis] for axis in set(axes))
        if not x.size:
            return self.broadcast(self.constant(primitives.identity(kind, dtype), dtype), shape)
        wide = [axis for axis in range(x.rank) if x.shape[axis] > 1]
        reduced = [axis for axis in wide if axis in axes]
        if any(axis not in axes for axis in wide if reduced and reduced[0] < axis < reduced[-1]):
            x, inner = self.transpose(x, sorted(range(x.rank), key=lambda axis: axis in axes)), 1
        else:
            inner = math.prod(x.shape[reduced[-1] + 1 :]) if reduced else 1
        x = self.reshape(x, (x.size // length // inner, length, inner))
        out = self.placeholder(dtype, (x.shape[0], 1, inner))
        return self.reshape(self._emit(primitives.Reduce(kind), [x], out), shape)

    def conv(
        self,
        x: Value,
        weights: Weights,
        window: Window,
        size: Sequence[int],
        dtype: DTypeLike = np.float32,
        zeros: tuple[int, int] = (0, 0),
    ) -> Value:
        """See Conv. `size` is the output's height and width, and `zeros` the input's and the weights' zero point."""
        if x.rank != 4 or weights.values.shape[1:] != (*window.size, x.shape[3]):
            raise ModelError(f"filters of shape {list(weights.values.shape)} do not fit an input of {list(x.shape)}")
        out = self.placeholder(dtype, (x.shape[0], *size, len(weights.values)))
        return self._product(primitives.Conv(weights, window, *zeros), [x], out)

    def dense(
        self, x: Value, weights: Weights, dtype: DTypeLike = np.float32, zeros: tuple[int, int] = (0, 0)
    ) -> Value:
        """[..., inputs] to [..., outputs], by weights of shape [outputs, 1, 1, inputs]."""
        pixels = self.reshape(x, (math.prod(x.shape[:-3]), *(1, 1, *x.shape)[-3:]))
        out = self.conv(pixels, weights, Window(), pixels.shape[1:3], dtype, zeros)
        return self.reshape(out, (*x.shape[:-1], out.shape[3]))

    def depthwise(
        self,
        x: Value,
        weights: Value,
        window: Window,
        size: Sequence[int],
        dtype: DTypeLike = np.float32,
        zeros: tuple[int, int] = (0, 0),
    ) -> Value:
        """See Depthwise, and `conv` for the arguments."""
        if x.rank != 4 or weights.shape != (*window.size, x.shape[3]):
            raise ModelError(f"filters of shape {list(weights.shape)} do not fit an input of {list(x.shape)}")
        out = self.placeholder(dtype, (x.shape[0], *size, x.shape[3]))
        return self._product(primitives.Depthwise(window, *zeros), [x, weights], out)

    def matmul(self, a: Value, b: Value, dtype: DTypeLike = np.float32, zeros: tuple[int, int] = (0, 0)) -> Value:
        """[..., m, k] times [..., k, n]. The leading axes broadcast."""
        if min(a.rank, b.rank) < 2 or a.shape[-1] != b.shape[-2]:
            raise ModelError(f"shapes {list(a.shape)} and {list(b.shape)} cannot be multiplied")
        leading = broadcast_shape(a.shape[:-2], b.shape[:-2])
        batch = math.prod(leading)
        a, b = (self.reshape(self.broadcast(x, leading + x.shape[-2:]), (batch, *x.shape[-2:])) for x in (a, b))
        out = self._product(primitives.MatMul(*zeros), [a, b], self.placeholder(dtype, (batch, a.shape[1], b.shape[2])))
        return self.reshape(out, leading + out.shape[1:])

    def _product(self, op: Primitive, inputs: list[Value], out: Value) -> Value:
        if not all(x.size for x in inputs):
            return self.broadcast(self.constant(0, out.dtype), out.shape)
        return self._emit(op, inputs, out)


def _ranges(x: Value, slices: Sequence[slice]) -> list[range]:
    return [range(size)[slices[axis]] if axis < len(slices) else range(size) for axis, size in enumerate(x.shape)]
