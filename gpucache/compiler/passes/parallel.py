"""A GPU has no use for a work item that takes many elements in order. Its scans and scatters become parallel steps."""

from gpucache.compiler.ir import Block, Builder, Node
from gpucache.compiler.ir.primitives import Scan, Scatter, View
from gpucache.compiler.ir.strides import dense_strides
from gpucache.compiler.nn.scan import parallel_scan
from gpucache.compiler.nn.scatter import parallel_scatter
from gpucache.compiler.target import Target


def parallelise(block: Block, target: Target) -> None:
    if target.gpu:
        block.nodes = [step for node in block.nodes for step in _steps(node)]


def _steps(node: Node) -> list[Node]:
    if not isinstance(node.op, Scan | Scatter):
        return [node]
    b, out = Builder(), node.output
    b.origin = node.origin
    if isinstance(node.op, Scan):
        result = parallel_scan(b, node.inputs[0], node.op.exclusive)
    else:
        result = parallel_scatter(b, node.op, *node.inputs, count=out.shape[0])
    b.add(View(dense_strides(out.shape)), [result], [out])
    return b.block.nodes
