"""Matrix units take their operands in pieces of 16 bytes, and the pixels of a photo are smaller than that.

So the pixels that one stride passes become the channels of a wider pixel, padded to whole pieces. Storing that image
costs a launch, and spares the convolution gathering each of its taps by itself.
"""

from dataclasses import replace

import numpy as np

from gpucache.compiler.expressions import Array, Coordinates, Expr, where
from gpucache.compiler.ir import Block, Builder, Node
from gpucache.compiler.ir.primitives import Conv, Weights, Window
from gpucache.compiler.sizes import ceil_div, high, is_fixed
from gpucache.compiler.target import Target

PIECE = 8
MIN_PRODUCTS = 1 << 26
"""A smaller convolution gains less than the launch costs."""


def widen_pixels(block: Block, target: Target) -> None:
    if not target.multiplies_halves:
        return
    builder = Builder()
    for node in block.nodes:
        if isinstance(node.op, Conv) and _gains(node, node.op):
            builder.origin = node.origin
            _widen(builder, node, node.op)
        builder.block.nodes.append(node)
    block.nodes = builder.block.nodes


def _gains(node: Node, op: Conv) -> bool:
    values, window = op.weights.values, op.window
    floats = values.dtype.kind == node.inputs[0].dtype.kind == "f"
    narrow = values.shape[3] % PIECE != 0 and values.shape[3] * window.stride[1] > PIECE // 4
    suits = window.size[1] > 1 and window.dilation[1] == 1 and is_fixed((node.inputs[0].shape[2],))
    return floats and narrow and suits and high(node.output.size) * values[0].size >= MIN_PRODUCTS


def _widen(b: Builder, node: Node, op: Conv) -> None:
    source, window, (outputs, height, width, channels) = node.inputs[0], op.window, op.weights.values.shape
    stride, left = window.stride[1], window.before[1]
    taps, joined = ceil_div(width, stride), stride * channels
    padded = ceil_div(joined, PIECE) * PIECE

    def wide_pixel(at: Coordinates, src: Array) -> Expr:
        element = src.get((at[0], at[1], (at[2] * stride - left) * channels + at[3]), [2], 0)
        return where(at[3] < joined, element, 0)

    rows = b.reshape(source, (*source.shape[:2], source.shape[2] * channels))
    shape = *source.shape[:2], node.output.shape[2] + taps - 1, padded
    values = np.pad(op.weights.values, ((0, 0), (0, 0), (0, taps * stride - width), (0, 0)))
    values = np.pad(values.reshape(outputs, height, taps, joined), ((0, 0), (0, 0), (0, 0), (0, padded - joined)))
    wide = Window((height, taps), (window.stride[0], 1), window.dilation, (window.before[0], 0))
    node.op = replace(op, weights=Weights(values), window=wide)
    node.inputs = [b.compute(wide_pixel, source.dtype, shape, src=rows)]
