"""Moves between real numbers and quantized integers, and rescales integers as LiteRT's reference kernels do."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gpucache.compiler.expressions import Expr, functions as fn, where
from gpucache.compiler.ir import Builder, Value
from gpucache.compiler.nn.elementwise import apply
from gpucache.compiler.sizes import at_most
from gpucache.errors import ModelError, UnsupportedError

UNBOUNDED = (-math.inf, math.inf)
FOLD_LIMIT = 4096
"""Quantized constants of more elements than this stay small, and the device dequantizes them."""


@dataclass(frozen=True, eq=False)
class Quant:
    """real = (stored - zero) * scale"""

    scales: NDArray[Any]
    zeros: NDArray[Any]
    """As many as there are scales."""
    axis: int = 0
    """The axis that several scales run along."""
    block: int = 0
    """If not 0, each run of this many elements has its own scale."""

    @property
    def scale(self) -> float:
        return float(self.scales[0])

    @property
    def zero(self) -> int:
        return int(self.zeros[0])


def nearest(real: NDArray[Any]) -> NDArray[Any]:
    """Rounds halves away from zero."""
    return np.trunc(real + np.copysign(0.5, real))


def along(numbers: NDArray[Any], quant: Quant, x: Value, dtype: DTypeLike) -> NDArray[Any]:
    """A tensor's scales or zero points, shaped to broadcast against it."""
    if numbers.size == 1:
        return numbers.astype(dtype).reshape(())
    if quant.axis >= x.rank or x.shape[quant.axis] != numbers.size:
        raise ModelError(f"{numbers.size} scales do not fit a tensor of shape {list(x.shape)}")
    return numbers.astype(dtype).reshape(-1, *[1] * (x.rank - 1 - quant.axis))


def dequantize(b: Builder, x: Value, quant: Quant) -> Value:
    rows = b.reshape(x, (quant.scales.size, quant.block)) if quant.block else x
    scale, zero = (along(numbers, quant, rows, np.float32) for numbers in (quant.scales, quant.zeros))
    operands = {"x": rows, "zero": b.constant(zero), "scale": b.constant(scale)}
    return b.reshape(b.elementwise(to_real, np.float32, operands, fold=at_most(x.size, FOLD_LIMIT)), x.shape)


def to_real(x: Expr, zero: Expr, scale: Expr) -> Expr:
    return (x.astype(np.float32) - zero) * scale


def quantize(b: Builder, x: Value, quant: Quant, dtype: np.dtype[Any]) -> Value:
    """Rounds halves away from zero, and saturates."""
    scale, zero = along(quant.scales, quant, x, np.float32), along(quant.zeros, quant, x, np.int32)
    limits = np.iinfo(dtype if dtype.itemsize <= 2 else np.int32)

    def to_short(x: Expr, scale: Expr, zero: Expr) -> Expr:
        steps = x / scale
        steps = where(steps > -1e6, steps, -1e6)
        steps = where(steps < 1e6, steps, 1e6)
        return fn.clamp((steps + fn.copysign(0.49999997, steps)).astype(np.int32) + zero, limits.min, limits.max)

    def to_long(x: Expr, scale: Expr, zero: Expr) -> Expr:
        steps = fn.round(x / scale)
        steps = where(steps == steps, fn.clamp(steps, -(2.0**32), 2.0**32), 0)
        return fn.clamp(steps.astype(np.int64) + zero, limits.min, limits.max)

    return apply(b, to_short if dtype.itemsize <= 2 else to_long, dtype, x=x, scale=scale, zero=zero)


def split_multiplier(real: ArrayLike) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """(factor, shift) with real = factor * 2 ** (shift - 31), and a factor of 31 bits."""
    real = np.asarray(real, np.float64)
    if not np.isfinite(real).all() or (np.abs(real) >= 2**30).any():
        raise ModelError("its scales are out of range")
    fraction, shift = np.frexp(real)
    factor = nearest(fraction * 2**31).astype(np.int64)
    carried = factor == 2**31
    factor, shift = np.where(carried, 2**30, factor), shift + carried
    return np.where(shift < -31, 0, factor), np.where(shift < -31, 0, shift).astype(np.int64)


def rescale(b: Builder, x: Value, real: ArrayLike) -> Value:
    """x * real as int32. 32-bit values are rounded twice. 64-bit ones are rounded once, by a factor of 15 bits."""
    factor, shift = split_multiplier(real)
    if x.dtype != np.int64:
        return rescale_by(b, x, factor.astype(np.int32), shift.astype(np.int32))
    factor = np.minimum((factor + (1 << 15)) >> 16, 0x7FFF)
    return apply(b, _rescaled_wide, np.int32, x=x, factor=factor.astype(np.int32), shift=shift.astype(np.int32))


