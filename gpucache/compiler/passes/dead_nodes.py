"""Drops the nodes that no move depends on."""

from gpucache.compiler.ir import Block
from gpucache.compiler.ir.uses import reads


def drop_dead_nodes(block: Block) -> None:
    live = {source for _, source in block.moves}
    kept = []
    for node in reversed(block.nodes):
        if not live.isdisjoint(node.outputs):
            live.update(reads(node))
            kept.append(node)
    block.nodes = kept[::-1]
