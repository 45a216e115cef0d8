"""Adds nodes to a block, and computes at once what depends on constants alone."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gpucache.compiler.ir.graph import MAX_ELEMENTS, Block, Node, Value
from gpucache.compiler.ir.primitives import (
    Point,
    Primitive,
)
from gpucache.errors import ModelError

Fold: TypeAlias = Callable[..., ArrayLike]
"""A primitive in NumPy: takes the operands' arrays in order."""

FREE_FOLD = 64
"""Results this small, such as shapes, are folded whatever the budget."""
MAX_NODES = 1 << 20


class Emitter:
    def __init__(self, fold_budget: int) -> None:
        self.block = Block()
        self.fold_budget = fold_budget
        """How many more bytes folding may allocate. After that the device computes constants too."""
        self.origin = ""
        """Given to each new node."""
        self._nodes = 0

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

    def point(
        self,
        code: str,
        dtype: DTypeLike,
        shape: Sequence[int],
        operands: Mapping[str, Value],
        *,
        fold: Fold | None = None,
        vector: int = 1,
        scalar_operands: Sequence[str] = (),
        reads: int = 1,
        prelude: str = "",
    ) -> Value:
        """See Point. At most 32 operands."""
        op = Point(code, tuple(operands), vector, tuple(scalar_operands), reads, prelude)
        return self._emit(op, list(operands.values()), self.placeholder(dtype, shape), fold)

    def _emit(self, op: Primitive, inputs: list[Value], out: Value, fold: Fold | None) -> Value:
        return self._fold(inputs, out, fold) or self.add(op, inputs, [out]).output

    def _fold(self, inputs: list[Value], out: Value, fold: Fold | None) -> Value | None:
        if not out.size:
            return self.constant(np.empty(out.shape, out.dtype))
        if fold is None or any(x.data is None for x in inputs) or out.size > _fold_limit(inputs):
            return None
        if out.size > FREE_FOLD and out.size * out.dtype.itemsize > self.fold_budget:
            return None
        with np.errstate(all="ignore"):
            result = np.asarray(fold(*(x.data for x in inputs))).astype(out.dtype, copy=False)
        if not any(np.may_share_memory(result, x.data) for x in inputs):
            self.fold_budget -= result.nbytes
        return self.constant(np.broadcast_to(result, out.shape))


def _fold_limit(inputs: Sequence[Value]) -> int:
    """The most elements of a folded constant: enough for padded weights. Anything larger is left to the device."""
    return 4 * sum(x.size for x in inputs) + (1 << 16)
