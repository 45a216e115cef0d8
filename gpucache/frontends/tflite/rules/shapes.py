"""Ops that make or change shapes, and leave the elements in their order."""

import numpy as np

from gpucache.compiler.expressions import where as select
from gpucache.compiler.ir import Value
from gpucache.compiler.nn import arrays, axis_of, counts, elementwise as e, require, selection
from gpucache.compiler.nn.arange import arange
from gpucache.compiler.sizes import Size, at_most, product
from gpucache.frontends.tflite.lowering import Op, lowers
from gpucache.frontends.tflite.rules.common.axes import any_axes

CONSTANT = "done while compiling, where the sizes are fixed"


@lowers("SHAPE", "RANK", note=CONSTANT)
def shape(op: Op) -> Value:
    if op.name == "RANK":
        return op.b.constant(op[0].rank, op.out_dtype)
    return counts.vector_of(op.b, op[0].shape, op.out_dtype)


@lowers("BROADCAST_ARGS", note=CONSTANT)
def broadcast_args(op: Op) -> Value:
    b, shapes = op.b, [op.known(0), op.known(1)]
    if not any(None in sizes for sizes in shapes):
        return counts.vector_of(b, b.check.broadcast(op.sizes(0), op.sizes(1)), op.out_dtype)
    rank = max(map(len, shapes))
    x, y = (b.pad(op[n], [(rank - op[n].size, 0)], b.constant(1, op[n].dtype)) for n in (0, 1))
    return e.apply(b, lambda x, y: select(x == 1, y, x), op.out_dtype, x=x, y=y)


@lowers("RESHAPE")
def reshape(op: Op) -> Value:
    sizes: list[Size]
    if op.has(1) and op[1].rank == 1 and op[1].dtype.kind == "i":
        sizes = _new_shape(op)
    else:
        sizes = [] if op.options.newShape is None else op.options.newShape[:64].tolist()
        sizes = [] if sizes == [0] else sizes  # How old converters wrote a scalar.
    if -1 in sizes:  # Axes of size 0 do not count towards the missing size.
        known = product(size for size in sizes if size not in (0, -1))
        whole = product(size for size in op[0].shape if size != 0) if 0 in sizes else op[0].size
        sizes[sizes.index(-1)] = whole // known
    return op.b.reshape(op[0], sizes)


def _new_shape(op: Op) -> list[Size]:
    """A size from data may be -1 too, which the device works out."""
    b, whole, entries = op.b, op[0].size, op.known(1)
    if None not in entries or -1 in entries:
        return op.sizes(1)
    others = b.reduce("prod", e.apply(b, lambda x: select(x > 0, x, 1), x=op[1]), [0])
    sizes = e.apply(b, lambda x, others: select(x == -1, whole // others, x), x=op[1], others=others)
    return [counts.count(b, sizes, n) if entry is None else entry for n, entry in enumerate(entries)]


@lowers("SQUEEZE")
def squeeze(op: Op) -> Value:
    x, listed = op[0], op.options.squeezeDims
    axes = {axis_of(int(axis), x.rank) for axis in (() if listed is None else listed)}
    if not axes:  # The rank then depends on the sizes, so one that may be 1 has to be known.
        axes = {axis for axis, size in enumerate(x.shape) if not at_most(2, size) and int(size) == 1}
    return op.b.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in axes])


@lowers("EXPAND_DIMS")
@any_axes(1, more=1)
def expand_dims(op: Op) -> Value:
    x = op[0]
    axis = axis_of(op.scalar(1), x.rank + 1)
    return op.b.reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))


@lowers("BROADCAST_TO")
def broadcast_to(op: Op) -> Value:
    return op.b.broadcast(op[0], op.sizes(1))


@lowers("FILL")
def fill(op: Op) -> Value:
    return op.b.broadcast(op.b.reshape(op[1], ()), op.sizes(0))


@lowers("ZEROS_LIKE")
def zeros_like(op: Op) -> Value:
    return arrays.zeros(op.b, op[0].shape, op[0].dtype)


@lowers("RANGE")
def range_(op: Op) -> Value:
    return arange(op.b, *(op.b.reshape(op[n], ()) for n in range(3)))


@lowers("WHERE")
def where(op: Op) -> Value:
    b, x = op.b, op[0]
    if x.data is not None and x.data.size * x.rank * 8 <= b.folder.budget:
        return b.constant(np.argwhere(x.data), op.out_dtype)
    return e.cast(b, selection.nonzero(b, x), op.out_dtype)


@lowers("UNIQUE")
def unique(op: Op) -> list[Value]:
    b, x, index_type = op.b, op[0], op.outputs[1].type.lower()
    if x.data is None:
        require(x.rank == 1, "its input must have one axis")
        distinct, indices = selection.unique(b, x)
        return [distinct, e.cast(b, indices, index_type)]
    values, first, places = np.unique(x.data, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return [b.constant(values[order]), b.constant(np.argsort(order)[places], index_type)]
