"""Finds attention by its structure: a product, any elementwise steps, a softmax along the rows, and a second product.

Composites come here as their decompositions, so they need no case of their own.
"""

from functools import partial

import numpy as np

from gpucache.compiler.ir import Block, Builder, Node, Value
from gpucache.compiler.ir.primitives import Attention, MatMul, View
from gpucache.compiler.ir.strides import Runs, dense_strides, runs, split_runs
from gpucache.compiler.ir.uses import root, users
from gpucache.compiler.nn.attention import join_parts
from gpucache.compiler.passes.chains import Readers, chain_to, compose, only_lead_to
from gpucache.compiler.passes.masks import Mask, count_hidden, in_rows, mask_of
from gpucache.compiler.passes.softmax import softmax_of
from gpucache.compiler.sizes import Shape, Size, ceil_div, high, is_multiple, low, product
from gpucache.compiler.target import Target

MAX_DEPTH = 256
"""Of a key and of a value. A kernel holds whole rows of both."""
FEW_QUERIES, MANY_QUERIES = 8, 32
"""Kernels share out many queries, or the keys of a few. In between, three steps are quicker, and have few scores."""


def find_attention(block: Block, target: Target) -> None:
    finder = _Finder(block, target)
    for node in block.nodes:
        finder.b.origin = node.origin
        if node in finder.own and not (isinstance(node.op, MatMul) and finder.rewrite(node)):
            finder.b.block.nodes.append(node)
    block.nodes = finder.b.block.nodes


class _Finder:
    def __init__(self, block: Block, target: Target) -> None:
        self.b, self.own = Builder(), set(block.nodes)
        self._readers, self._target = users(block), target
        self._counted: dict[tuple[Mask, Size], Value] = {}
        """The layers of a model share their mask."""

    def rewrite(self, mixing: Node) -> bool:
        """Add an Attention in place of the second product, if that is one. A view that it takes over leaves `own`."""
        b, (weights, values) = self.b, mixing.inputs
        batch, m, n = weights.shape
        softmax = softmax_of(weights, n) if values.dtype == np.float32 else None
        steps = chain_to(softmax.scores, partial(_is_product, weights.shape)) if softmax else []
        if not (softmax and steps):
            return False
        (queries, keys), channels = steps[0].inputs, values.shape[2]
        whole, in_parts = _suits(m, n, queries.shape[2], channels), _may_split(m, n, queries.shape[2], channels)
        inner, (score, operands) = {*steps, *softmax.nodes}, compose(steps)
        enclosed = inner <= self.own and only_lead_to(mixing, inner, self._readers) and root(values).node not in inner
        if not (enclosed and (whole or in_parts)):
            return False
        hidden = self._hidden(mask_of(score, operands), weights.shape)
        inputs = [queries, _transposed(b, keys), values, b.constant(softmax.beta, np.float32)]
        inputs += [*(_compact(b, x, weights.shape) for x in operands), *filter(None, [hidden])]
        if whole:
            op, (last, heads) = Attention(score, bool(hidden)), _joining_heads(mixing, self._readers, self.own)
            out = b.placeholder(np.float32, (batch // heads, m, heads, channels))
        else:
            op, last = Attention(score, bool(hidden), _span(int(n), int(channels), self._target)), mixing
            out = b.placeholder(np.float32, (batch, m, ceil_div(n, op.span), channels + 2 * op.TAIL))
        b.add(op, inputs, [out]).replaces = [*steps, *softmax.nodes]
        b.redefine(last.output, out if whole else join_parts(b, op, int(n), out, softmax.beta, hidden))
        self.own.discard(last)
        return True

    def _hidden(self, mask: Mask | None, shape: Shape) -> Value | None:
        """The count, for a cache or a causal mask. One that only pads an encoder's tokens is not worth its launch."""
        _, m, n = shape
        if mask is None or mask.values.size == 1 or low(n) == 0:
            return None
        source, offset, axes = _as_view(mask.values, shape)
        steps = [source.size, *(stride for axis in axes[:2] for _, stride in axis)]
        whole_rows = (offset, axes[2]) == (0, [(n, 1)]) and all(is_multiple(step, n) for step in steps)
        if not whole_rows or (m == n and not _without_repeats(axes)[1]):
            return None
        key = mask._replace(values=source), n
        if key not in self._counted:
            self._counted[key] = count_hidden(self.b, *key)
        counts = self._counted[key]
        if counts.data is not None and not counts.data.any():
            return None
        return _view(self.b, counts, 0, _without_repeats(in_rows(axes, n)))


def _is_product(shape: Shape, node: Node) -> bool:
    of_floats = all(x.dtype == np.float32 for x in node.inputs)
    return isinstance(node.op, MatMul) and node.output.shape == shape and of_floats


def _suits(m: Size, n: Size, *depths: Size) -> bool:
    has_keys = low(n) > 0 or m == n
    small = all(isinstance(depth, int) and depth <= MAX_DEPTH for depth in depths)
    return has_keys and small and high(m) >= min(high(n), MANY_QUERIES)


def _may_split(m: Size, n: Size, *depths: Size) -> bool:
    in_vectors = all(
        isinstance(depth, int) and depth in range(Attention.TAIL, MAX_DEPTH + 1, Attention.TAIL) for depth in depths
    )
    return in_vectors and isinstance(n, int) and high(m) <= FEW_QUERIES and n >= MANY_QUERIES


def _span(keys: int, channels: int, target: Target) -> int:
    """On a GPU short parts are quickest, until there are so many that joining them takes long."""
    if not target.gpu:
        return 512
    return 64 if keys > 2048 and channels <= 128 else 32


def _transposed(b: Builder, keys: Value) -> Value:
    """[batch, depth, n] as [batch, n, depth]. As one view of their source, its rows can be read in vectors."""
    source, offset, (batch, depth, n) = _as_view(keys, keys.shape)
    return _view(b, source, offset, [batch, n, depth])


def _compact(b: Builder, x: Value, shape: Shape) -> Value:
    """An operand of the scores, with size 1 on the axes along which it repeats."""
    source, offset, axes = _as_view(x, shape if x.size != 1 else ())
    if source.data is not None and (source.data == source.data.flat[0]).all():
        return b.constant(source.data.flat[0])
    return _view(b, source, offset, _without_repeats(axes))


def _without_repeats(axes: list[Runs]) -> list[Runs]:
    return [[] if all(stride == 0 for _, stride in axis) else axis for axis in axes]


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
