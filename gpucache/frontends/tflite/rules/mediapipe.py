"""The custom ops of MediaPipe's models. The first three keep their options as a C struct of ints."""

import math
import struct
from collections.abc import Callable
from functools import partial

import numpy as np

from gpucache.compiler.expressions import Array, Coordinates, Expr, constant, for_loop, functions as fn, where
from gpucache.compiler.ir import Value
from gpucache.compiler.nn import elementwise as e, require
from gpucache.compiler.nn.pooling import Taps, pool
from gpucache.compiler.nn.windows import Padding, Sweep
from gpucache.compiler.sizes import Shape, Size, ceil_div, product, smaller
from gpucache.frontends.tflite.lowering import Op, lowers
from gpucache.frontends.tflite.rules.common.layers import Layer
from gpucache.frontends.tflite.rules.common.options import NONE, activate
from gpucache.frontends.tflite.rules.common.weights import filter_of

VALID = 2


def _fields(op: Op, count: int) -> tuple[int, ...]:
    custom = op.operator.custom or b""
    require(len(custom) >= 4 * count and op[0].rank == 4, "it needs an image, and its options")
    return struct.unpack_from(f"<{count}i", custom)


def _padding(field: int) -> Padding:
    return "valid" if field == VALID else "same"


def _sweeps(op: Op, lengths: Shape) -> list[Sweep]:
    padding, stride_x, stride_y, width, height = _fields(op, 5)
    axes = zip(lengths, (height, width), (stride_y, stride_x), strict=True)
    return [Sweep.over(length, size, stride, 1, _padding(padding)) for length, size, stride in axes]


def _spread(lengths: Shape, window: Shape, strides: tuple[int, int], padding: int) -> Shape:
    """The height and width of an image that a sweep of this window would reduce to `lengths`."""
    axes = zip(lengths, window, strides, strict=True)
    return tuple((length - 1) * stride + (taps if padding == VALID else stride) for length, taps, stride in axes)


@lowers("Convolution2DTransposeBias", custom=True)
def transpose_convolution(op: Op) -> Value:
    padding, stride_x, stride_y = _fields(op, 3)
    layer, strides = Layer(op, 0, filter_of(op, 1), 2), (stride_y, stride_x)
    size = _spread(layer.x.shape[1:3], layer.kernel.values.shape[1:3], strides, padding)
    return layer.transposed(size, strides, (1, 1), _padding(padding), NONE)


@lowers("MaxPoolingWithArgmax2D", custom=True, note="an index counts within its window")
def max_pooling_with_argmax(op: Op) -> list[Value]:
    b, x = op.b, op.real(0)
    sweeps = _sweeps(op, x.shape[1:3])
    largest = pool(b, x, sweeps, average=False)

    def step(best: tuple[Expr, ...], tap: Expr, place: Expr) -> tuple[Expr, ...]:
        won = tap > best[0]
        return where(won, tap, best[0]), where(won, place, best[1])

    def place_of_largest(at: Coordinates, image: Array) -> Expr:
        start: tuple[Expr, ...] = constant(-math.inf, np.float32), constant(0)
        return Taps(image, at, sweeps).fold(step, start)[1]

    indices = b.compute(place_of_largest, np.float32, largest.shape, image=x)
    return [activate(b, largest, _fields(op, 6)[5]), e.cast(b, indices, op.outputs[1].type.lower())]


@lowers("MaxUnpooling2D", custom=True, note="an index counts within its window")
def max_unpooling(op: Op) -> Value:
    b, x = op.b, op.real(0)
    padding, stride_x, stride_y, width, height = _fields(op, 5)
    places = b.conform(op[1], x.shape, "it needs an index for each element")
    size = _spread(x.shape[1:3], (height, width), (stride_y, stride_x), padding)
    shape, indices = (x.shape[0], *size, x.shape[3]), e.cast(b, places, np.int32)
    rows, columns = _sweeps(op, size)
    return b.compute(partial(_unpooled, rows, columns), np.float32, shape, maxima=x, indices=indices)


def _unpooled(rows: Sweep, columns: Sweep, at: Coordinates, maxima: Array, indices: Array) -> Expr:
    """The maximum of the last window that found its own here, or 0."""
    image, y, x, channel = at[0], at[1] + rows.before, at[2] + columns.before, at[3]

    def over_windows(place: Expr, sweep: Sweep, count: Size, step: Callable[[Expr, Expr], Expr], found: Expr) -> Expr:
        first, last = fn.maximum(place - (sweep.size - sweep.stride), 0) // sweep.stride, place // sweep.stride
        return for_loop(first, fn.minimum(last + 1, count), step, found, turns=ceil_div(sweep.size, sweep.stride))

    def visit(row: Expr, column: Expr, found: Expr) -> Expr:
        place = (y - row * rows.stride) * columns.size + x - column * columns.stride
        return where(indices[image, row, column, channel] == place, maxima[image, row, column, channel], found)

    def along(row: Expr, found: Expr) -> Expr:
        return over_windows(x, columns, maxima.shape[2], partial(visit, row), found)

    return over_windows(y, rows, maxima.shape[1], along, constant(0, np.float32))


@lowers("Resampler", custom=True, note="bilinear, with zeros outside the image")
def resampler(op: Op) -> Value:
    b, x, warp = op.b, op.real(0), op.real(1)
    fits = x.rank == 4 and warp.rank > 1 and (warp.shape[0], warp.shape[-1]) == (x.shape[0], 2)
    require(fits, "its points do not fit")
    batch, height, width, channels = x.shape
    b.check.at_most(1, smaller(height, width), "its image is empty")
    points = product(warp.shape[1:-1])
    places = b.reshape(warp, (batch, points, 2))
    out = b.compute(_resampled, np.float32, (batch, points, channels), image=x, warp=places)
    return b.reshape(out, (*warp.shape[:-1], channels))


def _resampled(at: Coordinates, image: Array, warp: Array) -> Expr:
    (item, point, channel), (_, height, width, _) = at, image.shape
    x, y = fn.clamp(warp[item, point, 0], -1, width), fn.clamp(warp[item, point, 1], -1, height)

    def over_neighbours(place: Expr, size: Size, step: Callable[[Expr, Expr], Expr], total: Expr) -> Expr:
        first = fn.floor(place).astype(np.int32)
        return for_loop(fn.maximum(first, 0), fn.minimum(first + 2, size), step, total, turns=2)

    def add(row: Expr, column: Expr, total: Expr) -> Expr:
        return total + image[item, row, column, channel] * ((1 - abs(y - row)) * (1 - abs(x - column)))

    def along(row: Expr, total: Expr) -> Expr:
        return over_neighbours(x, width, partial(add, row), total)

    return over_neighbours(y, height, along, constant(0, np.float32))
