"""On a CPU, a costly function from bytes to bytes is looked up in a table. A GPU computes it for less than a launch."""

import numpy as np

from gpucache.compiler.expressions import Array, Coordinates, Expr, analysis, tree
from gpucache.compiler.ir import Block, Builder, Node, Value
from gpucache.compiler.ir.primitives import Elementwise
from gpucache.compiler.ir.tracing import trace_compute
from gpucache.compiler.ir.uses import root
from gpucache.compiler.target import Target

COSTLY = {"exp", "expm1", "tanh", "log", "pow", "sin", "cos"}


def tabulate(block: Block, target: Target) -> None:
    if target.gpu:
        return
    for node in block.nodes:
        if (chain := _chain_from_bytes(node)) and any(map(_is_costly, chain)):
            (source,) = (x for x in chain[0].inputs if x.data is None)
            if source.shape == node.output.shape:
                operands = {"src": source, "table": _table(source.dtype, chain)}
                node.op, node.inputs = trace_compute(_looked_up, node.output, operands), list(operands.values())


def _chain_from_bytes(last: Node) -> list[Node]:
    """The elementwise steps that give its bytes from other bytes and single numbers, in order, if any."""
    if not (isinstance(last.op, Elementwise) and _is_byte(last.output)):
        return []
    chain: list[Node] = []
    node: Node | None = last
    while node and isinstance(node.op, Elementwise) and analysis.is_plain(node.op.body):
        sources = [x for x in node.inputs if x.data is None or x.size != 1]
        if len(sources) != 1 or sources[0].data is not None or analysis.sizes(node.op.body):
            break
        chain.append(node)
        if _is_byte(sources[0]):
            return chain[::-1]
        node = root(sources[0]).node
    return []


def _is_byte(value: Value) -> bool:
    return value.dtype in (np.int8, np.uint8)


def _is_costly(node: Node) -> bool:
    assert isinstance(node.op, Elementwise)
    return any(isinstance(each, tree.Call) and each.name in COSTLY for each in analysis.nodes(node.op.body))


def _table(dtype: np.dtype[np.generic], chain: list[Node]) -> Value:
    """The chain's result for each byte."""
    b = Builder()
    table = b.constant(np.arange(256, dtype=np.uint8).view(dtype))
    for node in chain:
        inputs = [table if x.data is None else x for x in node.inputs]
        folded = b.folder.fold(node.op, inputs, Value(node.output.dtype, (256,)))
        assert folded, "plain arithmetic on so few constants is always folded"
        table = folded
    return table


def _looked_up(at: Coordinates, src: Array, table: Array) -> Expr:
    return table[src[at] & 255]
