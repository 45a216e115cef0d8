"""Evenly spaced numbers whose count may depend on the data."""

import numpy as np

from gpucache.compiler.expressions import Expr, functions as fn, where
from gpucache.compiler.ir import Builder, Value
from gpucache.compiler.nn import arrays, counts, elementwise as e
from gpucache.compiler.nn.division import float_quotient
from gpucache.compiler.sizes import Size


def steps(b: Builder, start: Value, step: Value, length: Size) -> Value:
    return e.add(b, e.multiply(b, e.cast(b, arrays.iota(b, length), start.dtype), step), start)


def arange(b: Builder, start: Value, limit: Value, step: Value) -> Value:
    """From scalars of one type. A step that does not lead to the limit gives the length -1, which is an error."""
    length = e.apply(b, _length, span=e.subtract(b, limit, start), step=step)
    size = counts.count(b, e.cast(b, length, np.int64))
    b.check.at_most(0, size, "its step does not lead to its limit")
    return steps(b, start, step, size)


def _length(span: Expr, step: Expr) -> Expr:
    leads = (step != 0) & ((span == 0) | ((span > 0) == (step > 0)))
    if span.dtype.kind == "f":
        return where(leads, fn.ceil(float_quotient(span, step)), -1)
    return where(leads, (abs(span) + abs(step) - 1) // fn.maximum(abs(step), 1), -1)


def slice_indices(b: Builder, size: Size, start: Value | None, stop: Value | None, step: Value, offset: bool) -> Value:
    """Those that [start:stop:step] takes from an axis, given as scalars. With `offset`, stop counts from start."""

    def place(x: Expr, step: Expr) -> Expr:
        low = where(step > 0, 0, -1)
        return fn.clamp(where(x < 0, x + size, x), low, low + size)

    def length(span: Expr, step: Expr) -> Expr:
        return _length(where((span > 0) == (step > 0), span, 0), fn.clamp(step, -size - 1, size + 1))

    first = e.apply(b, place, x=start, step=step) if start else e.apply(b, lambda x: where(x > 0, 0, size - 1), x=step)
    stop = e.add(b, stop, first) if stop and offset else stop
    last = e.apply(b, place, x=stop, step=step) if stop else e.apply(b, lambda x: where(x > 0, size, -1), x=step)
    count = counts.count(b, e.apply(b, length, span=e.subtract(b, last, first), step=step), most=size)
    return steps(b, first, step, count)
