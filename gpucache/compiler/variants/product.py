"""A convolution or a matrix product as one implicit GEMM."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gpucache.compiler.codegen import ctype
from gpucache.compiler.codegen.includes import Macros
from gpucache.compiler.ir import Node, Value, root
from gpucache.compiler.ir.primitives import Compute, Conv, View, Window
from gpucache.compiler.ir.uses import rows_of
from gpucache.compiler.schedule.jobs import Job
from gpucache.compiler.sizes import Shape, Size, at_most, ceil_div, factor, high, is_fixed, low, product
from gpucache.compiler.target import Target


class Extents(NamedTuple):
    """`batch` times [m, k] by [k, n]."""

    batch: Size
    m: Size
    n: Size
    k: Size
    channels: Size
    """Of the source: k is this times the window's taps."""


@dataclass(frozen=True)
class Product:
    """Two that are equal have the same variants."""

    exact: Extents
    """What kernels are written with. The five numbers after it are its values at the aim, and rank the variants."""
    batch: int
    m: int
    n: int
    k: int
    channels: int
    window: Window
    src_size: Shape
    """The source's height and width."""
    size: Shape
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
    bits: int
    """Of quantized weights that are read as they are stored, and widened to `weight_dtype`. Otherwise 0."""
    most_rows: int
    """If the same weights meet other numbers of rows, in another band or another product: the most. Otherwise 0."""

    @classmethod
    def of(cls, job: Job, target: Target) -> Product:
        node = job.group.anchor
        assert node is not None
        src, out = node.inputs[0], node.output
        batch: Size
        bits = most_rows = 0
        if isinstance(node.op, Conv):
            window, size, batch, weight_dtype = node.op.window, out.shape[1:3], 1, node.op.weights.values.dtype
            if node.op.as_stored:
                bits, weight_dtype = 4 if node.op.weights.nibbles else 8, np.dtype(np.float32)
            most_rows = max(node.op.most_rows, 0 if is_fixed(out.shape) else high(rows_of(node)))
            weight_dtype = np.dtype(np.float16) if weight_dtype.kind == "f" and target.half else weight_dtype
        else:
            window, size, batch, weight_dtype = Window(), src.shape[1:3], out.shape[0], node.inputs[1].dtype
        steps = zip(size, window.stride, window.size, window.dilation, src.shape[1:3], strict=True)
        inside = all(at_most((n - 1) * stride + (taps - 1) * gap + 1, limit) for n, stride, taps, gap, limit in steps)
        rows, channels = product(out.shape[:-1]) // batch, src.shape[-1]
        exact = Extents(batch, rows, out.shape[-1], math.prod(window.size) * channels, channels)
        return cls(
            exact=exact,
            **{name: job.aim(size) for name, size in exact._asdict().items()},
            window=window,
            src_size=src.shape[1:3],
            size=size,
            pointwise=(window.size, window.stride, window.before, size) == ((1, 1), (1, 1), (0, 0), src.shape[1:3]),
            padded=not inside or window.before != (0, 0),
            computed=_reads_of_fused(root(src), set(job.group.nodes)),
            src_dtype=src.dtype,
            weight_dtype=weight_dtype,
            constant=isinstance(node.op, Conv),
            sum_dtype=out.dtype,
            bits=bits,
            most_rows=most_rows,
        )

    @property
    def sum_type(self) -> str:
        return ctype.register(self.sum_dtype)

    @property
    def integer(self) -> bool:
        return self.sum_dtype.kind != "f"

    @property
    def packed(self) -> bool:
        """Whether the second operand is weights that a variant may pack as it likes."""
        return self.constant and not self.bits

    @property
    def varies(self) -> bool:
        return not is_fixed(self.exact)

    def nearby(self) -> list[Product]:
        """With the sizes that vary from half to twice those of the aim, as in the rest of its band."""

        def scaled(scale: float) -> Product:
            pairs = (self.m, self.exact.m), (self.n, self.exact.n), (self.k, self.exact.k)
            m, n, k = (min(max(round(aimed * scale), low(size), 1), high(size)) for aimed, size in pairs)
            return replace(self, m=m, n=n, k=k)

        return [scaled(2 ** (step / 2)) for step in range(-2, 3)]

    def blocks(self, block: tuple[int, int]) -> tuple[Size, Size]:
        """How many of that many rows and columns cover one batch's output, on each axis."""
        return ceil_div(self.exact.m, block[0]), ceil_div(self.exact.n, block[1])

    def groups(self, block: tuple[int, int]) -> Size:
        return self.exact.batch * product(self.blocks(block))

    def aimed_groups(self, block: tuple[int, int]) -> int:
        return self.batch * ceil_div(self.m, block[0]) * ceil_div(self.n, block[1])

    def macros(self, row_blocks: Size, column_blocks: Size) -> Macros:
        """The sizes that product.h is given."""
        _, m, n, k, channels = self.exact
        sizes = {"M": m, "N": n, "K": k, "CHANNELS": channels, "POINTWISE": self.pointwise}
        sizes |= {"N_FACTOR": factor(n), "K_FACTOR": factor(k), "K_VARIES": not is_fixed((k,))}
        sizes |= {"ROW_BLOCKS": row_blocks, "COLUMN_BLOCKS": column_blocks}
        if not self.pointwise:
            sizes["SRC_HEIGHT"], sizes["SRC_WIDTH"] = self.src_size
            sizes["DST_HEIGHT"], sizes["DST_WIDTH"] = self.size
            sizes |= window_macros(self.window)
        return {**sizes, "Sum": self.sum_type}


def window_macros(window: Window) -> dict[str, Size]:
    names = "WINDOW_HEIGHT WINDOW_WIDTH STRIDE_Y STRIDE_X DILATION_Y DILATION_X PAD_TOP PAD_LEFT"
    return dict(zip(names.split(), (*window.size, *window.stride, *window.dilation, *window.before), strict=True))


def _reads_of_fused(value: Value, fused: set[Node]) -> int:
    """The most that one of the fused nodes before the value reads for an element. A view counts for nothing."""
    waiting, seen, most = [value], set(), 0
    while waiting:
        node = waiting.pop().node
        if node in fused and node and node not in seen:
            seen.add(node)
            waiting += map(root, node.inputs)
            if not isinstance(node.op, View):
                most = max(most, node.op.reads if isinstance(node.op, Compute) else 1)
    return most
