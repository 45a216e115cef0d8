"""Moves per-channel factors to where they cost least."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucache.compiler.ir import Block, Builder, Node, Value
from gpucache.compiler.ir.primitives import Conv, Depthwise, Elementwise, View
from gpucache.compiler.ir.strides import runs
from gpucache.compiler.ir.uses import root, streams_weights, users


def hoist_scales(block: Block) -> None:
    """Weights with one scale a filter are summed as they are, and the sum is scaled.

    A kernel that only streams its weights fetches the scales with them, and need not wait for them at its end.
    """
    builder = Builder()
    for node in block.nodes:
        builder.block.nodes.append(node)
        if not isinstance(node.op, Conv) or streams_weights(node):
            continue
        if (scales := node.op.weights.scales) is not None and scales.shape[1] == 1:
            node.op = replace(node.op, weights=replace(node.op.weights, scales=None))
            scaled, node.outputs = node.output, [Value(node.output.dtype, node.output.shape, node=node)]
            builder.origin = node.origin
            operands = {"x": node.output, "scale": builder.constant(scales[:, 0], np.float32)}
            builder.redefine(scaled, builder.elementwise(lambda x, scale: x * scale, scaled.dtype, operands))
    block.nodes = builder.block.nodes


def fold_scales(block: Block) -> None:
    """Constant factors and terms after a float convolution become its weights and one bias."""
    readers, builder = users(block), Builder()
    # For a value that is a convolution's result plus a constant: that convolution, and the constant.
    affine: dict[Value, tuple[Node, NDArray[Any] | None]] = {}
    for node in block.nodes:
        builder.block.nodes.append(node)
        if _has_float_weights(node):
            affine[node.output] = node, None
        if not (isinstance(node.op, Elementwise) and node.op.operator in ("+", "*") and len(node.inputs) == 2):
            continue
        for variable, other in (node.inputs, node.inputs[::-1]):
            if root(variable) not in affine or len(readers[root(variable)]) > 1 or variable.size != node.output.size:
                continue
            conv, bias = affine[root(variable)]
            constant = per_channel(other, int(conv.output.shape[-1]))
            if constant is None or node.output.dtype != np.float32:
                continue
            if node.op.operator == "*":
                _scale_weights(conv, constant)
                bias = None if bias is None else bias * constant
            else:
                bias = constant if bias is None else bias + constant
            builder.block.nodes.pop()
            builder.origin = node.origin
            builder.redefine(node.output, _plus(builder, conv.output, bias))
            affine[root(node.output)] = conv, bias
            readers[root(node.output)] = readers[node.output]
            break
    block.nodes = builder.block.nodes


def _plus(builder: Builder, x: Value, bias: NDArray[Any] | None) -> Value:
    if bias is None:
        return x
    return builder.elementwise(lambda x, bias: x + bias, x.dtype, {"x": x, "bias": builder.constant(bias)})


def _has_float_weights(node: Node) -> bool:
    if isinstance(node.op, Conv):
        return node.op.weights.values.dtype == np.float32
    return isinstance(node.op, Depthwise) and node.inputs[1].data is not None and node.inputs[1].dtype == np.float32


def per_channel(value: Value, channels: int) -> NDArray[Any] | None:
    """The [channels] floats that `value` repeats, if it is such a constant."""
    source = root(value)
    if source.node and isinstance(source.node.op, View) and source.node.op.offset == 0:
        if runs(source.shape, source.node.op.strides) != [(source.size // channels, 0), (channels, 1)]:
            return None
        source = source.node.inputs[0]
    if source.data is None or source.size not in (1, channels) or source.dtype != np.float32:
        return None
    return np.broadcast_to(source.data.reshape(-1), channels)


def _scale_weights(conv: Node, factors: NDArray[Any]) -> None:
    if isinstance(conv.op, Conv):
        values = conv.op.weights.values * factors.reshape(-1, 1, 1, 1)
        conv.op = replace(conv.op, weights=replace(conv.op.weights, values=values))
    else:
        conv.inputs[1] = replace(conv.inputs[1], data=conv.inputs[1].data * factors)
