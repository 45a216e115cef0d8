"""Who reads what. Kernels address values by flat index, so a reshape is the same value as its input."""

from collections import defaultdict
from collections.abc import Iterator

from gpucache.compiler.expressions import analysis
from gpucache.compiler.ir.graph import Block, Node, Value
from gpucache.compiler.ir.primitives import (
    FEW_ROWS,
    Attention,
    Compute,
    Conv,
    Depthwise,
    Elementwise,
    MatVec,
    Reduce,
    Sort,
    Suppress,
    View,
)
from gpucache.compiler.ir.strides import runs
from gpucache.compiler.sizes import Size, high, is_multiple


def is_reshape(node: Node) -> bool:
    if not isinstance(node.op, View) or node.op.offset != 0 or node.output.size != node.inputs[0].size:
        return False
    return runs(node.output.shape, node.op.strides) in ([], [(node.output.size, 1)])


def root(value: Value) -> Value:
    """The value that this one is a reshape of, or itself."""
    while value.node and is_reshape(value.node):
        value = value.node.inputs[0]
    return value


def reads(node: Node) -> Iterator[Value]:
    """The node's inputs, and all that the blocks inside it read."""
    yield from node.inputs
    for block in node.blocks:
        for inner in block.nodes:
            yield from reads(inner)
        yield from (source for _, source in block.moves)


def sizes_in(node: Node) -> Iterator[Size]:
    """Those that computing the node takes."""
    for value in node.inputs + node.outputs:
        yield from value.shape
    match node.op:
        case View(strides, offset):
            yield from (*strides, offset)
        case Conv(window=window) | Depthwise(window=window):
            yield from window.before
        case Sort(count) | Suppress(count):
            yield count
        case Elementwise(body) | Compute(body) | Attention(Elementwise(body)):
            yield from analysis.sizes(body)


def users(block: Block) -> dict[Value, list[Node | None]]:
    """The readers of each root, looking through reshapes. None stands for one of the block's moves."""
    found: dict[Value, list[Node | None]] = defaultdict(list)
    for node in block.nodes:
        if not is_reshape(node):
            for value in reads(node):
                found[root(value)].append(node)
    for _, source in block.moves:
        found[root(source)].append(None)
    return found


def rows_of(product: Node) -> Size:
    return product.output.size // product.output.shape[-1]


def streams_weights(node: Node) -> bool:
    """Whether it is a product of a few rows and quantized weights, as in a step of a language model."""
    if isinstance(node.op, Conv):
        return node.op.as_stored and high(rows_of(node)) <= FEW_ROWS
    return isinstance(node.op, MatVec)


def only_streams_weights(block: Block) -> bool:
    """Whether all its products with weights do, and it has any."""
    weighted = [node for node in block.nodes if isinstance(node.op, Conv | MatVec | Depthwise)]
    return bool(weighted) and all(map(streams_weights, weighted))


def repeated_row(node: Node) -> Size:
    """If the node repeats each element of its input along a row: the row's length. Otherwise 0."""
    if not isinstance(node.op, View) or node.op.offset != 0 or not is_multiple(node.output.size, node.inputs[0].size):
        return 0
    rows = node.inputs[0].size
    length = node.output.size // rows
    return length if runs(node.output.shape, node.op.strides) == runs((rows, length), (1, 0)) else 0


def reduced_row(node: Node) -> Size:
    """If the node reduces contiguous rows: their length. Otherwise 0."""
    return node.inputs[0].shape[1] if isinstance(node.op, Reduce) and node.output.shape[2] == 1 else 0
