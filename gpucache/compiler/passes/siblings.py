"""Makes one product of those that read the same input, such as the three that give queries, keys and values."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucache.compiler.ir import Block, Builder, Node, Value
from gpucache.compiler.ir.primitives import Attention, Conv, Elementwise, View, Weights
from gpucache.compiler.ir.uses import root, users
from gpucache.compiler.passes.chains import Readers
from gpucache.compiler.passes.scales import per_channel

ALIGNMENT = 8
"""Each part's outputs are a multiple of this, so that vectors of them stay aligned."""


class _Layer(NamedTuple):
    """A product, and the nodes that give its result times `scale` plus `bias`."""

    op: Conv
    nodes: list[Node]
    scale: NDArray[Any]
    bias: NDArray[Any]


def join_siblings(block: Block) -> None:
    """Only where attention reads the results. Other code after one of them would no longer link into its write.

    Joining weights that another product reads would make a second copy.
    """
    readers, own = users(block), set(block.nodes)
    families: dict[Hashable, list[_Layer]] = defaultdict(list)
    for node in block.nodes:
        if isinstance(node.op, Conv) and node.output.dtype == np.float32 and not node.op.shared:
            layer, source = _layer(node, node.op, readers, own), node.inputs[0]
            if layer.bias.size % ALIGNMENT == 0 and _feeds_attention(layer.nodes[-1].output, readers):
                families[root(source), source.shape, node.output.shape[:-1], _kind(node.op)].append(layer)
    joined = {layers[0].nodes[0]: layers for layers in families.values() if len(layers) > 1}
    replaced = {node for layers in joined.values() for layer in layers for node in layer.nodes}
    builder = Builder()
    for node in block.nodes:
        if node in joined:
            _join(builder, joined[node])
        elif node not in replaced:
            builder.block.nodes.append(node)
    block.nodes = builder.block.nodes


def _kind(op: Conv) -> Hashable:
    tables = tuple(None if table is None else (table.dtype, table.shape[1:]) for table in _tables(op.weights))
    return op.window, op.weights.nibbles, op.as_stored, tables


def _tables(weights: Weights) -> list[NDArray[Any] | None]:
    return [weights.values, weights.scales, weights.zero_points]


def _layer(node: Node, op: Conv, readers: Readers, own: set[Node]) -> _Layer:
    channels, nodes = len(op.weights.values), [node]
    scale, bias = np.ones(channels, np.float32), np.zeros(channels, np.float32)
    while True:
        match readers[nodes[-1].output]:
            case [Node(op=Elementwise(operator="+" | "*" as operator), inputs=[x, y]) as step] if step in own:
                constant = per_channel(y if root(x) is nodes[-1].output else x, channels)
                if constant is not None and (step.output.dtype, step.output.size) == (np.float32, node.output.size):
                    scale, bias = (scale * constant, bias * constant) if operator == "*" else (scale, bias + constant)
                    nodes.append(step)
                    continue
        return _Layer(op, nodes, scale, bias)


def _feeds_attention(value: Value, readers: Readers) -> bool:
    """Whether only attention reads it, directly or through views."""
    waiting = list(readers[value])
    while waiting:
        match waiting.pop():
            case Node(op=View()) as view:
                waiting += readers[view.output]
            case Node(op=Attention()):
                pass
            case _:
                return False
    return True


def _join(b: Builder, layers: list[_Layer]) -> None:
    first, op = layers[0].nodes[0], layers[0].op
    tables = zip(*(_tables(layer.op.weights) for layer in layers), strict=True)
    values, scales, zero_points = (None if parts[0] is None else np.concatenate(parts) for parts in tables)
    assert values is not None
    b.origin, whole = first.origin, b.placeholder(np.float32, (*first.output.shape[:-1], len(values)))
    joined = replace(op, weights=Weights(values, scales, zero_points, op.weights.nibbles))
    b.add(joined, first.inputs, [whole]).replaces = [node for layer in layers for node in layer.nodes]
    scale, bias = np.concatenate([x.scale for x in layers]), np.concatenate([x.bias for x in layers])
    if (scale != 1).any():
        whole = b.elementwise(lambda x, scale: x * scale, np.float32, {"x": whole, "scale": b.constant(scale)})
    if any(len(layer.nodes) > 1 for layer in layers):
        whole = b.elementwise(lambda x, bias: x + bias, np.float32, {"x": whole, "bias": b.constant(bias)})
    start = 0
    for layer in layers:
        b.origin, end = layer.nodes[0].origin, start + layer.bias.size
        b.redefine(layer.nodes[-1].output, b.slice(whole, [slice(None)] * 3 + [slice(start, end)]))
        start = end
