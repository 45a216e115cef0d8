"""What a slice takes from one axis."""

from typing import NamedTuple

from gpucache.compiler.sizes import Size, ceil_div, larger, smaller


class Span(NamedTuple):
    """It lies inside the axis."""

    start: Size
    length: Size
    step: int = 1


def span_of(size: Size, start: Size | None, stop: Size | None, step: int = 1) -> Span:
    """[start:stop:step] of an axis of that size, with Python's meaning."""
    if step == 0:
        raise ValueError("a slice's step cannot be zero")
    first, last = (0, size) if step > 0 else (size - 1, -1)
    low, high = (first, last) if step > 0 else (last, first)

    def place(given: Size | None, default: Size) -> Size:
        if given is None:
            return default
        is_negative = smaller(larger(-given, 0), 1)
        return larger(smaller(given + size * is_negative, high), low)

    begin, end = place(start, first), place(stop, last)
    return Span(begin, larger(ceil_div(end - begin if step > 0 else begin - end, abs(step)), 0), step)
