"""A complex64 is one element that holds both floats, the real part in its lower half. See `graph.COMPLEX`."""

import math

import numpy as np

from gpucache.compiler.expressions import Expr, functions as fn, where


def parts(z: Expr) -> tuple[Expr, Expr]:
    return z.astype(np.uint32).view(np.float32), (z >> 32).astype(np.uint32).view(np.float32)


def joined(real: Expr, imaginary: Expr) -> Expr:
    low, high = (part.astype(np.float32).view(np.uint32).astype(np.uint64) for part in (real, imaginary))
    return low | high << 32


def add(x: Expr, y: Expr) -> Expr:
    (a, b), (c, d) = parts(x), parts(y)
    return joined(a + c, b + d)


def subtract(x: Expr, y: Expr) -> Expr:
    (a, b), (c, d) = parts(x), parts(y)
    return joined(a - c, b - d)


def multiply(x: Expr, y: Expr) -> Expr:
    (a, b), (c, d) = parts(x), parts(y)
    return joined(_product(a, c) - _product(b, d), _product(a, d) + _product(b, c))


def _product(x: Expr, y: Expr) -> Expr:
    """The selection keeps it from being fused with the sum after it, in which it would not overflow."""
    product = x * y
    return where(abs(product) == math.inf, fn.copysign(math.inf, product), product)
