"""Finds attention by its structure: a product, any elementwise steps, a softmax along the rows, and a second product.

Composites come here as their decompositions, so they need no case of their own.
"""

from functools import partial

import numpy as np

from gpucache.compiler.ir import Block, Builder, Node, Value
from gpucache.compiler.ir.primitives import Attention, MatMul, View
from gpucache.compiler.ir.strides import Runs, dense_strides, runs, split_runs
from gpucache.compiler.ir.uses import root, users
from gpucache.compiler.passes.chains import Readers, chain_to, compose, only_lead_to
from gpucache.compiler.passes.softmax import softmax_of
from gpucache.compiler.sizes import Shape, Size, high, is_multiple, low, product

MAX_DEPTH = 256
"""Of a key and of a value. A kernel holds whole rows of both."""
FEW_QUERIES = 32
"""A kernel shares out the queries. Where a few meet more keys, the three steps are quicker and their scores are few."""


def find_attention(block: Block) -> None:
    readers, builder, own = users(block), Builder(), set(block.nodes)
    for node in block.nodes:
        builder.origin = node.origin
        if node in own and not (isinstance(node.op, MatMul) and _rewrite(node, builder, readers, own)):
            builder.block.nodes.append(node)
    block.nodes = builder.block.nodes


def _rewrite(mixing: Node, b: Builder, readers: Readers, own: set[Node]) -> bool:
    """Add an Attention in place of the second product, if that is one. A view that it takes over leaves `own`."""
    weights, values = mixing.inputs
    batch, m, n = weights.shape
    softmax = softmax_of(weights, n) if values.dtype == np.float32 else None
    steps = chain_to(softmax.scores, partial(_is_product, weights.shape)) if softmax else []
    if not (softmax and steps and _suits(m, n, steps[0].inputs[0].shape[2], values.shape[2])):
        return False
    inner, (score, operands) = {*steps, *softmax.nodes}, compose(steps)
    if not (inner <= own and only_lead_to(mixing, inner, readers)) or root(values).node in inner:
        return False
    queries, keys = steps[0].inputs
    inputs = [queries, _transposed(b, keys), values, b.constant(softmax.beta, np.float32)]
    inputs += [_compact(b, x, weights.shape) for x in operands]
    last, heads = _joining_heads(mixing, readers, own)
    out = b.placeholder(np.float32, (batch // heads, m, heads, values.shape[2]))
    b.add(Attention(score), inputs, [out]).replaces = [*steps, *softmax.nodes]
    b.redefine(last.output, out)
    own.discard(last)
    return True


def _is_product(shape: Shape, node: Node) -> bool:
    of_floats = all(x.dtype == np.float32 for x in node.inputs)
    return isinstance(node.op, MatMul) and node.output.shape == shape and of_floats


def _suits(m: Size, n: Size, *depths: Size) -> bool:
    has_keys = low(n) > 0 or m == n
    small = all(isinstance(depth, int) and depth <= MAX_DEPTH for depth in depths)
    return has_keys and small and high(m) >= min(high(n), FEW_QUERIES)


def _transposed(b: Builder, keys: Value) -> Value:
    """[batch, depth, n] as [batch, n, depth]. As one view of their source, its rows can be read in vectors."""
    source, offset, (batch, depth, n) = _as_view(keys, keys.shape)
    return _view(b, source, offset, [batch, n, depth])


def _compact(b: Builder, x: Value, shape: Shape) -> Value:
    """An operand of the scores, with size 1 on the axes along which it repeats."""
    source, offset, axes = _as_view(x, shape if x.size != 1 else ())
    if source.data is not None and (source.data == source.data.flat[0]).all():
        return b.constant(source.data.flat[0])
    return _view(b, source, offset, [[] if all(stride == 0 for _, stride in axis) else axis for axis in axes])


def _as_view(x: Value, shape: Shape) -> tuple[Value, Size, list[Runs]]:
    """x in that shape: what it is a view of, the offset, and the runs of each axis."""
    x = root(x)
    if x.node and isinstance(view := x.node.op, View) and (axes := split_runs(x.shape, view.strides, shape)):
        return root(x.node.inputs[0]), view.offset, axes
    return x, 0, [runs([size], [stride]) for size, stride in zip(shape, dense_strides(shape), strict=True)]


def _view(b: Builder, source: Value, offset: Size, axes: list[Runs]) -> Value:
    sizes, strides = ([run[part] for axis in axes for run in axis] for part in (0, 1))
    return b.reshape(b.view(source, sizes, strides, offset), [product(size for size, _ in axis) for axis in axes])


def _joining_heads(mixing: Node, readers: Readers, own: set[Node]) -> tuple[Node, Size]:
    """If only a view that puts heads side by side reads the result: that, and the heads. Or else the product and 1."""
    batch, m, channels = mixing.output.shape
    match readers[mixing.output]:
        case [Node(op=View(strides, 0)) as view] if view in own and view.output.size == mixing.output.size:
            found = runs(view.output.shape, strides)
            for heads in (size for size, stride in found if stride == m * channels and is_multiple(batch, size)):
                wanted = (batch // heads, m, heads, channels), (heads * m * channels, channels, m * channels, 1)
                if found == runs(*wanted):
                    return view, heads
    return mixing, 1
