"""Normalisations of floats over the last axis."""

import numpy as np

from gpucache.compiler.expressions import Expr, functions as fn, where
from gpucache.compiler.ir import Builder, Value
from gpucache.compiler.nn import elementwise as e
from gpucache.compiler.nn.checks import axis_of
from gpucache.compiler.nn.windows import Sweep, windows
from gpucache.compiler.sizes import high, product


def softmax(b: Builder, x: Value, beta: float = 1) -> Value:
    shifted = _below_peak(b, x)
    powers = e.apply(b, fn.exp, x=shifted if beta == 1 else e.multiply(b, shifted, beta))
    return e.multiply(b, powers, e.apply(b, lambda x: 1 / x, x=_row_sums(b, powers)))


def log_softmax(b: Builder, x: Value) -> Value:
    shifted = _below_peak(b, x)
    total = _row_sums(b, e.apply(b, fn.exp, x=shifted))
    return e.subtract(b, shifted, e.apply(b, fn.log, x=total))


def l2_normalise(b: Builder, x: Value) -> Value:
    total = _row_sums(b, e.multiply(b, x, x))
    return e.multiply(b, x, e.apply(b, lambda x: 1 / where(x < 1e-12, 1e-6, fn.sqrt(x)), x=total))


def local_response(b: Builder, x: Value, radius: int, bias: float, alpha: float, beta: float) -> Value:
    """Divides each channel by a power of the squares of those within `radius` of it."""
    channels = x.shape[-1]
    sweep = Sweep.over(channels, 2 * min(radius, high(channels)) + 1, 1, 1, "same")
    squares = b.reshape(e.multiply(b, x, x), (product(x.shape[:-1]), channels))
    shifted = b.transpose(windows(b, squares, [sweep], b.constant(0, np.float32)), (0, 2, 1))  # Vectors of channels.
    total = b.reshape(b.reduce("sum", shifted, [1]), x.shape)

    def damped(x: Expr, total: Expr, bias: Expr, alpha: Expr, beta: Expr) -> Expr:
        return x * fn.pow(bias + alpha * total, -beta)

    return e.apply(b, damped, x=x, total=total, bias=bias, alpha=alpha, beta=beta)


def _below_peak(b: Builder, x: Value) -> Value:
    """Each row less its maximum, so that no power of it overflows."""
    return e.subtract(b, x, b.reduce("max", x, [axis_of(-1, x.rank)]))


def _row_sums(b: Builder, x: Value) -> Value:
    return b.reduce("sum", x, [axis_of(-1, x.rank)])
