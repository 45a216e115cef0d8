"""Slices, whose starts may be computed at run time. Such a start is clamped so that the slice stays inside."""

from collections.abc import Mapping, Sequence

import numpy as np

from gpucache.compiler.expressions import Array, Coordinates, Expr, where
from gpucache.compiler.ir import Builder, Value
from gpucache.compiler.nn import arrays, elementwise as e, require
from gpucache.compiler.nn.gather import clamped
from gpucache.compiler.nn.scatter import update_slice
from gpucache.frontends.tflite.file.checks import MAX_RANK
from gpucache.frontends.tflite.lowering import lowers
from gpucache.frontends.tflite.lowering.op import DataDependent, Op


def _moving_slice(b: Builder, x: Value, starts: Value, entries: Mapping[int, int], shape: Sequence[int]) -> Value:
    """A box of `shape` in x. `entries` says which element of `starts` moves each axis."""
    require(all(0 <= size <= limit for size, limit in zip(shape, x.shape, strict=True)), "its slice is too large")
    moving = {axis: entry for axis, entry in entries.items() if shape[axis] < x.shape[axis]}
    if not moving:
        return x

    def moved(at: Coordinates, x: Array, starts: Array) -> Expr:
        places = list(at)
        for axis, entry in moving.items():
            places[axis] += clamped(starts[entry], x.shape[axis] - shape[axis] + 1)
        return x[*places]

    return b.compute(moved, x.dtype, shape, x=x, starts=b.reshape(starts, [starts.size]))


def _entries(op: Op, n: int, count: int) -> list[int | None]:
    """The elements of input `n`, with None for those that are computed at run time."""
    require(count <= 2 * MAX_RANK, "it has too many entries")
    vector = op.b.reshape(op.indices(n), [count])
    parts = (arrays.cut(op.b, vector, 0, entry, entry + 1).data for entry in range(count))
    return [None if data is None else data.item() for data in parts]


def _known(entry: int | None) -> int:
    if entry is None:
        raise DataDependent("its output's shape depends on a start or end that is computed at run time")
    return entry


@lowers("SLICE", note="the start may be computed at run time")
def slice_(op: Op) -> Value:
    x = op[0]
    slices, moving, shape = [], {}, []
    for axis, (start, size) in enumerate(zip(_entries(op, 1, x.rank), op.ints(2), strict=True)):
        length = x.shape[axis]
        shape.append(length - _known(start) if size == -1 else size)
        if start is None:
            moving[axis] = axis
        else:
            require(0 <= start <= start + shape[-1] <= length, f"{size} elements from {start} do not fit into {length}")
        slices.append(slice(None) if start is None else slice(start, start + shape[-1]))
    return _moving_slice(op.b, op.b.slice(x, slices), op[1], moving, shape)


@lowers("STRIDED_SLICE", note="a single index may be computed at run time")
def strided_slice(op: Op) -> Value:
    b, x, options, steps = op.b, op[0], op.options, op.ints(3)
    starts, ends = (_entries(op, n, len(steps)) for n in (1, 2))
    masks = options.ellipsisMask, options.newAxisMask, options.shrinkAxisMask, options.beginMask, options.endMask
    flags = [[bool(mask >> entry & 1) for mask in masks] for entry in range(len(steps))]
    skipped = x.rank - sum(not (ellipsis or new) for ellipsis, new, *_ in flags)
    require(skipped >= 0, "it has more entries than the input has axes")
    slices: list[slice] = []
    moving: dict[int, int] = {}
    shape: list[int] = []
    for entry, (ellipsis, new, shrink, from_start, to_end) in enumerate(flags):
        axis, start, end, step = len(slices), starts[entry], ends[entry], steps[entry]
        if ellipsis:
            shape += x.shape[axis : axis + skipped]
            slices, skipped = slices + [slice(None)] * skipped, 0
        elif new:
            shape.append(1)
        elif start is None and not from_start and (shrink or (options.offset and not to_end and step == 1)):
            moving[axis] = entry
            slices.append(slice(None))
            shape += [] if shrink else [_known(end)]
        elif shrink:
            start = 0 if from_start else _known(start)
            require(-x.shape[axis] <= start < x.shape[axis], f"index {start} is outside an axis of {x.shape[axis]}")
            slices.append(slice(start, start + 1 or None))
        else:
            start, end = None if from_start else _known(start), None if to_end else _known(end)
            if options.offset and end is not None:
                end += slice(start, None, step).indices(x.shape[axis])[0]
            slices.append(slice(start, end, step))
            shape.append(len(range(x.shape[axis])[slices[-1]]))
    out = b.slice(x, slices)
    if moving:
        lengths, box = np.zeros(len(steps), op[1].dtype), list(out.shape)
        for axis, entry in moving.items():
            lengths[entry], box[axis] = x.shape[axis], 1 if flags[entry][2] else _known(ends[entry])
        given = b.reshape(op[1], [len(steps)])
        places = e.apply(b, lambda x, length: where(x < 0, x + length, x), x=given, length=lengths)
        out = _moving_slice(b, out, places, moving, box)
    return b.reshape(out, (*shape, *x.shape[len(slices) :]))


@lowers("DYNAMIC_UPDATE_SLICE")
def dynamic_update_slice(op: Op) -> Value:
    x, update, starts = op[0], op[1], op.indices(2)
    fits = all(size <= limit for size, limit in zip(update.shape, x.shape, strict=True))
    require(fits and update.dtype == x.dtype and starts.size == x.rank, "its update or its starts do not fit")
    return update_slice(op.b, x, update, starts)
