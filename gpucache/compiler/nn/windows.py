"""How a window moves over an array, for convolutions and pooling."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from gpucache.compiler.ir import Builder, Value
from gpucache.compiler.ir.strides import dense_strides
from gpucache.compiler.nn.checks import require
from gpucache.compiler.sizes import Size, ceil_div, larger

Padding: TypeAlias = Literal["same", "valid"]
"""With "same", a stride of 1 keeps the length. With "valid", every tap lies inside the input."""


@dataclass(frozen=True)
class Sweep:
    """How a filter moves along one axis."""

    size: int
    stride: int
    dilation: int
    before: Size
    outputs: Size

    @classmethod
    def over(cls, length: Size, size: int, stride: int, dilation: int, padding: Padding) -> Sweep:
        span = (size - 1) * dilation + 1
        require(min(size, stride, dilation) > 0 and max(span, stride, dilation) < 1 << 28, "its window is impossible")
        outputs = larger(ceil_div(length - span + 1 if padding == "valid" else length, stride), 0)
        before = 0 if padding == "valid" else larger((outputs - 1) * stride + span - length, 0) // 2
        return cls(size, stride, dilation, before, outputs)


def windows(b: Builder, x: Value, sweeps: Sequence[Sweep], fill: Value) -> Value:
    """[batch, *positions, *taps, *rest], where the sweeps go over the axes after the first."""
    widths: list[tuple[Size, Size]] = [(0, 0)] * x.rank
    for axis, s in enumerate(sweeps, 1):
        reach = (s.outputs - 1) * s.stride + (s.size - 1) * s.dilation + 1
        widths[axis] = s.before, larger(reach - s.before - x.shape[axis], 0)
    x = b.pad(x, widths, fill)
    axes = list(zip(x.shape, dense_strides(x.shape), strict=True))
    moves = [(s.outputs, s.stride * axes[axis][1]) for axis, s in enumerate(sweeps, 1)]
    taps = [(s.size, s.dilation * axes[axis][1]) for axis, s in enumerate(sweeps, 1)]
    shape, strides = zip(axes[0], *moves, *taps, *axes[len(sweeps) + 1 :], strict=True)
    return b.view(x, shape, strides)
