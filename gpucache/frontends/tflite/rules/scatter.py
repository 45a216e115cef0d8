"""Ops that write at run-time indices. Whatever would land outside the output is dropped."""

from typing import get_args

import numpy as np

from gpucache.compiler.expressions import functions as fn, where
from gpucache.compiler.ir import Value
from gpucache.compiler.ir.primitives import ReduceKind, Scatter, ScatterKind as Kind
from gpucache.compiler.nn import arrays, counts, elementwise as e, require
from gpucache.compiler.nn.gather import flat_indices, take
from gpucache.compiler.nn.scatter import scatter
from gpucache.compiler.sizes import Size, product
from gpucache.frontends.tflite.lowering import Op, lowers

DROPPED = "indices outside the output are dropped"
SEGMENT_KINDS: dict[str, Kind] = {f"UNSORTED_SEGMENT_{kind.upper()}": kind for kind in get_args(ReduceKind)}


def _scatter(op: Op, keys: Value, updates: Value, shape: list[Size], depth: int, combine: Kind, start: Value) -> Value:
    """`keys` are flat indices into the first `depth` axes of `shape`."""
    b = op.b
    b.check.shape(shape)
    rows = b.reshape(updates, (keys.size, product(shape[depth:])))
    return b.reshape(scatter(b, keys, rows, product(shape[:depth]), Scatter(combine), start), shape)


@lowers("SCATTER_ND", note=DROPPED)
def scatter_nd(op: Op) -> Value:
    indices, updates, shape = op.indices(0), op[1], op.sizes(2)
    depth = int(indices.shape[-1])
    require(depth <= len(shape), "its indices have more coordinates than its output has axes")
    keys = flat_indices(op.b, indices, tuple(shape[:depth]), clamping=False)
    combine: Kind = "max" if updates.dtype.kind == "b" else "sum"
    return _scatter(op, keys, updates, shape, depth, combine, op.b.constant(0, updates.dtype))


@lowers("SPARSE_TO_DENSE", note=DROPPED)
def sparse_to_dense(op: Op) -> Value:
    b, indices, shape = op.b, op.indices(0), op.sizes(1)
    count = indices.shape[0] if indices.rank else 1
    require(op[2].dtype == op[3].dtype, "its values and its default differ in type")
    keys = flat_indices(b, b.reshape(indices, (count, len(shape))), tuple(shape), clamping=False)
    return _scatter(op, keys, b.broadcast(op[2], [count]), shape, len(shape), "last", op[3])


@lowers("SEGMENT_SUM")
def segment_sum(op: Op) -> Value:
    b, x, ids = op.b, op[0], op.indices(1)
    count = counts.count(b, e.apply(b, lambda x: fn.maximum(x, -1) + 1, x=b.reduce("max", ids, range(ids.rank))))
    return _scatter(op, ids, x, [count, *x.shape[1:]], 1, "sum", b.constant(0, x.dtype))


@lowers(*SEGMENT_KINDS, note=DROPPED)
def unsorted_segment(op: Op) -> Value:
    x, ids, combine = op[0], op.indices(1), SEGMENT_KINDS[op.name]
    op.b.check.alike(x.shape[: ids.rank], ids.shape, "it needs an id for each row")
    limits = np.finfo(x.dtype) if x.dtype.kind == "f" else np.iinfo(x.dtype)
    start = op.b.constant({"sum": 0, "prod": 1, "max": limits.min, "min": limits.max}[combine], x.dtype)
    return _scatter(op, ids, x, [op.size(2), *x.shape[ids.rank :]], 1, combine, start)


@lowers("EMBEDDING_LOOKUP_SPARSE", note=DROPPED)
def embedding_lookup_sparse(op: Op) -> Value:
    """The weighted rows of each bag are added, and for combiners 1 and 2 divided by the weights' sum or norm."""
    b, ids, bags, table = op.b, op.indices(0), op.sizes(2)[:-1], op.real(4)
    places = b.conform(op.indices(1), (ids.size, len(bags) + 1), "it needs coordinates for each id")
    keys = flat_indices(b, arrays.cut(b, places, 1, 0, -1), tuple(bags), clamping=False)
    ones, zero = [1] * (table.rank - 1), b.constant(0, np.float32)
    weights = b.reshape(op.real(3), (ids.size, *ones))
    rows = e.multiply(b, take(b, table, b.reshape(ids, [ids.size])), weights)
    total = _scatter(op, keys, rows, [*bags, *table.shape[1:]], len(bags), "sum", zero)
    if not op.options.combiner:
        return total
    squared = op.options.combiner == 2
    terms = e.multiply(b, weights, weights) if squared else weights
    norm = _scatter(op, keys, terms, [*bags, *ones], len(bags), "sum", zero)
    return e.apply(b, lambda x, norm: where(norm == 0, x, x / (fn.sqrt(norm) if squared else norm)), x=total, norm=norm)
