"""Reductions over a moving window."""

from collections.abc import Callable, Sequence

import numpy as np

from gpucache.compiler.expressions import Array, Coordinates, Expr, constant, for_loop, functions as fn, where
from gpucache.compiler.expressions.control import State
from gpucache.compiler.ir import Builder, Value
from gpucache.compiler.ir.primitives import ReduceKind, identity
from gpucache.compiler.nn import elementwise as e
from gpucache.compiler.nn.windows import Sweep, windows
from gpucache.compiler.sizes import at_most, product

_STEPS: dict[ReduceKind, Callable[[Expr, Expr], Expr]] = {
    "sum": lambda total, tap: total + tap,
    "prod": lambda total, tap: total * tap,
    "min": lambda total, tap: where(total <= tap, total, tap),
    "max": lambda total, tap: where(total >= tap, total, tap),
}


class Taps:
    """The part of the window for the element `at` that lies inside the image: top..bottom by left..right."""

    def __init__(self, image: Array, at: Coordinates, sweeps: Sequence[Sweep]) -> None:
        self._image, self._at, (self._rows, self._columns) = image, at, sweeps
        y, x = (place * sweep.stride - sweep.before for place, sweep in zip(at[1:3], sweeps, strict=True))
        self._corner = y, x
        self.top, self.bottom = fn.maximum(y, 0), fn.minimum(y + self._rows.size, image.shape[1])
        self.left, self.right = fn.maximum(x, 0), fn.minimum(x + self._columns.size, image.shape[2])

    @property
    def count(self) -> Expr:
        return (self.bottom - self.top) * (self.right - self.left)

    def fold(self, step: Callable[[State, Expr, Expr], State], initial: State) -> State:
        """`state = step(state, tap, place)` in row-major order, where `place` counts within the whole window."""

        def along(row: Expr, state: State) -> State:
            def visit(column: Expr, state: State) -> State:
                place = (row - self._corner[0]) * self._columns.size + column - self._corner[1]
                return step(state, self._image[self._at[0], row, column, self._at[3]], place)

            return for_loop(self.left, self.right, visit, state, turns=self._columns.size)

        return for_loop(self.top, self.bottom, along, initial, turns=self._rows.size)


def pool(b: Builder, x: Value, sweeps: Sequence[Sweep], average: bool) -> Value:
    """The maximum or the average of the taps inside x. An average of integers rounds halves away from zero."""
    if all(s.outputs == 1 and at_most(n, s.size - s.before) for s, n in zip(sweeps, x.shape[1:3], strict=True)):
        if not average:
            return b.reduce("max", x, (1, 2))
        total = b.reduce("sum", x, (1, 2), None if x.dtype.kind == "f" else np.int32)
        return e.apply(b, lambda total: _mean(total, constant(x.shape[1] * x.shape[2])), x.dtype, total=total)

    def averaged(at: Coordinates, image: Array) -> Expr:
        taps = Taps(image, at, sweeps)
        return _mean(taps.fold(lambda total, tap, _: total + tap, constant(0, x.dtype)), taps.count)

    def largest(at: Coordinates, image: Array) -> Expr:
        least = constant(identity("max", x.dtype), x.dtype)
        return Taps(image, at, sweeps).fold(lambda best, tap, _: where(tap > best, tap, best), least)

    shape = (x.shape[0], sweeps[0].outputs, sweeps[1].outputs, x.shape[3])
    return b.compute(averaged if average else largest, x.dtype, shape, image=x)


def _mean(total: Expr, count: Expr) -> Expr:
    if total.dtype.kind == "f":
        return total / count
    half = count // 2
    return (total + where(total > 0, half, -half)) // count


def reduce_windows(b: Builder, kind: ReduceKind, x: Value, sweeps: Sequence[Sweep], start: Value) -> Value:
    """With a sweep for each axis. The taps join `start` in row-major order, which decides NaN and overflows."""
    taps = windows(b, b.reshape(x, (1, *x.shape)), sweeps, b.constant(identity(kind, x.dtype), x.dtype))
    count, shape = product(sweep.size for sweep in sweeps), [sweep.outputs for sweep in sweeps]

    def reduced(at: Coordinates, taps: Array, start: Array) -> Expr:
        return for_loop(0, count, lambda n, total: _STEPS[kind](total, taps[*at, n]), start[()], turns=count)

    return b.compute(reduced, x.dtype, shape, taps=b.reshape(taps, (*shape, count)), start=b.reshape(start, ()))
