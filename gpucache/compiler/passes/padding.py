"""Folds a border of zeros into the convolution that reads it."""

from dataclasses import replace

from gpucache.compiler.ir import Block, root
from gpucache.compiler.ir.primitives import Conv, Depthwise, Pad


def fold_padding(block: Block) -> None:
    for node in block.nodes:
        if not isinstance(node.op, Conv | Depthwise):
            continue
        while (pad := root(node.inputs[0]).node) and isinstance(pad.op, Pad):
            source, fill = pad.inputs
            zeros = fill.data is not None and fill.data == node.op.src_zero
            if not zeros or pad.output.shape != node.inputs[0].shape:
                break
            (top, left), (images, rows, columns, channels) = node.op.window.before, pad.op.widths
            if images != (0, 0) or channels != (0, 0):
                break
            node.op = replace(node.op, window=replace(node.op.window, before=(top + rows[0], left + columns[0])))
            node.inputs[0] = source
