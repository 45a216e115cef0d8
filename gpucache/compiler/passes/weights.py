"""Looks at all the products that read the same weights, in whichever signature, so that one packing serves them."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from gpucache.compiler.ir import Graph, Node
from gpucache.compiler.ir.primitives import FEW_ROWS, Conv, Window
from gpucache.compiler.ir.uses import rows_of
from gpucache.compiler.sizes import high, low
from gpucache.compiler.target import Target

DEPTHS = range(128, (32 << 10) + 1, 32)
"""Of weights that can stay as they are stored. Kernels read 32 at a time, and hold one row of the source."""


def plan_weights(graph: Graph, target: Target) -> None:
    readers: dict[object, list[tuple[Node, Conv]]] = defaultdict(list)
    for node in (node for block in graph.blocks() for node in block.nodes):
        if isinstance(node.op, Conv):
            values = node.op.weights.values
            readers[values.ctypes.data, values.shape, values.strides].append((node, node.op))
    for products in readers.values():
        rows = [rows_of(node) for node, _ in products]
        gains = min(map(low, rows)) <= FEW_ROWS or target.multiplies_halves
        as_stored = gains and all(_may_stay(node, op) for node, op in products)
        most_rows = max(map(high, rows)) if len(set(rows)) > 1 else 0
        for node, op in products:
            node.op = replace(op, as_stored=as_stored, shared=len(products) > 1, most_rows=most_rows)


def _may_stay(node: Node, op: Conv) -> bool:
    """Whether it is a dense layer of floats, whose weights are signed bytes or nibbles with scales and nothing else."""
    values, scales, zero_points = op.weights.values, op.weights.scales, op.weights.zero_points
    if scales is None or zero_points is None or values.dtype != np.int8 or zero_points.any():
        return False
    dense = op.window == Window() and node.inputs[0].shape[:3] == node.output.shape[:3]
    return dense and values.shape[3] in DEPTHS and values.shape[3] // scales.shape[1] % DEPTHS.step == 0
