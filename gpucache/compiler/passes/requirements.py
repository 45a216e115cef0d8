"""Gathers the checks of sizes, so that they come before any work is wasted and part no launches."""

from gpucache.compiler.ir import Block, Node
from gpucache.compiler.ir.conditions import is_counted
from gpucache.compiler.ir.primitives import Count, Require
from gpucache.compiler.sizes import Size


def hoist_requirements(block: Block) -> None:
    """Each moves up to the start of the block or, if it depends on data, to the last node that may give a count."""
    first: dict[tuple[Size, bool], Node] = {}
    nodes: list[Node] = []
    seen: set[tuple[Size, bool]] = set()
    earliest = 0
    for node in block.nodes:
        if not isinstance(node.op, Require):
            nodes.append(node)
            if isinstance(node.op, Count) or node.blocks:
                earliest, seen = len(nodes), set()
        elif not is_counted(node.op.size):
            first.setdefault((node.op.size, node.op.exact), node)
        elif (node.op.size, node.op.exact) not in seen:
            seen.add((node.op.size, node.op.exact))
            nodes.insert(earliest, node)
            earliest += 1
    block.nodes = [*first.values(), *nodes]
