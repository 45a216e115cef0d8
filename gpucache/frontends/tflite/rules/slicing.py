"""Slices. A start that comes from data is clamped so that the slice stays inside."""

from collections.abc import Mapping, Sequence

from gpucache.compiler.expressions import Array, Coordinates, Expr, where
from gpucache.compiler.ir import Builder, Value
from gpucache.compiler.ir.spans import Span, span_of
from gpucache.compiler.nn import arrays, counts, elementwise as e, require
from gpucache.compiler.nn.arange import slice_indices
from gpucache.compiler.nn.gather import clamped, take
from gpucache.compiler.nn.scatter import update_slice
from gpucache.compiler.sizes import Size
from gpucache.frontends.tflite.lowering import Op, lowers


def _moving_slice(b: Builder, x: Value, starts: Value, entries: Mapping[int, int], shape: Sequence[Size]) -> Value:
    """A box of `shape` in x. `entries` says which element of `starts` moves each axis."""
    for size, limit in zip(shape, x.shape, strict=True):
        b.check.at_most(size, limit, "its slice is too large")
    moving = {axis: entry for axis, entry in entries.items() if shape[axis] != x.shape[axis]}
    if not moving:
        return x

    def moved(at: Coordinates, x: Array, starts: Array) -> Expr:
        places = list(at)
        for axis, entry in moving.items():
            places[axis] += clamped(starts[entry], x.shape[axis] - shape[axis] + 1)
        return x[*places]

    return b.compute(moved, x.dtype, shape, x=x, starts=b.reshape(starts, [starts.size]))


@lowers("SLICE", note="a start from data is clamped")
def slice_(op: Op) -> Value:
    b, x = op.b, op[0]
    spans, moving, shape = [], {}, []
    for axis, (length, start, size) in enumerate(zip(x.shape, op.known(1), op.known(2), strict=True)):
        if size == -1 and start is not None:
            size = length - start
        elif size is None or size == -1:
            size = _counted_size(op, axis, length)
        shape.append(size)
        if start is None:
            moving[axis] = axis
        spans.append(Span(0, length) if start is None else arrays.span_within(b, length, start, size))
    return _moving_slice(b, b.cut(x, spans), op[1], moving, shape)


def _counted_size(op: Op, axis: int, length: Size) -> Size:
    start, size = (counts.element(op.b, op[n], axis) for n in (1, 2))
    whole = e.apply(op.b, lambda size, start: where(size == -1, length - start, size), size=size, start=start)
    return counts.count(op.b, whole, most=length)


@lowers("STRIDED_SLICE", note="a single index from data is clamped")
def strided_slice(op: Op) -> Value:
    b, x, options = op.b, op[0], op.options
    entries = list(zip(op.known(1), op.known(2), op.known(3), strict=True))
    masks = options.ellipsisMask, options.newAxisMask, options.shrinkAxisMask, options.beginMask, options.endMask
    flags = [[bool(mask >> entry & 1) for mask in masks] for entry in range(len(entries))]
    skipped = x.rank - sum(not (ellipsis or new) for ellipsis, new, *_ in flags)
    require(skipped >= 0, "it has more entries than the input has axes")
    spans: list[Span] = []
    moving: dict[int, tuple[int, Size]] = {}
    """For each axis of which a known length is taken from a start in the data: the entry, and that length."""
    gathered: dict[int, Value] = {}
    """The indices on each axis whose length comes from data."""
    shape: list[Size] = []
    for entry, (ellipsis, new, shrink, from_start, to_end) in enumerate(flags):
        axis, (start, end, step) = len(spans), entries[entry]
        if ellipsis:
            shape += x.shape[axis : axis + skipped]
            spans, skipped = spans + [Span(0, size) for size in x.shape[axis : axis + skipped]], 0
            continue
        if new:
            shape.append(1)
            continue
        size, start_from_data = x.shape[axis], start is None and not from_start
        spans.append(Span(0, size))
        if start_from_data and shrink:
            moving[axis] = entry, 1
        elif start_from_data and options.offset and not to_end and step == 1 and end is not None:
            moving[axis] = entry, end
            shape.append(end)
        elif shrink:
            spans[axis] = _one_index(b, size, 0 if from_start or start is None else start)
        elif start_from_data or (end is None and not to_end) or not isinstance(step, int):
            first, last, stride = (counts.element(b, op[n], entry) for n in (1, 2, 3))
            ends = None if from_start else first, None if to_end else last
            gathered[axis] = slice_indices(b, size, *ends, stride, options.offset)
            shape.append(gathered[axis].size)
        else:
            start, end = None if from_start else start, None if to_end else end
            if options.offset and end is not None:
                end += span_of(size, start, None, step).start
            spans[axis] = span_of(size, start, end, step)
            shape.append(spans[axis].length)
    out = b.cut(x, spans)
    for axis, indices in gathered.items():
        out = take(b, out, indices, axis)
    return b.reshape(_from_starts(op, out, moving) if moving else out, (*shape, *x.shape[len(spans) :]))


def _one_index(b: Builder, size: Size, index: Size) -> Span:
    for less, more in ((-size, index), (index + 1, size)):
        b.check.at_most(less, more, f"index {index} is outside an axis of {size}")
    return Span(span_of(size, index, None).start, 1)


def _from_starts(op: Op, x: Value, moving: Mapping[int, tuple[int, Size]]) -> Value:
    """A negative start counts from the end."""
    b, lengths, box = op.b, list[Size]([0] * int(op[1].size)), list(x.shape)
    for axis, (entry, length) in moving.items():
        lengths[entry], box[axis] = x.shape[axis], length
    given, whole = b.reshape(op[1], [op[1].size]), counts.vector_of(b, lengths, op[1].dtype)
    places = e.apply(b, lambda x, length: where(x < 0, x + length, x), x=given, length=whole)
    return _moving_slice(b, x, places, {axis: entry for axis, (entry, _) in moving.items()}, box)


@lowers("DYNAMIC_UPDATE_SLICE")
def dynamic_update_slice(op: Op) -> Value:
    x, update, starts, problem = op[0], op[1], op.indices(2), "its update or its starts do not fit"
    require(update.dtype == x.dtype and starts.size == x.rank, problem)
    for size, limit in zip(update.shape, x.shape, strict=True):
        op.b.check.at_most(size, limit, problem)
    return update_slice(op.b, x, update, starts)
