"""Prefix sums."""

from gpucache.compiler.expressions import Array, Coordinates, Expr, constant, for_loop
from gpucache.compiler.ir import Builder, Value
from gpucache.compiler.ir.primitives import Scan
from gpucache.compiler.nn import arrays
from gpucache.compiler.nn.checks import require
from gpucache.compiler.sizes import ceil_div, high

CHUNK = 32


def cumulative_sum(b: Builder, x: Value, axis: int, *, exclusive: bool = False, reverse: bool = False) -> Value:
    require(x.dtype.kind != "b", "it cannot add booleans")
    step = -1 if reverse else 1
    rows = arrays.cut(b, arrays.around(b, x, axis), 1, None, None, step)
    if x.data is not None or x.size == 0:  # The parallel form can be folded.
        sums = parallel_scan(b, rows, exclusive)
    else:
        sums = b.add(Scan(exclusive), [rows], [b.placeholder(x.dtype, rows.shape)]).output
    return b.reshape(arrays.cut(b, sums, 1, None, None, step), x.shape)


def parallel_scan(b: Builder, rows: Value, exclusive: bool) -> Value:
    """Along the middle of three axes: each element adds up its own chunk, and the total of those before."""
    outer, length, inner = rows.shape
    operands = {"x": rows}
    if high(length) > CHUNK:
        padded = b.pad(rows, [(0, 0), (0, ceil_div(length, CHUNK) * CHUNK - length), (0, 0)], b.constant(0, rows.dtype))
        chunks = b.reshape(padded, (outer, padded.shape[1] // CHUNK, CHUNK, inner))
        totals = b.reshape(b.reduce("sum", chunks, [2]), (outer, chunks.shape[1], inner))
        operands["before"] = parallel_scan(b, totals, exclusive=True)

    def summed(at: Coordinates, x: Array, before: Array | None = None) -> Expr:
        row, place, column = at
        start = before[row, place // CHUNK, column] if before else constant(0, x.dtype)
        first, end = place - place % CHUNK, place if exclusive else place + 1
        return for_loop(first, end, lambda n, total: total + x[row, n, column], start, turns=CHUNK)

    return b.compute(summed, rows.dtype, rows.shape, **operands)
