"""Resizes [batch, height, width, channels] to another height and width."""

from collections.abc import Sequence

import numpy as np

from gpucache.compiler.expressions import Array, Coordinates, Expr, Term, constant, functions as fn
from gpucache.compiler.ir import Builder, Value
from gpucache.compiler.nn.checks import require
from gpucache.compiler.nn.division import float_quotient
from gpucache.compiler.sizes import Shape, Size, larger, smaller


def _geometry(b: Builder, x: Value, size: Sequence[Size], align_corners: bool) -> tuple[Shape, list[tuple[Size, Size]]]:
    """The output's shape, and for the rows and the columns the fraction from its positions to the input's."""
    require(x.rank == 4 and len(size) == 2, "it needs an image and a size")
    b.check.at_most(1, smaller(*x.shape[1:3]), "it needs an image and a size")
    corners = [smaller(larger(new - 1, 0), int(align_corners)) for new in size]
    axes = zip(x.shape[1:3], size, corners, strict=True)
    ratios = [(old - corner, larger(new - corner, 1)) for old, new, corner in axes]
    return (x.shape[0], *size, x.shape[3]), ratios


def _fraction(x: Size, y: Size) -> Term:
    if isinstance(x, int) and isinstance(y, int):
        return x / y
    return float_quotient(constant(x, np.float32), constant(y, np.float32))


def resize_bilinear(b: Builder, x: Value, size: Sequence[Size], align_corners: bool, half_pixel: bool) -> Value:
    shape, ratios = _geometry(b, x, size, align_corners)

    def neighbours(at: Coordinates, axis: int) -> tuple[Expr, Expr, Expr]:
        """The two places between which the element lies on an axis, and how far it is from the first."""
        (old, new), last = ratios[axis - 1], x.shape[axis] - 1
        if x.dtype.kind == "i":  # For these, LiteRT keeps positions to ten bits.
            step = (1024 * old + new // 2) // new
            offset = _fraction(step // 2 - 512, 1024) if half_pixel else 0.0
            position = at[axis] * _fraction(step, 1024) + offset
        else:
            position = (at[axis] + 0.5) * _fraction(old, new) - 0.5 if half_pixel else at[axis] * _fraction(old, new)
        first = fn.minimum(position.astype(np.int32), last)
        return first, fn.minimum(first + (position > first), last), position - first

    def interpolated(at: Coordinates, image: Array) -> Expr:
        (top, bottom, dy), (left, right, dx) = neighbours(at, 1), neighbours(at, 2)
        upper, lower = (
            image[at[0], y, left, at[3]] * (1 - dx) + image[at[0], y, right, at[3]] * dx for y in (top, bottom)
        )
        mixed = 0.0 + upper * (1 - dy) + lower * dy
        return mixed if x.dtype.kind == "f" else mixed + fn.copysign(0.5, mixed)

    return b.compute(interpolated, x.dtype, shape, image=x)


def resize_nearest(b: Builder, x: Value, size: Sequence[Size], align_corners: bool, half_pixel: bool) -> Value:
    shape, ratios = _geometry(b, x, size, align_corners)
    rounding = fn.round if align_corners else fn.floor

    def nearest(at: Coordinates, axis: int) -> Expr:
        old, new = ratios[axis - 1]
        return fn.minimum(
            rounding((at[axis] + 0.5 * half_pixel) * _fraction(old, new)).astype(np.int32), x.shape[axis] - 1
        )

    return b.compute(lambda at, image: image[at[0], nearest(at, 1), nearest(at, 2), at[3]], x.dtype, shape, image=x)
