"""Writes padding and depthwise convolution as Points, which fuse like any other."""

import math

import numpy as np

from gpucache.compiler.codegen.ctype import register
from gpucache.compiler.codegen.templates import render
from gpucache.compiler.ir.graph import Block, Value
from gpucache.compiler.ir.primitives import Depthwise, Pad, Point


def expand_to_points(block: Block) -> None:
    for node in block.nodes:
        if isinstance(node.op, Pad):
            source, widths = node.inputs[0], node.op.widths
            code = render("pad.cl", widths=widths, shape=source.shape, type=register(source.dtype))
            node.op = Point(code, ("src", "fill"), vector=math.gcd(source.shape[-1], *widths[-1]))
        elif isinstance(node.op, Depthwise):
            window, out = node.op.window, node.output
            code = render("depthwise.cl", window=window, type=register(out.dtype), integer=out.dtype.kind != "f")
            zeros = (np.array(zero, np.int32) for zero in (node.op.src_zero, node.op.weight_zero))
            node.inputs += [Value(zero.dtype, (), zero) for zero in zeros]
            operands = ("src", "weights", "src_zero", "weight_zero")
            node.op = Point(code, operands, vector=out.shape[-1], reads=math.prod(window.size))
