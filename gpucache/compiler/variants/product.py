"""A convolution or a matrix product as one implicit GEMM."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpucache.compiler.codegen import ctype
from gpucache.compiler.codegen.includes import Macros
from gpucache.compiler.ir import Node, Value, root
from gpucache.compiler.ir.primitives import Compute, Conv, View, Window
from gpucache.compiler.schedule.jobs import Job
from gpucache.compiler.target import Target


@dataclass(frozen=True)
class Product:
    """`batch` times [m, k] by [k, n]. Two that are equal have the same variants."""

    batch: int
    m: int
    n: int
    k: int
    channels: int
    """Of the source: k is this times the window's taps."""
    window: Window
    src_size: tuple[int, ...]
    """The source's height and width."""
    size: tuple[int, ...]
    """The output's."""
    pointwise: bool
    """Whether row m is just the source's row m."""
    padded: bool
    computed: int
    """How many elements are read to give one of the source's, if that takes more than a load. Otherwise 0."""
    src_dtype: np.dtype[Any]
    weight_dtype: np.dtype[Any]
    """On the device."""
    constant: bool
    """Whether the second operand is weights, and not a tensor."""
    sum_dtype: np.dtype[Any]

    @classmethod
    def of(cls, job: Job, target: Target) -> Product:
        node = job.group.anchor
        assert node is not None
        src, out = node.inputs[0], node.output
        if isinstance(node.op, Conv):
            window, size, batch, weight_dtype = node.op.window, out.shape[1:3], 1, node.op.weights.values.dtype
            weight_dtype = np.dtype(np.float16) if weight_dtype.kind == "f" and target.half else weight_dtype
        else:
            window, size, batch, weight_dtype = Window(), src.shape[1:3], out.shape[0], node.inputs[1].dtype
        steps = zip(size, window.stride, window.size, window.dilation, src.shape[1:3], strict=True)
        beyond = any((count - 1) * stride + (taps - 1) * gap >= limit for count, stride, taps, gap, limit in steps)
        return cls(
            batch=batch,
            m=out.size // out.shape[-1] // batch,
            n=out.shape[-1],
            k=math.prod(window.size) * src.shape[-1],
            channels=src.shape[-1],
            window=window,
            src_size=src.shape[1:3],
            size=size,
            pointwise=(window.size, window.stride, window.before, size) == ((1, 1), (1, 1), (0, 0), src.shape[1:3]),
            padded=beyond or any(window.before),
            computed=_cost(root(src), set(job.group.nodes)),
            src_dtype=src.dtype,
            weight_dtype=weight_dtype,
            constant=isinstance(node.op, Conv),
            sum_dtype=out.dtype,
        )

    @property
    def sum_type(self) -> str:
        return ctype.register(self.sum_dtype)

    @property
    def integer(self) -> bool:
        return self.sum_dtype.kind != "f"

    def macros(self, row_blocks: int, column_blocks: int) -> Macros:
        """The sizes that product.h is given."""
        sizes = {"M": self.m, "N": self.n, "K": self.k, "CHANNELS": self.channels, "POINTWISE": self.pointwise}
        sizes |= {"ROW_BLOCKS": row_blocks, "COLUMN_BLOCKS": column_blocks}
        if not self.pointwise:
            sizes["SRC_HEIGHT"], sizes["SRC_WIDTH"] = self.src_size
            sizes["DST_HEIGHT"], sizes["DST_WIDTH"] = self.size
            sizes["WINDOW_HEIGHT"], sizes["WINDOW_WIDTH"] = self.window.size
            sizes["STRIDE_Y"], sizes["STRIDE_X"] = self.window.stride
            sizes["DILATION_Y"], sizes["DILATION_X"] = self.window.dilation
            sizes["PAD_TOP"], sizes["PAD_LEFT"] = self.window.before
        return {**sizes, "Sum": self.sum_type}


def _cost(value: Value, fused: set[Node]) -> int:
    waiting, seen, cost = [value], set(), 0
    while waiting:
        node = waiting.pop().node
        if node in fused and node and node not in seen:
            seen.add(node)
            waiting += map(root, node.inputs)
            cost = max(cost, node.op.reads if isinstance(node.op, Compute) else int(not isinstance(node.op, View)))
    return cost
