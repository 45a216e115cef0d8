"""Short ways to write elementwise arithmetic, for any type."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gpucache.compiler.expressions import Expr, constant, functions as fn, where
from gpucache.compiler.ir import Builder, Value
from gpucache.compiler.ir.tracing import Formula
from gpucache.errors import ModelError, UnsupportedError


def operand(b: Builder, x: Value | ArrayLike) -> Value:
    """Python's numbers become float32 and int32 constants."""
    if isinstance(x, Value):
        return x
    return b.constant(x, {float: np.float32, int: np.int32}.get(type(x)))


def apply(b: Builder, formula: Formula, dtype: DTypeLike | None = None, /, **operands: Value | ArrayLike) -> Value:
    """`formula(**operands)` for each element. The result has the first operand's type by default."""
    values = {name: operand(b, x) for name, x in operands.items()}
    return b.elementwise(formula, next(iter(values.values())).dtype if dtype is None else dtype, values)


def add(b: Builder, x: Value, y: Value | ArrayLike) -> Value:
    return apply(b, lambda x, y: x + y, x=x, y=y)


def subtract(b: Builder, x: Value, y: Value | ArrayLike) -> Value:
    return apply(b, lambda x, y: x - y, x=x, y=y)


def multiply(b: Builder, x: Value, y: Value | ArrayLike) -> Value:
    return apply(b, lambda x, y: x * y, x=x, y=y)


def cast(b: Builder, x: Value, dtype: DTypeLike) -> Value:
    """As in LiteRT, a float beyond the integers' range gives the nearer end, and NaN the upper one."""
    dtype = np.dtype(dtype)
    if x.dtype == dtype:
        return x
    if x.dtype.kind == "f" and dtype.kind in "iu":
        return apply(b, partial(_truncated, dtype), dtype, x=x)
    return apply(b, lambda x: x, dtype, x=x)


def _truncated(dtype: np.dtype[Any], x: Expr) -> Expr:
    limits = np.iinfo(dtype)
    low, past = float(limits.min), float(limits.max + 1)  # Both are exact, as `max` itself may not be.
    below = x < past
    return where(below, where(below, where(x > low, x, low), 0).astype(dtype), constant(limits.max, dtype))


def clamp(b: Builder, x: Value, low: float, high: float) -> Value:
    """The bounds are options, not trained numbers. NaN passes through, as it does in LiteRT."""
    if math.isnan(low) or math.isnan(high):
        raise ModelError("it clamps to NaN")

    def clamped(x: Expr) -> Expr:
        if math.isfinite(low):
            x = where(x < constant(low, x.dtype), constant(low, x.dtype), x)
        if math.isfinite(high):
            x = where(x > constant(high, x.dtype), constant(high, x.dtype), x)
        return x

    return apply(b, clamped, x=x)


def finite(b: Builder, x: Value) -> Value:
    """A float32 with the largest finite numbers in place of infinities."""
    largest = float(np.finfo(np.float32).max)
    return clamp(b, x, -largest, largest) if x.dtype == np.float32 else x


def sigmoid(x: Expr) -> Expr:
    return 1 / (1 + fn.exp(-x))


def reinterpret(b: Builder, x: Value, dtype: np.dtype[Any]) -> Value:
    """Between types of different sizes, the narrower one has a last axis of parts, the lowest first."""
    if np.float16 in (x.dtype, dtype):
        raise UnsupportedError("on float16")
    size, new_size = x.dtype.itemsize, dtype.itemsize
    bits = apply(b, lambda x: x.view(_word(size)) & (2 ** (8 * size) - 1), np.uint64, x=x)
    shifts = np.arange(0, 8 * max(size, new_size), 8 * min(size, new_size), dtype=np.uint64)
    if new_size < size:
        bits = apply(b, lambda x, shift: x >> shift, x=b.reshape(bits, (*x.shape, 1)), shift=shifts)
    elif new_size > size:
        x = b.conform(x, (*x.shape[:-1], shifts.size), f"its input needs a last axis of {shifts.size}")
        parts = apply(b, lambda x, shift: x << shift, x=b.reshape(bits, x.shape), shift=shifts)
        bits = b.reshape(b.reduce("sum", parts, [x.rank - 1]), x.shape[:-1])
    return apply(b, lambda x: x.astype(_word(new_size)).view(dtype), dtype, x=bits)


def _word(size: int) -> DTypeLike:
    """The unsigned type of the register that holds `size` bytes."""
    return np.uint64 if size == 8 else np.uint32
