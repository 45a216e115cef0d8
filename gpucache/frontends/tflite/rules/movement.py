"""Ops that rearrange, join, split and pad."""

from collections.abc import Sequence
from itertools import accumulate

from gpucache.compiler.expressions import Array, Coordinates, Expr, branch, functions as fn, where
from gpucache.compiler.ir import Value
from gpucache.compiler.ir.spans import Span
from gpucache.compiler.nn import arrays, axis_of, counts, elementwise as e, require
from gpucache.compiler.nn.quantization import quantize
from gpucache.compiler.sizes import Size, larger, product, smaller
from gpucache.frontends.tflite.lowering import Op, lowers
from gpucache.frontends.tflite.rules.common.axes import any_axes
from gpucache.frontends.tflite.rules.common.options import activate


@lowers("TRANSPOSE")
@any_axes(1)
def transpose(op: Op) -> Value:
    return op.b.transpose(op[0], [axis_of(axis, op[0].rank) for axis in op.ints(1)])


@lowers("REVERSE_V2")
@any_axes(1)
def reverse(op: Op) -> Value:
    x = op[0]
    axes = {axis_of(axis, x.rank) for axis in op.ints(1)}
    return op.b.slice(x, [slice(None, None, -1 if axis in axes else 1) for axis in range(x.rank)])


@lowers("TILE")
def tile(op: Op) -> Value:
    b, pairs = op.b, list(zip(op.sizes(1), op[0].shape, strict=True))
    spread = b.reshape(op[0], [n for _, size in pairs for n in (1, size)])
    return b.reshape(b.broadcast(spread, [n for pair in pairs for n in pair]), [times * size for times, size in pairs])


@lowers("CONCATENATION")
def concatenation(op: Op) -> Value:
    parts, target = op.inputs, op.out_quant
    for n in range(len(parts)):
        source = op.quant(n)
        if source and target and (source.scale, source.zero) != (target.scale, target.zero):
            parts[n] = quantize(op.b, op.real(n), target, op.out_dtype)
    joined = op.b.concat(parts, axis_of(op.options.axis, parts[0].rank)) if parts[0].rank else _stack(op, parts, 0)
    return activate(op.b, joined, op.options.fusedActivationFunction)


@lowers("PACK")
def pack(op: Op) -> Value:
    return _stack(op, op.inputs, axis_of(op.options.axis, op[0].rank + 1))


def _stack(op: Op, parts: list[Value], axis: int) -> Value:
    return op.b.concat([op.b.reshape(x, (*x.shape[:axis], 1, *x.shape[axis:])) for x in parts], axis)


@lowers("UNPACK")
def unpack(op: Op) -> list[Value]:
    x, axis = op[0], axis_of(op.options.axis, op[0].rank)
    op.b.check.equal(x.shape[axis], len(op.outputs), f"it has {len(op.outputs)} outputs")
    shape = x.shape[:axis] + x.shape[axis + 1 :]
    return [op.b.reshape(part, shape) for part in _split(op, x, axis, [1] * len(op.outputs))]


