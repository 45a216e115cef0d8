"""Writes padding, concatenation and depthwise convolution as Computes, which fuse like any other."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gpucache.compiler.expressions import Array, Coordinates, Expr, Term, branch, constant, for_loop
from gpucache.compiler.ir import Block, Builder, Node, Value
from gpucache.compiler.ir.primitives import Concat, Depthwise, Pad, Window
from gpucache.compiler.ir.tracing import Formula, trace_compute
from gpucache.compiler.sizes import Size
from gpucache.compiler.target import Target


def expand_to_computes(block: Block, target: Target) -> None:
    for node in block.nodes:
        match node.op:
            case Pad():
                _become(node, partial(_padded, node.op), {"src": node.inputs[0], "fill": node.inputs[1]})
            case Concat():
                parts = {f"part{n}": x for n, x in enumerate(node.inputs)}
                _become(node, lambda at, **parts: _joined(at, list(parts.values()), 0), parts)
            case Depthwise():
                _expand_depthwise(node, node.op, target)


def _become(node: Node, formula: Formula, operands: Mapping[str, Value]) -> None:
    node.op, node.inputs = trace_compute(formula, node.output, operands), list(operands.values())


def _padded(op: Pad, at: Coordinates, src: Array, fill: Array) -> Expr:
    places = [place - before for place, (before, _) in zip(at, op.widths, strict=True)]
    return src.get(places, [axis for axis, pair in enumerate(op.widths) if pair != (0, 0)], fill[()])


def _joined(at: Coordinates, parts: list[Array], start: Size) -> Expr:
    """The parts begin at column `start`."""
    (*row, column), (first, *rest) = at, parts
    if not rest:
        return first[*row, column - start]
    end = start + first.shape[-1]
    return branch(column < end, lambda: first[*row, column - start], lambda: _joined(at, rest, end))


def _expand_depthwise(node: Node, op: Depthwise, target: Target) -> None:
    (source, filters), dtype = node.inputs, node.output.dtype
    convolve = partial(_convolve, op.window, not target.gpu)

    def of_floats(at: Coordinates, src: Array, weights: Array) -> Expr:
        return convolve(at, src, weights, 0, constant(0, dtype), lambda x, w: x.astype(dtype) * w)

    def of_centred_weights(at: Coordinates, src: Array, weights: Array, src_zero: Array, start: Array) -> Expr:
        return convolve(at, src, weights, src_zero[()], start[at[3]], lambda x, w: x * w)

    def of_integers(at: Coordinates, src: Array, weights: Array, src_zero: Array, weight_zero: Array) -> Expr:
        x_zero, w_zero = src_zero[()], weight_zero[()]
        return convolve(at, src, weights, x_zero, constant(0, dtype), lambda x, w: (x - x_zero) * (w - w_zero))

    operands = {"src": source, "weights": filters}
    if dtype.kind == "f":
        return _become(node, of_floats, operands)
    operands["src_zero"] = _constant(op.src_zero, np.int32)
    if filters.data is None:
        return _become(node, of_integers, operands | {"weight_zero": _constant(op.weight_zero, np.int32)})
    # The zero points leave the loop: the sum of (x - z) * w is that of x * w, less z times that of w.
    centred = filters.data.astype(np.int64) - op.weight_zero
    operands["weights"] = _constant(centred, np.int16 if filters.dtype.itemsize == 1 else np.int32)
    operands["start"] = _constant(-op.src_zero * centred.sum((0, 1)), dtype)
    return _become(node, of_centred_weights, operands)


def _convolve(
    window: Window, on_cpu: bool, at: Coordinates, src: Array, weights: Array, fill: Term, start: Expr, product: Formula
) -> Expr:
    """`start` plus the products of one channel's taps. Those outside the image are `fill`."""
    (image, y, x, channel), (height, width) = at, window.size
    top, left = y * window.stride[0] - window.before[0], x * window.stride[1] - window.before[1]

    def taps(checked: tuple[int, ...]) -> Expr:
        def add_tap(ky: Expr, kx: Expr, total: Expr) -> Expr:
            pixel = image, top + ky * window.dilation[0], left + kx * window.dilation[1], channel
            return total + product(src.get(pixel, checked, fill), weights[ky, kx, channel])

        def add_row(ky: Expr, total: Expr) -> Expr:
            return for_loop(0, width, partial(add_tap, ky), total, turns=width, unrolled=width <= 7)

        return for_loop(0, height, add_row, start, turns=height, unrolled=height * width <= 25)

    # Most windows lie inside the image. On a GPU a second path would only make neighbours wait for each other.
    if not on_cpu:
        return taps((1, 2))
    bottom, right = top + (height - 1) * window.dilation[0], left + (width - 1) * window.dilation[1]
    inside = (top >= 0) & (bottom < src.shape[1]) & (left >= 0) & (right < src.shape[2])
    return branch(inside, lambda: taps(()), lambda: taps((1, 2)))


def _constant(data: ArrayLike, dtype: DTypeLike) -> Value:
    return Builder().constant(np.asarray(data).astype(dtype))
