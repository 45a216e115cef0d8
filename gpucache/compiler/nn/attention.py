"""Joins the parts of an attention that was split along its keys."""

from functools import partial, reduce

import numpy as np

from gpucache.compiler.expressions import Array, Coordinates, Expr, constant, for_loop, functions as fn, where
from gpucache.compiler.ir import Builder, Value
from gpucache.compiler.ir.primitives import Attention
from gpucache.compiler.sizes import ceil_div

TOGETHER = 20
"""Parts whose loads are in flight at once."""
LOWEST = float(np.finfo(np.float32).min)


def join_parts(b: Builder, op: Attention, keys: int, parts: Value, beta: float, hidden: Value | None) -> Value:
    """[batch, m, channels], from what `op` gave."""
    batch, m, _, length = parts.shape
    operands = {"parts": parts, "beta": b.constant(beta, np.float32), **({"hidden": hidden} if hidden else {})}
    return b.compute(partial(_joined, keys, op.span), np.float32, (batch, m, length - 2 * op.TAIL), **operands)


def _joined(keys: int, span: int, at: Coordinates, parts: Array, beta: Array, hidden: Array | None = None) -> Expr:
    """Each part's sums fade by as much as its peak lies below the highest."""
    (batch, query, channel), count = at, ceil_div(keys, span)
    channels, together, last = parts.shape[3] - 2 * Attention.TAIL, min(count, TOGETHER), constant(count - 1)
    if hidden:
        own = (place if size != 1 else 0 for place, size in zip(at[:2], hidden.shape, strict=False))
        last = fn.maximum(keys - 1 - hidden[*own, 0], 0) // span

    def add(turn: Expr, state: tuple[Expr, ...]) -> tuple[Expr, ...]:
        (old_peak, old_total, old_sum), numbers = state, [turn * together + n for n in range(together)]
        rows = [(batch, query, fn.minimum(number, last)) for number in numbers]
        peaks = [parts[*row, channels] for row in rows]
        peak = reduce(fn.maximum, peaks, old_peak)
        fade = fn.exp((old_peak - peak) * beta[()])
        total, mixed = old_total * fade, old_sum * fade
        for number, row, own_peak in zip(numbers, rows, peaks, strict=True):
            fade = where(number <= last, fn.exp((own_peak - peak) * beta[()]), 0)
            total, mixed = total + parts[*row, channels + Attention.TAIL] * fade, mixed + parts[*row, channel] * fade
        return peak, total, mixed

    start = tuple(constant(number, np.float32) for number in (LOWEST, 0, 0))
    _, total, mixed = for_loop(0, last // together + 1, add, start, turns=ceil_div(count, together))
    return mixed / total