@lowers("SPLIT")
@any_axes(0, of=1)
def split(op: Op) -> list[Value]:
    x, axis, count = op[1], axis_of(op.scalar(0), op[1].rank), len(op.outputs)
    return _split(op, x, axis, [x.shape[axis] // count] * count)


@lowers("SPLIT_V")
@any_axes(2)
def split_v(op: Op) -> list[Value]:
    b, x, axis, entries = op.b, op[0], axis_of(op.scalar(2), op[0].rank), op.known(1)
    length, given = x.shape[axis], op[1]
    if None in entries and -1 not in entries:  # A size from data may be -1 too.
        total = b.reduce("sum", given, range(given.rank))
        given = e.apply(b, lambda size, total: where(size == -1, length - total - 1, size), size=given, total=total)
    sizes = [counts.count(b, given, n, length) if entry is None else entry for n, entry in enumerate(entries)]
    if -1 in sizes:
        sizes[sizes.index(-1)] = length - sum(sizes) - 1
    return _split(op, x, axis, sizes)


def _split(op: Op, x: Value, axis: int, sizes: Sequence[Size]) -> list[Value]:
    op.b.check.equal(sum(sizes), x.shape[axis], f"its parts do not add up to {x.shape[axis]}")
    return [arrays.part(op.b, x, axis, end - size, size) for size, end in zip(sizes, accumulate(sizes), strict=True)]


def _pairs(op: Op, n: int) -> list[tuple[Size, Size]]:
    widths = op.sizes(n)
    return list(zip(widths[::2], widths[1::2], strict=True))


def _zero(op: Op) -> Value:
    return op.b.constant(op.out_quant.zero if op.out_quant else 0, op[0].dtype)


@lowers("PAD", "PADV2")
def pad(op: Op) -> Value:
    fill = op[2] if op.has(2) else _zero(op)
    require(fill.dtype == op[0].dtype, "its inputs differ in type")
    return op.b.pad(op[0], _pairs(op, 1), fill)


@lowers("MIRROR_PAD")
def mirror_pad(op: Op) -> Value:
    x, widths, edge = op[0], _pairs(op, 1), int(op.options.mode == 1)  # Symmetric padding repeats the edge.
    for size, pair in zip(x.shape, widths, strict=True):
        op.b.check.at_most(0, smaller(*pair), "it pads by a negative width")
        op.b.check.at_most(larger(*pair), larger(size - 1 + edge, 0), "it pads by too much")
    if all(pair == (0, 0) for pair in widths):
        return x

    def mirrored(place: Expr, size: Size, pair: tuple[Size, Size]) -> Expr:
        if pair == (0, 0):
            return place
        place = fn.maximum(place - pair[0], pair[0] - edge - place)
        return fn.minimum(place, 2 * size - 2 + edge - place)

    shape = [size + sum(pair) for size, pair in zip(x.shape, widths, strict=True)]
    return op.b.compute(lambda at, x: x[*map(mirrored, at, x.shape, widths)], x.dtype, shape, x=x)


@lowers("SPACE_TO_DEPTH")
def space_to_depth(op: Op) -> Value:
    b, block, (batch, height, width, channels) = op.b, op.options.blockSize, op[0].shape
    tiles = b.reshape(op[0], (batch, height // block, block, width // block, block, channels))
    tiles = b.transpose(tiles, (0, 1, 3, 2, 4, 5))
    return b.reshape(tiles, (*tiles.shape[:3], block * block * channels))


@lowers("DEPTH_TO_SPACE")
def depth_to_space(op: Op) -> Value:
    b, block, (batch, height, width, channels) = op.b, op.options.blockSize, op[0].shape
    tiles = b.reshape(op[0], (batch, height, width, block, block, channels // block**2))
    tiles = b.transpose(tiles, (0, 1, 3, 2, 4, 5))
    return b.reshape(tiles, (batch, height * block, width * block, tiles.shape[5]))


@lowers("SPACE_TO_BATCH_ND")
def space_to_batch(op: Op) -> Value:
    b, blocks = op.b, op.sizes(1)
    count = len(blocks)
    x = b.pad(op[0], [(0, 0), *_pairs(op, 2), *[(0, 0)] * (op[0].rank - count - 1)], _zero(op))
    split = [n for size, block in zip(x.shape[1 : count + 1], blocks, strict=True) for n in (size // block, block)]
    tiles = b.reshape(x, (x.shape[0], *split, *x.shape[count + 1 :]))
    order = (*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), *range(2 * count + 1, tiles.rank))
    tiles = b.transpose(tiles, order)
    return b.reshape(tiles, (product(blocks) * x.shape[0], *tiles.shape[count + 1 :]))


@lowers("BATCH_TO_SPACE_ND")
def batch_to_space(op: Op) -> Value:
    b, x, blocks, crops = op.b, op[0], op.sizes(1), _pairs(op, 2)
    count, batch = len(blocks), x.shape[0] // product(blocks)
    tiles = b.reshape(x, (*blocks, batch, *x.shape[1:]))
    order = (count, *(a for n in range(count) for a in (count + 1 + n, n)), *range(2 * count + 1, tiles.rank))
    sizes = [size * block for size, block in zip(x.shape[1 : count + 1], blocks, strict=True)]
    whole = b.reshape(b.transpose(tiles, order), (batch, *sizes, *x.shape[count + 1 :]))
    axes = zip(crops, sizes, strict=True)
    spans = [arrays.span_within(b, size, start, size - start - end) for (start, end), size in axes]
    return b.cut(whole, [Span(0, batch), *spans])


@lowers("MATRIX_DIAG", "MATRIX_SET_DIAG")
def matrix_diag(op: Op) -> Value:
    b = op.b
    if op.name == "MATRIX_SET_DIAG":
        x, diagonal = op[0], op[1]
    else:
        diagonal = op[0]
        x = arrays.zeros(b, (*diagonal.shape, diagonal.shape[-1]), diagonal.dtype)
    rows, columns = x.shape[-2:]
    require(diagonal.dtype == x.dtype, "its diagonal does not fit")
    diagonal = b.conform(diagonal, (*x.shape[:-2], smaller(rows, columns)), "its diagonal does not fit")

    def chosen(at: Coordinates, x: Array, diagonal: Array) -> Expr:
        return branch(at[-2] == at[-1], lambda: diagonal[at[:-1]], lambda: x[at])

    return b.compute(chosen, x.dtype, x.shape, x=x, diagonal=diagonal)
