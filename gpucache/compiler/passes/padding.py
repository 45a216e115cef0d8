"""Folds a border of zeros into the convolution that reads it."""

from dataclasses import replace

from gpucache.compiler.ir import Block, root
from gpucache.compiler.ir.primitives import Conv, Depthwise, Pad


def fold_padding(block: Block) -> None:
    for node in block.nodes:
        if not isinstance(node.op, Conv | Depthwise):
            continue
        while (
            (pad := root(node.inputs[0]).node) and isinstance(pad.op, Pad) and pad.output.shape == node.inputs[0].shape
        ):
            batch, rows, columns, channels = pad.op.widths
            source, fill = pad.inputs
            if any(batch + channels) or fill.data is None or fill.data != node.op.src_zero:
                break
            top, left = node.op.window.before
            node.op = replace(node.op, window=replace(node.op.window, before=(top + rows[0], left + columns[0])))
            node.inputs[0] = source
