"""Seeded graphs with odd sizes, shared operands and several outputs. A tensor's `shapes` has a row for each run."""

import numpy as np

from gpucache import Dim
from support.varying import Varying

MAX_SIZE = 4000
KINDS = (
    *("unary", "binary", "binary", "reshape", "reduce", "transpose", "slice", "pad", "concat", "gather"),
    *("dense", "product", "softmax", "conv"),
)
SIZES = {Dim("rows", 19): (19, 1, 7, 16), Dim("columns", 9): (9, 1, 3, 4)}
"""At the bounds, at 1, odd, and round."""


def changed(shapes, axis, sizes):
    return np.column_stack([*shapes.T[:axis], np.broadcast_to(sizes, len(shapes)), *shapes.T[axis + 1 :]])


def grow(ops, pool):
    """Add one op over tensors of the pool. Returns its output and shapes, or None if the draw does not apply."""
    rng = ops.rng
    x, shapes = pool[max(rng.integers(len(pool), size=2))]
    shape, fixed, size = shapes[0].tolist(), (shapes == shapes[0]).all(0), shapes.prod(1).max()
    rank, axis = len(shape), int(rng.integers(max(len(shape), 1)))
    match rng.choice(KINDS):
        case "unary":
            return ops.op(str(rng.choice(["TANH", "LOGISTIC", "ABS", "NEG", "RELU6", "SIN", "HARD_SWISH"])), x), shapes
        case "binary":
            fitting = [(y, other) for y, other in pool if broadcasts(shapes, other)]
            thin = [shape[n] if fixed[n] and rng.random() < 0.5 else 1 for n in range(axis, rank)]
            constant = ops.random(*thin), np.tile(np.array(thin, int), (len(shapes), 1))
            y, other = fitting[rng.integers(len(fitting))] if rng.random() < 0.7 else constant
            joint = np.array([np.broadcast_shapes(tuple(a), tuple(b)) for a, b in zip(shapes, other, strict=True)], int)
            if joint.prod(1).max() <= MAX_SIZE:
                return ops.op(str(rng.choice(["ADD", "SUB", "MUL", "SQUARED_DIFFERENCE"])), x, y), joint
        case "reshape":
            order = rng.permutation(rank).tolist()
            sizes = [(shape[n] if fixed[n] else ops.size(x, n), shapes[:, n]) for n in order]
            sizes = [*sizes, (1, np.ones(len(shapes), int))][: min(rank + 1, 6)]
            if rng.random() < 0.5 and rank:
                merged = -1 if rng.random() < 0.5 else ops.op("MUL", sizes[0][0], sizes[1][0])
                sizes[:2] = [(merged, sizes[0][1] * sizes[1][1])]
            return ops.op("RESHAPE", x, ops.pack(*(given for given, _ in sizes))), np.column_stack(
                [n for _, n in sizes]
            )
        case "reduce" if rank:
            axes, keep = sorted({axis, int(rng.integers(rank))}), bool(rng.random() < 0.7)
            out = ops.op(str(rng.choice(["MEAN", "SUM", "REDUCE_MAX"])), x, axes, keepDims=keep)
            return out, np.where(np.isin(range(rank), axes), 1, shapes) if keep else np.delete(shapes, axes, 1)
        case "transpose" if rank > 1:
            order = rng.permutation(rank).tolist()
            return ops.op("TRANSPOSE", x, order), shapes[:, order]
        case "slice" if 0 < rank < 6:
            steps = rng.choice([1, 1, 2, -1], rank)
            starts = [int(rng.integers(n)) for n in shapes.min(0)]
            starts = [-1 - start if step < 0 else start for start, step in zip(starts, steps, strict=True)]
            out = ops.op("STRIDED_SLICE", x, starts, starts, steps.tolist(), endMask=2**rank - 1)
            return out, -((np.where(steps < 0, -1 - np.array(starts), starts) - shapes) // abs(steps))
        case "pad" if 0 < rank < 6 and size < MAX_SIZE // 4:
            widths = [rng.integers(3, size=2).tolist() if n == axis else [0, 0] for n in range(rank)]
            return ops.op("PAD", x, widths), shapes + np.sum(widths, 1)
        case "concat" if rank and size < MAX_SIZE // 3:
            parts = [*[y for y, other in pool if np.array_equal(other, shapes)][-2:], x]
            return ops.op("CONCATENATION", *parts, axis=axis), changed(shapes, axis, shapes[:, axis] * len(parts))
        case "gather" if rank:
            indices = ops.each(*(ops.random(3, dtype=np.int32, low=0, high=n - 1) for n in shapes[:, axis]))
            return ops.op("GATHER", x, indices, axis=axis), changed(shapes, axis, 3)
        case "dense" if rank > 1 and fixed[-1]:
            units = int(rng.integers(1, 18))
            weights = ops.random(units, shape[-1]) / np.float32(shape[-1])
            return ops.op("FULLY_CONNECTED", x, weights, ops.random(units), keepNumDims=True), changed(
                shapes, rank - 1, units
            )
        case "product" if 1 < rank < 6:
            rows = rng.random() < 0.5
            square = changed(shapes, rank - 1 if rows else rank - 2, shapes[:, -2 if rows else -1])
            if square.prod(1).max() <= MAX_SIZE:
                bounded = ops.op("LOGISTIC", x)
                return ops.op("TANH", ops.op("BATCH_MATMUL", bounded, bounded, adjX=not rows, adjY=rows)), square
        case "softmax" if rank:
            return ops.op("SOFTMAX", x, beta=1.0), shapes
        case "conv" if rank == 4 and fixed[3]:
            stride, depthwise = int(rng.integers(1, 3)), rng.random() < 0.5
            channels, name = (shape[3], "DEPTHWISE_CONV_2D") if depthwise else (5, "CONV_2D")
            weights = ops.random(1 if depthwise else channels, 3, 2, shape[3]) / 4
            out = ops.op(name, x, weights, ops.random(channels), strideH=stride, strideW=1)
            return out, changed(changed(shapes, 1, -(-shapes[:, 1] // stride)), 3, channels)
    return None


def broadcasts(first, second):
    """In the same way in every run."""
    pairs = zip(first.T[::-1], second.T[::-1], strict=False)
    return all((a == 1).all() or (b == 1).all() or (a == b).all() for a, b in pairs)


def random_graph(seed, ranks=range(7), length=10, ranges=False):
    """One strand for each rank. With `ranges`, one or two axes of each strand's inputs vary."""
    ops = Varying(SIZES, seed=seed) if ranges else Varying(runs=1, seed=seed)
    for rank in ranks:
        axes = ops.rng.choice([1, 2, 3, 5, 7, 8, 17][: (8 if ranges else 10) - rank], rank).tolist()
        for dim in SIZES if ranges and rank else ():
            axes[ops.rng.integers(rank)] = dim
        shapes = np.array([[SIZES[a][run] if a in SIZES else a for a in axes] for run in range(len(ops.runs))], int)
        pool = [(ops.input(*axes), shapes) for _ in range(2)]
        while len(pool) < length:
            pool += filter(None, [grow(ops, pool)])
        for tensor, _ in [pool[-1], pool[-2], pool[ops.rng.integers(length)]]:
            ops.output(tensor)
    return ops
