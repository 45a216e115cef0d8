"""The Fourier transform: short ones are matrix products, and a long one is two shorter ones (Cooley and Tukey)."""

from functools import partial

import numpy as np

from gpucache.compiler.expressions import Array, Coordinates, Expr, constant, for_loop, functions as fn, where
from gpucache.compiler.ir import Builder
from gpucache.compiler.ir.graph import COMPLEX, Value
from gpucache.compiler.ir.primitives import Weights
from gpucache.compiler.nn import arrays, complex_numbers
from gpucache.compiler.nn.checks import require
from gpucache.compiler.sizes import Size, Symbolic, product, smaller

RADIX = 32


def _twiddled(at: Coordinates, x: Array) -> Expr:
    """The turn between the two shorter transforms."""
    row, first, second, part = at
    turn = (first * second).astype(np.float32) * (2 / int(x.shape[1] * x.shape[2]))
    real, imaginary, cos, sin = x[row, first, second, 0], x[row, first, second, 1], fn.cospi(turn), fn.sinpi(turn)
    return where(part == 0, real * cos + imaginary * sin, imaginary * cos - real * sin)


def _transform(b: Builder, x: Value) -> Value:
    """[rows, length, parts] to [rows, length, 2]. A real input has one part."""
    rows, length, parts = x.shape[0], int(x.shape[1]), int(x.shape[2])
    if length <= RADIX:
        waves = np.exp(-2j * np.pi * np.outer(range(length), range(length)) / length)
        matrix = np.stack([np.stack([waves.real, -waves.imag], 2), np.stack([waves.imag, waves.real], 2)], 1)
        weights = Weights(matrix[..., :parts].astype(np.float32).reshape(2 * length, 1, 1, -1))
        return b.reshape(b.dense(b.reshape(x, (rows, length * parts)), weights), (rows, length, 2))

    def along_first(x: Value) -> Value:
        """Transforms the first of the two middle axes, and swaps them."""
        x = b.transpose(x, (0, 2, 1, 3))
        return b.reshape(_transform(b, b.reshape(x, (rows * x.shape[1], *x.shape[2:]))), (*x.shape[:3], 2))

    x = along_first(b.reshape(x, (rows, RADIX, length // RADIX, parts)))
    x = b.compute(_twiddled, np.float32, x.shape, x=x)
    return b.reshape(b.transpose(along_first(x), (0, 2, 1, 3)), (rows, length, 2))


def _of_any_size(b: Builder, x: Value, height: Size, width: Size) -> Value:
    """Lengths that vary cannot be split while compiling, so each element is a sum over its whole axis."""
    b.check.at_most(1, smaller(height, width), "its lengths must be positive")
    x = b.elementwise(lambda x: complex_numbers.joined(x, constant(0)), COMPLEX, {"x": x})
    x = b.compute(partial(_summed, -1, width), COMPLEX, (*x.shape[:-1], width // 2 + 1), x=x)
    return b.compute(partial(_summed, -2, height), COMPLEX, (*x.shape[:-2], height, x.shape[-1]), x=x)


def _summed(axis: int, length: Size, at: Coordinates, x: Array) -> Expr:
    """One element of the transform of that length along an axis."""

    def add(n: Expr, total: tuple[Expr, ...]) -> tuple[Expr, ...]:
        place = list(at)
        place[axis] = n
        turn = (n.astype(np.int64) * at[axis] % length).astype(np.float32) * 2 / length
        (real, imaginary), cos, sin = complex_numbers.parts(x[*place]), fn.cospi(turn), fn.sinpi(turn)
        return total[0] + real * cos + imaginary * sin, total[1] + imaginary * cos - real * sin

    terms, zero = smaller(length, x.shape[axis]), constant(0, np.float32)
    start: tuple[Expr, ...] = zero, zero
    return complex_numbers.joined(*for_loop(0, terms, add, start, turns=terms))


def real_transform_2d(b: Builder, x: Value, height: Size, width: Size) -> Value:
    """Of the last two axes, cropped or padded to that size. The complex result has width // 2 + 1 columns."""
    if isinstance(height, Symbolic) or isinstance(width, Symbolic):
        return _of_any_size(b, x, height, width)
    require(all(size > 0 and size.bit_count() == 1 for size in (height, width)), "its lengths must be powers of two")
    batch, bins, shape = product(x.shape[:-2]), width // 2 + 1, x.shape[:-2]
    x = b.slice(b.reshape(x, (batch, *x.shape[-2:])), [slice(None), slice(height), slice(width)])
    x = b.pad(x, [(0, 0), (0, height - x.shape[1]), (0, width - x.shape[2])], b.constant(0, np.float32))
    rows = _transform(b, b.reshape(x, (batch * height, width, 1)))
    x = b.reshape(arrays.cut(b, rows, 1, 0, bins), (batch, height, bins, 2))
    if height > 1:
        columns = _transform(b, b.reshape(b.transpose(x, (0, 2, 1, 3)), (batch * bins, height, 2)))
        x = b.transpose(b.reshape(columns, (batch, bins, height, 2)), (0, 2, 1, 3))
    x = b.reshape(x, (*shape, height, bins, 2))
    return b.compute(lambda at, x: complex_numbers.joined(x[*at, 0], x[*at, 1]), COMPLEX, x.shape[:-1], x=x)
