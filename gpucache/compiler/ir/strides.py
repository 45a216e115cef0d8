"""Arithmetic on the shapes and strides of views."""

from collections.abc import Sequence
from typing import TypeAlias

from gpucache.compiler.ir.primitives import View
from gpucache.compiler.sizes import (
    Shape,
    Size,
    Symbolic,
    at_most,
    high,
    is_multiple,
    is_plural,
    larger,
    long_division,
    product,
    smaller,
)

Runs: TypeAlias = list[tuple[Size, Size]]
"""The size and the stride of each axis of a walk."""


def dense_strides(shape: Sequence[Size]) -> tuple[Size, ...]:
    """Row-major strides, in elements. An axis of size 1 has stride 0, so they serve for broadcasting too."""
    return tuple(product(shape[axis + 1 :]) if is_plural(size) else 0 for axis, size in enumerate(shape))


def runs(shape: Sequence[Size], strides: Sequence[Size]) -> Runs:
    """The same walk over the fewest axes."""
    merged: Runs = []
    for size, stride in zip(shape, strides, strict=True):
        if merged and merged[-1][1] == size * stride:
            merged[-1] = (merged[-1][0] * size, stride)
        elif is_plural(size):
            merged.append((size, stride))
    return merged


def split_runs(shape: Sequence[Size], strides: Sequence[Size], sizes: Shape) -> list[Runs] | None:
    """The runs of each axis when the walk is reshaped to `sizes`, if none of those ends in the middle of a step."""
    left, axes = runs(shape, strides), list[Runs]()
    for wanted in reversed(sizes):
        axes.insert(0, [])
        while wanted != 1 and left:
            size, stride = left.pop()
            if not is_multiple(wanted, size):
                if not is_multiple(size, wanted):
                    return None
                left.append((size // wanted, stride * wanted))
                size = wanted
            axes[0].insert(0, (size, stride))
            wanted //= size
    return axes


def reach(shape: Sequence[Size], strides: Sequence[Size], start: Size) -> tuple[Size, Size]:
    """The lowest and the highest position of a walk that is not empty."""
    moves = [(size - 1, stride) for size, stride in zip(shape, strides, strict=True)]
    return start + sum(n * smaller(step, 0) for n, step in moves), start + sum(n * larger(step, 0) for n, step in moves)


def compose(shape: Sequence[Size], outer: View, middle: Sequence[Size], inner: View) -> View | None:
    """One view for `outer` (of `shape`) over `inner` (of shape `middle`), if no step of outer carries between axes."""
    axes = runs(middle, inner.strides)

    def digits(index: Size) -> list[Size]:
        sign = -1 if high(index) <= 0 else 1
        rest, found = index * sign, list[Size]()
        for size, _ in reversed(axes[1:]):
            symbolic = isinstance(rest, Symbolic) or isinstance(size, Symbolic)
            rest, digit = long_division(rest, size) if symbolic else (rest // size, rest % size)
            found.append(digit * sign)
        return [rest * sign, *reversed(found)][: len(axes)]

    def distance(moved: list[Size]) -> Size:
        return sum(digit * stride for digit, (_, stride) in zip(moved, axes, strict=True))

    start, steps = digits(outer.offset), [digits(stride) for stride in outer.strides]
    for axis, (size, _) in enumerate(axes):
        first, last = reach(shape, [step[axis] for step in steps], start[axis])
        if not (at_most(0, first) and at_most(last + 1, size)):
            return None
    return View(tuple(map(distance, steps)), inner.offset + distance(start))
