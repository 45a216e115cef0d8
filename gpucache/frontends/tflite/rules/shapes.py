"""Ops that make or change shapes, and leave the elements in their order."""

import math

import numpy as np

from gpucache.compiler.ir import Value
from gpucache.compiler.ir.strides import broadcast_shape
from gpucache.compiler.nn import arrays, axis_of, elementwise as e, require
from gpucache.frontends.tflite.lowering import Op, lowers

CONSTANT = "done while compiling"
CONSTANT_ONLY = "of constants only, as the output's shape depends on the data"


@lowers("SHAPE", "RANK", note=CONSTANT)
def shape(op: Op) -> Value:
    return op.b.constant(op[0].shape if op.name == "SHAPE" else op[0].rank, op.out_dtype)


@lowers("BROADCAST_ARGS", note=CONSTANT)
def broadcast_args(op: Op) -> Value:
    return op.b.constant(broadcast_shape(op.ints(0), op.ints(1)), op.out_dtype)


@lowers("RESHAPE")
def reshape(op: Op) -> Value:
    if op.has(1) and op[1].rank == 1 and op[1].dtype.kind == "i":
        sizes = op.ints(1)
    else:
        sizes = [] if op.options.newShape is None else op.options.newShape[:64].tolist()
        sizes = [] if sizes == [0] else sizes  # How old converters wrote a scalar.
    if -1 in sizes:  # Axes of size 0 do not count towards the missing size.
        known = math.prod(size for size in sizes if size > 0)
        sizes[sizes.index(-1)] = (math.prod(filter(None, op[0].shape)) if 0 in sizes else op[0].size) // known
    return op.b.reshape(op[0], sizes)


@lowers("SQUEEZE")
def squeeze(op: Op) -> Value:
    x, listed = op[0], op.options.squeezeDims
    axes = {axis_of(int(axis), x.rank) for axis in (() if listed is None else listed)}
    return op.b.reshape(x, [size for axis, size in enumerate(x.shape) if (axis not in axes if axes else size != 1)])


@lowers("EXPAND_DIMS")
def expand_dims(op: Op) -> Value:
    x = op[0]
    axis = axis_of(op.scalar(1), x.rank + 1)
    return op.b.reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))


@lowers("BROADCAST_TO")
def broadcast_to(op: Op) -> Value:
    return op.b.broadcast(op[0], op.ints(1))


@lowers("FILL")
def fill(op: Op) -> Value:
    return op.b.broadcast(op.b.reshape(op[1], ()), op.ints(0))


@lowers("ZEROS_LIKE")
def zeros_like(op: Op) -> Value:
    return arrays.zeros(op.b, op[0].shape, op[0].dtype)


@lowers("RANGE")
def range_(op: Op) -> Value:
    b, dtype = op.b, op[0].dtype
    start, limit, step = (op.array(n).reshape(()) for n in range(3))
    require(step != 0 and (start == limit or (limit > start) == (step > 0)), "its step does not lead to its limit")
    length = math.ceil((limit - start) / step) if dtype.kind == "f" else -((int(start) - int(limit)) // int(step))
    return e.add(b, e.multiply(b, e.cast(b, arrays.iota(b, length), dtype), step.astype(dtype)), start)


@lowers("WHERE", note=CONSTANT_ONLY)
def where(op: Op) -> Value:
    require(op.array(0).size * op[0].rank * 8 <= op.b.folder.budget, "its input is too large")
    return op.b.constant(np.argwhere(op.array(0)), op.out_dtype)


@lowers("UNIQUE", note=CONSTANT_ONLY)
def unique(op: Op) -> list[Value]:
    values, first, places = np.unique(op.array(0), return_index=True, return_inverse=True)
    order = np.argsort(first)
    return [op.b.constant(values[order]), op.b.constant(np.argsort(order)[places], op.outputs[1].type.lower())]
