"""Finds inverted bottlenecks: a convolution that expands the channels, a depthwise one, and one that projects them.

Their two wide tensors are most of what such a network moves. Once those are large, one kernel that keeps them on the
chip beats three, though it expands the pixels around each of its tiles a second time.
"""

import math

import numpy as np

from gpucache.compiler.ir import Block, Builder, Node, Value
from gpucache.compiler.ir.primitives import Bottleneck, Conv, Depthwise, Window
from gpucache.compiler.ir.uses import users
from gpucache.compiler.passes.chains import Readers, chain_to, compose, only_lead_to
from gpucache.compiler.passes.scales import per_channel
from gpucache.compiler.sizes import high, is_fixed
from gpucache.compiler.target import Target

MIN_ELEMENTS = 1 << 23
"""Of the expanded tensor."""
MAX_DEPTH, MAX_OUTPUTS = 64, 96
"""A work item holds its share of the source's windows, and of the results, in registers."""


def find_bottlenecks(block: Block, target: Target) -> None:
    if not target.multiplies_halves:
        return
    readers, own = users(block), set(block.nodes)
    for node in block.nodes:
        if _is_plain_conv(node):
            _rewrite(node, readers, own)


def _rewrite(projection: Node, readers: Readers, own: set[Node]) -> None:
    """Make the projection a Bottleneck, if it ends one whose nodes are all the block's `own`."""
    second = chain_to(projection.inputs[0], lambda node: isinstance(node.op, Depthwise))
    first = chain_to(second[0].inputs[0], _is_plain_conv) if second else []
    inner = {*first, *second}
    if not (first and inner <= own and only_lead_to(projection, inner, readers)):
        return
    expansion, depthwise = first[0], second[0]
    if not _suits(expansion, depthwise, projection):
        return
    (activation, operands), (second_activation, later_operands) = compose(first), compose(second)
    constants = [_constant(x, int(depthwise.output.shape[3])) for x in operands + later_operands]
    if None in constants:
        return
    assert isinstance(expansion.op, Conv) and isinstance(depthwise.op, Depthwise) and isinstance(projection.op, Conv)
    size = int(expansion.output.shape[1]), int(expansion.output.shape[2])
    projection.op = Bottleneck(expansion.op, size, activation, depthwise.op.window, second_activation, projection.op)
    projection.inputs = [expansion.inputs[0], depthwise.inputs[1], *filter(None, constants)]
    projection.replaces = first + second


def _is_plain_conv(node: Node) -> bool:
    """Of floats. Only its batch may vary."""
    if not isinstance(node.op, Conv) or not is_fixed(node.inputs[0].shape[1:] + node.output.shape[1:]):
        return False
    return node.op.weights.values.dtype.kind == "f" and node.inputs[0].dtype == np.float32


def _suits(expansion: Node, depthwise: Node, projection: Node) -> bool:
    assert isinstance(expansion.op, Conv) and isinstance(depthwise.op, Depthwise) and isinstance(projection.op, Conv)
    (channels, *taps), window, filters = expansion.op.weights.values.shape, depthwise.op.window, depthwise.inputs[1]
    in_step = all(x.output.shape == y.inputs[0].shape for x, y in ((expansion, depthwise), (depthwise, projection)))
    pointwise = projection.op.window == Window() and projection.output.shape[:3] == depthwise.output.shape[:3]
    small = max(window.size) <= 5 and max(window.stride) <= 2 and window.dilation == (1, 1)
    narrow = math.prod(taps) <= MAX_DEPTH and projection.output.shape[3] <= MAX_OUTPUTS
    aligned = channels % 16 == 0 and taps[-1] % 4 == 0
    trained = filters.data is not None and filters.dtype.kind == "f"
    return all((in_step, pointwise, small, narrow, aligned, trained, high(expansion.output.size) >= MIN_ELEMENTS))


def _constant(x: Value, channels: int) -> Value | None:
    """An operand as one float, or one for each channel."""
    numbers = per_channel(x, channels)
    return None if numbers is None else Builder().constant(numbers[0] if x.size == 1 else numbers)