def rescale_by(b: Builder, x: Value, factor: Value | ArrayLike, shift: Value | ArrayLike) -> Value:
    """The same for 32-bit values, with the parts of the multiplier given."""
    return apply(b, _rescaled, np.int32, x=x, factor=factor, shift=shift)


def _rescaled(x: Expr, factor: Expr, shift: Expr) -> Expr:
    high = (((x << fn.maximum(shift, 0)).astype(np.int64) * factor + (1 << 30)) >> 31).astype(np.int32)
    return _rounded_shift(high, fn.maximum(-shift, 0))


def _rounded_shift(x: Expr, right: Expr) -> Expr:
    return (x + ((1 << right) >> 1) + ((x & -right) >> 31)) >> right


def rescale_raised(b: Builder, x: Value, bits: int, real: float) -> Value:
    """`rescale` of x << bits, without 64-bit products. `real` is under 1, and x is a difference of bytes."""
    factor, shift = split_multiplier(real)
    rest = 31 - bits

    def rescaled(x: Expr, high: Expr, low: Expr, right: Expr) -> Expr:
        return _rounded_shift(x * high + ((x * low + (1 << rest - 1)) >> rest), right)

    high, low = divmod(int(factor), 1 << rest)
    return apply(b, rescaled, np.int32, x=x, high=high, low=low, right=-int(shift))


def _rescaled_wide(x: Expr, factor: Expr, shift: Expr) -> Expr:
    right = (15 - shift).astype(np.int64)
    return (x * factor + (1 << (right - 1))) >> right


def rescale_once(b: Builder, x: Value, real: NDArray[Any]) -> Value:
    """The nearest int32 to the product in double precision, worked out in integers from three parts of the factor."""
    if not ((real >= 0) & (real < 2**20)).all():
        raise ModelError("its scales are out of range")
    fraction, power = np.frexp(real)
    factor = (fraction * 2**54).astype(np.int64) + 1  # The last bit makes a half of what a double would round to one.
    parts = {"high": factor >> 32, "middle": factor >> 16 & 0xFFFF, "low": factor & 0xFFFF}
    parts["right"] = 21 - power.clip(-42)
    operands: dict[str, Any] = {name: part.astype(np.int32) for name, part in parts.items()}
    return apply(b, _rescaled_once, np.int32, x=x, **operands)


def _rescaled_once(x: Expr, high: Expr, middle: Expr, low: Expr, right: Expr) -> Expr:
    size = abs(x).view(f"u{x.dtype.itemsize}").astype(np.int64)
    lower = size * middle + ((size * low) >> 16)
    steps = (((size * high + (lower >> 16)) >> right) + 1) >> 1
    return fn.minimum(steps, 1 << 30).astype(np.int32) * fn.clamp(x, -1, 1).astype(np.int32)


def centered(b: Builder, x: Value, quant: Quant) -> Value:
    """x less its zero point, as int32."""
    operands = {"x": x, "zero": b.constant(along(quant.zeros, quant, x, np.int32))}
    return b.elementwise(
        lambda x, zero: x.astype(np.int32) - zero, np.int32, operands, fold=at_most(x.size, FOLD_LIMIT)
    )


def bounds(quant: Quant, dtype: np.dtype[Any], limits: tuple[float, float]) -> tuple[int, int]:
    """The stored integers nearest to the real `limits`, within the type's range."""
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    if dtype.itemsize > 4 or dtype == np.uint32:
        raise UnsupportedError(f"with a quantized {dtype} output")
    if limits == UNBOUNDED:
        return low, high
    steps = (np.array(limits, np.float32) / np.float32(quant.scale)).astype(np.float64)
    ends = np.clip(nearest(steps) + quant.zero, low, high)
    return int(ends[0]), int(ends[1])


def narrow(b: Builder, x: Value, quant: Quant, dtype: np.dtype[Any], limits: tuple[float, float] = UNBOUNDED) -> Value:
    """Steps of the output's scale, as the output stores them, clamped to the real `limits`."""
    low, high = bounds(quant, dtype, limits)
    operands = {"zero": quant.zero, "low": low, "high": high}
    return apply(b, lambda x, zero, low, high: fn.clamp(x + zero, low, high), dtype, x=x, **operands)
