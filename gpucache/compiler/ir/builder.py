"""Adds primitives to a block, and infers their shapes."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gpucache.compiler.ir import primitives
from gpucache.compiler.ir.conditions import Conditions, may_stretch
from gpucache.compiler.ir.folding import ConstantFolder
from gpucache.compiler.ir.graph import Block, Node, Primitive, Value
from gpucache.compiler.ir.primitives import ReduceKind, View, Weights, Window
from gpucache.compiler.ir.spans import Span, span_of
from gpucache.compiler.ir.strides import dense_strides, reach
from gpucache.compiler.ir.tracing import Formula, trace_compute, trace_elementwise
from gpucache.compiler.sizes import Size, is_fixed, is_plural, product, smaller
from gpucache.errors import ModelError

MAX_NODES = 1 << 20
CONCAT_FAN_IN = 8
MAX_PARTS = 256
"""A slice of a concatenation of up to this many parts is taken from the parts."""


class Builder:
    def __init__(self, fold_budget: int = 1 << 30) -> None:
        self.blocks = [Block()]
        """Those that are open, the innermost last."""
        self.origin = ""
        """Given to each new node."""
        self.folder = ConstantFolder(fold_budget)
        self.check = Conditions(self._require)
        self.may_count = True
        """Whether sizes may come from data."""
        self.symbol_numbers = itertools.count()
        self.counts: dict[tuple[Value, int], Node] = {}
        """The Count that has read the element of a value at a flat index."""
        self._nodes = 0
        self._joined: dict[Value, tuple[int, list[Value]]] = {}
        """The axis and the parts of each concatenation."""
        self._cut: set[Value] = set()
        """The concatenations that are slices of others."""

    @property
    def block(self) -> Block:
        return self.blocks[-1]

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        """Add to `block` for a while."""
        self.blocks.append(block)
        try:
            yield block
        finally:
            self.blocks.pop()

    def add(self, op: Primitive, inputs: Sequence[Value], outputs: Sequence[Value]) -> Node:
        self._nodes += 1
        if self._nodes > MAX_NODES:
            raise ModelError(f"the model unrolls to more than {MAX_NODES} steps")
        node = Node(op, list(inputs), list(outputs), self.origin)
        for output in outputs:
            output.node = node
        self.block.nodes.append(node)
        return node

    def _require(self, size: Size, exact: bool, problem: str) -> None:
        self.add(primitives.Require(size, exact, f"{self.origin}: {problem}"), [], [])

    def placeholder(self, dtype: DTypeLike, shape: Sequence[Size], name: str = "") -> Value:
        """A value that something else will fill."""
        return Value(np.dtype(dtype), self.check.shape(shape), name=name)

    def constant(self, data: ArrayLike, dtype: DTypeLike | None = None) -> Value:
        array = np.asarray(data, dtype)
        return Value(array.dtype, array.shape, array)

    def _emit(self, op: Primitive, inputs: list[Value], out: Value) -> Value:
        return self.folder.fold(op, inputs, out) or self.add(op, inputs, [out]).output

    # Moving elements

    def view(self, x: Value, shape: Sequence[Size], strides: Sequence[Size], offset: Size = 0) -> Value:
        """Where sizes vary, it is for the caller to see that the view stays inside x."""
        out = self.placeholder(x.dtype, shape)
        strides = tuple(stride if is_plural(size) else 0 for size, stride in zip(out.shape, strides, strict=True))
        if (out.shape, strides, offset) == (x.shape, dense_strides(x.shape), 0):
            return x
        if out.size != 0 and is_fixed((x.size, out.size, *strides, offset)):
            first, last = reach(out.shape, strides, offset)
            if first < 0 or last >= x.size:
                raise ModelError(f"it reads outside a tensor of shape {list(x.shape)}")
        return self._emit(View(strides, offset), [x], out)

    def reshape(self, x: Value, shape: Sequence[Size]) -> Value:
        shape = self.check.shape(shape)
        self.check.equal(x.size, product(shape), f"shape {list(x.shape)} cannot become {list(shape)}")
        return self.view(x, shape, dense_strides(shape))

    def redefine(self, value: Value, x: Value) -> None:
        """From here on, `value` is x."""
        self.add(View(dense_strides(value.shape)), [x], [value])

    def conform(self, x: Value, shape: Sequence[Size], problem: str) -> Value:
        """x, in a shape that has to be the same as its own in every run."""
        self.check.alike(x.shape, shape, problem)
        return self.view(x, shape, dense_strides(shape))

    def transpose(self, x: Value, axes: Sequence[int]) -> Value:
        if sorted(axes) != list(range(x.rank)):
            raise ModelError(f"{list(axes)} is no order of {x.rank} axes")
        strides = dense_strides(x.shape)
        return self.view(x, [x.shape[axis] for axis in axes], [strides[axis] for axis in axes])

    def slice(self, x: Value, slices: Sequence[slice]) -> Value:
        """x[*slices], with Python's meaning. Axes past the last slice are kept whole."""
        pairs = zip(x.shape, slices, strict=False)
        return self.cut(x, [span_of(size, s.start, s.stop, 1 if s.step is None else s.step) for size, s in pairs])

    def cut(self, x: Value, spans: Sequence[Span]) -> Value:
        """Axes past the last span are kept whole."""
        axis, parts = self._joined.get(x, (0, []))
        changed = [n for n, span in enumerate(spans) if span != Span(0, x.shape[n])]
        if 0 < len(parts) <= MAX_PARTS and changed == [axis]:
            start, length, step = spans[axis]
            if step == 1 and length != 0 and is_fixed((start, length, *(part.shape[axis] for part in parts))):
                return self._slice_of_parts(parts, axis, range(start, start + length))
        return self._strided(x, spans)

    def _strided(self, x: Value, spans: Sequence[Span]) -> Value:
        spans = [*spans, *(Span(0, size) for size in x.shape[len(spans) :])]
        pairs = list(zip(spans, dense_strides(x.shape), strict=True))
        offset = sum(span.start * stride for span, stride in pairs)
        return self.view(x, [span.length for span in spans], [span.step * stride for span, stride in pairs], offset)

    def _slice_of_parts(self, parts: list[Value], axis: int, span: range) -> Value:
        """Loops build their results by cutting a tensor open and joining it again. So they copy each part only once."""
        kept, start = [], 0
        for part in parts:
            length = int(part.shape[axis])
            if inside := range(max(span.start - start, 0), min(span.stop - start, length)):
                before = [Span(0, size) for size in part.shape[:axis]]
                kept.append(self._strided(part, [*before, Span(inside.start, len(inside))]))
            start += length
        out = self.concat(kept, axis)
        if len(kept) > 1:
            self._cut.add(out)
        return out

    def broadcast(self, x: Value, shape: Sequence[Size]) -> Value:
        self.check.stretches(x.shape, shape, f"shape {list(x.shape)} does not broadcast to {list(shape)}")
        return self.view(x, shape, _stretched(x.shape, shape))

    def pad(self, x: Value, widths: Sequence[Sequence[Size]], fill: Value) -> Value:
        """`fill` has one element, of x's type."""
        pairs = tuple((before, after) for before, after in widths)
        problem = f"shape {list(x.shape)} cannot be padded by {[list(pair) for pair in pairs]}"
        if len(pairs) != x.rank:
            raise ModelError(problem)
        for width in (width for pair in pairs for width in pair):
            self.check.at_most(0, width, problem)
        if all(pair == (0, 0) for pair in pairs):
            return x
        out = self.placeholder(x.dtype, [size + sum(pair) for size, pair in zip(x.shape, pairs, strict=True)])
        fill = self.reshape(fill, ())
        if x.size == 0:
            return self.broadcast(fill, out.shape)
        return self._emit(primitives.Pad(pairs), [x, fill], out)

    def concat(self, parts: Sequence[Value], axis: int) -> Value:
        """`axis` is not negative."""
        problem = f"shapes {[list(x.shape) for x in parts]} cannot be joined on axis {axis}"
        if axis >= parts[0].rank or len({(x.dtype, x.rank) for x in parts}) > 1:
            raise ModelError(problem)
        if len(others := dict.fromkeys(x.shape[:axis] + x.shape[axis + 1 :] for x in parts)) > 1:
            shared = reduce(lambda one, other: self.check.alike(one, other, problem), others)
            parts = [self.conform(x, (*shared[:axis], x.shape[axis], *shared[axis:]), problem) for x in parts]
        parts = [x for x in parts if x.shape[axis] != 0] or [parts[0]]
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
        rows = [self.reshape(x, (*x.shape[:axis], product(x.shape[axis:]))) for x in parts]
        out = self.placeholder(first.dtype, (*first.shape[:axis], sum(x.shape[-1] for x in rows)))
        shape = (*first.shape[:axis], sum(x.shape[axis] for x in parts), *first.shape[axis + 1 :])
        return self.reshape(self._emit(primitives.Concat(), rows, out), shape)

    def update(self, x: Value, rows: Value, places: Value) -> Value:
        """See Update."""
        return self._emit(primitives.Update(), [x, rows, places], self.placeholder(x.dtype, x.shape))

    # Arithmetic

    def compute(self, formula: Formula, dtype: DTypeLike, shape: Sequence[Size], /, **operands: Value) -> Value:
        """Each element is `formula(coordinates, **operands)`, which indexes the operands. They are at most 32."""
        out = self.placeholder(dtype, shape)
        return self._emit(trace_compute(formula, out, operands), list(operands.values()), out)

    def elementwise(
        self, formula: Formula, dtype: DTypeLike, operands: Mapping[str, Value], *, fold: bool = True
    ) -> Value:
        """Each element is `formula(**operands)` of the operands' elements. They broadcast as in NumPy."""
        inputs = list(operands.values())
        out = self.placeholder(dtype, self.check.broadcast(*(x.shape for x in inputs)))
        op = trace_elementwise(formula, out, operands)
        if fold and (folded := self.folder.fold(op, inputs, out)):
            return folded
        for position, x in enumerate(inputs):
            if x.data is not None and x.size == 1:
                inputs[position] = self.reshape(x, ())
            elif x.shape != out.shape:  # Added unfolded, so that a bias stays as small as it is.
                stretched = Value(x.dtype, out.shape)
                inputs[position] = self.add(View(_stretched(x.shape, out.shape)), [x], [stretched]).output
        return self.add(op, inputs, [out]).output

    def reduce(self, kind: ReduceKind, x: Value, axes: Sequence[int], dtype: DTypeLike | None = None) -> Value:
        """Reduce over axes that are not negative, which stay with size 1. For bool, max is any and min is all."""
        dtype = x.dtype if dtype is None else np.dtype(dtype)
        shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
        length = product(x.shape[axis] for axis in set(axes))
        if x.size == 0:
            return self.broadcast(self.constant(primitives.identity(kind, dtype), dtype), shape)
        wide = [axis for axis in range(x.rank) if is_plural(x.shape[axis])]
        reduced = [axis for axis in wide if axis in axes]
        inner = product(x.shape[reduced[-1] + 1 :]) if reduced else 1
        if any(axis not in axes for axis in wide if reduced and reduced[0] < axis < reduced[-1]):
            x, inner = self.transpose(x, sorted(range(x.rank), key=lambda axis: axis in axes)), 1
        x = self.reshape(x, (product(shape) // inner, length, inner))
        out = self.placeholder(dtype, (x.shape[0], 1, inner))
        return self.reshape(self._emit(primitives.Reduce(kind), [x], out), shape)

    def conv(
        self,
        x: Value,
        weights: Weights,
        window: Window,
        size: Sequence[Size],
        dtype: DTypeLike = np.float32,
        zeros: tuple[int, int] = (0, 0),
    ) -> Value:
        """See Conv. `size` is the output's height and width, and `zeros` the input's and the weights' zero point."""
        x = self._for_filters(x, weights.values.shape, window)
        out = self.placeholder(dtype, (x.shape[0], *size, len(weights.values)))
        return self._product(primitives.Conv(weights, window, *zeros), [x], out)

    def dense(
        self, x: Value, weights: Weights, dtype: DTypeLike = np.float32, zeros: tuple[int, int] = (0, 0)
    ) -> Value:
        """[..., inputs] to [..., outputs], by weights of shape [outputs, 1, 1, inputs]."""
        pixels = self.reshape(x, (product(x.shape[:-3]), *(1, 1, *x.shape)[-3:]))
        out = self.conv(pixels, weights, Window(), pixels.shape[1:3], dtype, zeros)
        return self.reshape(out, (*x.shape[:-1], out.shape[3]))

    def depthwise(
        self,
        x: Value,
        weights: Value,
        window: Window,
        size: Sequence[Size],
        dtype: DTypeLike = np.float32,
        zeros: tuple[int, int] = (0, 0),
    ) -> Value:
        """See Depthwise, and `conv` for the arguments."""
        x = self._for_filters(x, weights.shape, window)
        out = self.placeholder(dtype, (x.shape[0], *size, x.shape[3]))
        return self._product(primitives.Depthwise(window, *zeros), [x, weights], out)

    def matmul(self, a: Value, b: Value, dtype: DTypeLike = np.float32, zeros: tuple[int, int] = (0, 0)) -> Value:
        """[..., m, k] times [..., k, n]. The leading axes broadcast."""
        problem = f"shapes {list(a.shape)} and {list(b.shape)} cannot be multiplied"
        if min(a.rank, b.rank) < 2:
            raise ModelError(problem)
        depth = self.check.equal(a.shape[-1], b.shape[-2], problem)
        a = self.conform(a, (*a.shape[:-1], depth), problem)
        b = self.conform(b, (*b.shape[:-2], depth, b.shape[-1]), problem)
        leading = self.check.broadcast(a.shape[:-2], b.shape[:-2])
        if depth == 1 and a.dtype == b.dtype == dtype == np.float32:  # Nothing is summed.
            return self.elementwise(lambda x, y: x * y, dtype, {"x": a, "y": b})
        batch = product(leading)
        a, b = (self.reshape(self.broadcast(x, leading + x.shape[-2:]), (batch, *x.shape[-2:])) for x in (a, b))
        out = self._product(primitives.MatMul(*zeros), [a, b], self.placeholder(dtype, (batch, a.shape[1], b.shape[2])))
        return self.reshape(out, leading + out.shape[1:])

    def _for_filters(self, x: Value, shape: Sequence[Size], window: Window) -> Value:
        """The filters' shape ends with their height, their width and the input's channels."""
        problem = f"filters of shape {list(shape)} do not fit an input of {list(x.shape)}"
        if tuple(shape[-3:-1]) != window.size:
            raise ModelError(problem)
        return self.conform(x, (*x.shape[:3], shape[-1]), problem)

    def _product(self, op: Primitive, inputs: list[Value], out: Value) -> Value:
        if any(x.size == 0 for x in inputs):
            return self.broadcast(self.constant(0, out.dtype), out.shape)
        return self._emit(op, inputs, out)


def _stretched(shape: Sequence[Size], to: Sequence[Size]) -> tuple[Size, ...]:
    """The strides of a broadcast."""
    axes = zip(shape, dense_strides(shape), to[len(to) - len(shape) :], strict=True)
    own = [stride * smaller(size - 1, 1) if may_stretch(size, wanted) else stride for size, stride, wanted in axes]
    return (0,) * (len(to) - len(shape)) + tuple(own)
