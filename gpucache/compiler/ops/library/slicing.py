"""Slices, whose starts may be computed at run time. Such a start is clamped so that the slice stays inside."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from gpucache.compiler.ir.builder import Builder
from gpucache.compiler.ir.graph import Value
from gpucache.compiler.ops import expressions as e
from gpucache.compiler.ops.op import Op, require
from gpucache.compiler.ops.registry import lowers


def _moving_slice(b: Builder, x: Value, starts: Value, entries: Mapping[int, int], shape: Sequence[int]) -> Value:
    """A box of `shape` in x. `entries` says which element of `starts` moves each axis."""
    require(all(0 <= size <= limit for size, limit in zip(shape, x.shape, strict=True)), "its slice is too large")
    moving = {axis: entry for axis, entry in entries.items() if shape[axis] < x.shape[axis]}
    places = [f"i{axis}" for axis in range(x.rank)]
    for axis, entry in moving.items():
        places[axis] += f" + {e.clamped(f'args.starts.At({entry})', starts.dtype, x.shape[axis] - shape[axis] + 1)}"
    if not moving:
        return x
    code, vector = f"args.dst.Write(args.x.Read({', '.join(places)}));", 1 if x.rank - 1 in moving else shape[-1]
    return b.point(code, x.dtype, shape, {"x": x, "starts": starts}, vector=vector, scalar_operands=["starts"])


@lowers("SLICE", note="the start may be computed at run time")
def slice_(op: Op) -> Value:
    x, starts, sizes = op[0], op.indices(1), op.ints(2)
    require(starts.size == len(sizes) == x.rank, "it needs a start and a size for each axis")
    if starts.data is None and -1 not in sizes:
        return _moving_slice(op.b, x, starts, {axis: axis for axis in range(x.rank)}, sizes)
    slices = []
    for start, size, length in zip(op.ints(1), sizes, x.shape, strict=True):
        slices.append(slice(start, length if size == -1 else start + size))
        require(0 <= start <= slices[-1].stop <= length, f"{size} elements from {start} do not fit into {length}")
    return op.b.slice(x, slices)


@lowers("STRIDED_SLICE", note="a single index may be computed at run time")
def strided_slice(op: Op) -> Value:
    b, x, options, steps = op.b, op[0], op.options, op.ints(3)
    require(op.indices(1).size == op.indices(2).size == len(steps), "its starts, ends and strides differ in number")
    masks = options.ellipsisMask, options.newAxisMask, options.shrinkAxisMask, options.beginMask, options.endMask
    flags = [[bool(mask >> entry & 1) for mask in masks] for entry in range(len(steps))]
    skipped = x.rank - sum(not (ellipsis or new) for ellipsis, new, *_ in flags)
    require(skipped >= 0, "it has more entries than the input has axes")
    slices: list[slice] = []
    moving: dict[int, int] = {}
    shape: list[int] = []
    for entry, (ellipsis, new, shrink, from_start, to_end) in enumerate(flags):
        axis = len(slices)
        if ellipsis:
            shape += x.shape[axis : axis + skipped]
            slices, skipped = slices + [slice(None)] * skipped, 0
        elif new:
            shape.append(1)
        elif shrink and op[1].data is None and not from_start:
            moving[axis] = entry
            slices.append(slice(None))
        elif shrink:
            start = 0 if from_start else op.ints(1)[entry]
            require(-x.shape[axis] <= start < x.shape[axis], f"index {start} is outside an axis of {x.shape[axis]}")
            slices.append(slice(start, start + 1 or None))
        elif options.offset and op[1].data is None and not (from_start or to_end) and steps[entry] == 1:
            moving[axis] = entry
            slices.append(slice(None))
            shape.append(op.ints(2)[entry])
        else:
            first, stop = None if from_start else op.ints(1)[entry], None if to_end else op.ints(2)[entry]
            if options.offset and stop is not None:
                stop += slice(first, None, steps[entry]).indices(x.shape[axis])[0]
            slices.append(slice(first, stop, steps[entry]))
            shape.append(len(range(x.shape[axis])[slices[-1]]))
    out = b.slice(x, slices)
    if moving:
        lengths = np.zeros(len(steps), op[1].dtype)
        lengths[list(moving.values())] = [x.shape[axis] for axis in moving]
        starts = e.apply(b, "x < 0 ? x + length : x", x=b.reshape(op[1], [len(steps)]), length=lengths)
        box = list(out.shape)
        for axis, entry in moving.items():
            box[axis] = 1 if flags[entry][2] else op.ints(2)[entry]
        out = _moving_slice(b, out, starts, moving, box)
    return b.reshape(out, (*shape, *x.shape[len(slices) :]))


@lowers("DYNAMIC_UPDATE_SLICE")
def dynamic_update_slice(op: Op) -> Value:
    x, update, starts = op[0], op[1], op.indices(2)
    fits = all(size <= limit for size, limit in zip(update.shape, x.shape, strict=True))
    require(fits and update.dtype == x.dtype and starts.size == x.rank, "its update or its starts do not fit")
    if update.shape == x.shape or not update.size:
        return update if update.size else x
    code, places, inside = "", [f"i{axis}" for axis in range(x.rank)], []
    for axis, (size, limit) in enumerate(zip(update.shape, x.shape, strict=True)):
        if size < limit:
            code += f"int p{axis} = i{axis} - {e.clamped(f'args.starts.At({axis})', starts.dtype, limit - size + 1)};\n"
            places[axis] = f"p{axis}"
            inside.append(f"p{axis} >= 0 && p{axis} < {size}")
    code += f"if ({' && '.join(inside)}) args.dst.Write(args.update.Read({', '.join(places)}));\n"
    code += "else args.dst.Write(args.x.At(at));"
    vector = x.shape[-1] if update.shape[-1] == x.shape[-1] else 1
    operands = {"x": x, "update": update, "starts": starts}
    return op.b.point(code, x.dtype, x.shape, operands, vector=vector, scalar_operands=["starts"], reads=2)
