"""Merges a view of a view into one, where strides can express it."""

from gpucache.compiler.ir import Block
from gpucache.compiler.ir.primitives import View
from gpucache.compiler.ir.strides import compose
from gpucache.compiler.ir.uses import is_reshape, root


def merge_views(block: Block) -> None:
    for node in block.nodes:
        if not isinstance(node.op, View):
            continue
        source = node.inputs[0] = root(node.inputs[0])
        if source.node and isinstance(source.node.op, View) and not is_reshape(node):
            merged = compose(node.output.shape, node.op, source.shape, source.node.op)
            if merged:
                node.op, node.inputs = merged, [source.node.inputs[0]]
