"""Drops the nodes that no move depends on. Those that give or check sizes stay."""

from gpucache.compiler.ir import Block, Node
from gpucache.compiler.ir.primitives import Count, Require
from gpucache.compiler.ir.uses import reads


def drop_dead_nodes(block: Block) -> None:
    live = {source for _, source in block.moves}
    kept = []
    for node in reversed(block.nodes):
        if not live.isdisjoint(node.outputs) or _settles_sizes(node):
            live.update(reads(node))
            kept.append(node)
    block.nodes = kept[::-1]


def _settles_sizes(node: Node) -> bool:
    inner = (inner for block in node.blocks for inner in block.nodes)
    return isinstance(node.op, Count | Require) or any(map(_settles_sizes, inner))
