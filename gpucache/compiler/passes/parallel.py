"""A GPU has no use for a work item that takes many elements in order.

Its scans, scatters and sorts become parallel, and the host suppresses its boxes.
"""

from gpucache.compiler.ir import Block, Builder, Node
from gpucache.compiler.ir.primitives import InOrder, Scan, Sort, Suppress
from gpucache.compiler.nn.scan import parallel_scan
from gpucache.compiler.nn.scatter import parallel_scatter
from gpucache.compiler.nn.sorting import parallel_sort
from gpucache.compiler.nn.suppression import suppress_on_host
from gpucache.compiler.target import Target


def parallelise(block: Block, target: Target) -> None:
    if target.gpu:
        block.nodes = [step for node in block.nodes for step in _steps(node)]


def _steps(node: Node) -> list[Node]:
    if not isinstance(node.op, InOrder):
        return [node]
    b, out = Builder(), node.output
    b.origin = node.origin
    if isinstance(node.op, Scan):
        result = parallel_scan(b, node.inputs[0], node.op.exclusive)
    elif isinstance(node.op, Sort):
        order = parallel_sort(b, node.inputs[0], node.op.count, node.op.descending)
        result = b.view(order, out.shape, (out.shape[2], 0, 1))
    elif isinstance(node.op, Suppress):
        result = suppress_on_host(b, node.inputs, node.op.limit)
    else:
        result = parallel_scatter(b, node.op, *node.inputs, count=out.shape[0])
    b.redefine(out, result)
    return b.block.nodes
