"""Chooses the descriptor under which a value is stored."""

import math
from dataclasses import replace

import numpy as np

from gpucache.compiler.expressions import analysis
from gpucache.compiler.expressions.tree import Call
from gpucache.compiler.ir import Block, Node, Value, root
from gpucache.compiler.ir.primitives import Compute, Elementwise, View
from gpucache.compiler.sizes import capacity, is_fixed
from gpucache.compiler.target import Target
from gpucache_schema import DataType, Layout, Storage, TensorDescriptor
from gpucache_schema.sizes import MAX_ELEMENTS
from gpucache_schema.tensor import Slices


def dense(value: Value) -> TensorDescriptor:
    return TensorDescriptor(DataType.of(value.dtype), capacity(value.shape))


def choose(value: Value, target: Target, *, may_round: bool) -> TensorDescriptor:
    """`auto` is a dense buffer, the fastest on every device that was measured. So is whatever varies in shape."""
    plain = dense(value)
    if may_round and target.half and value.dtype == np.float32:
        plain = replace(plain, dtype=DataType.FLOAT16)
    if target.storage == "auto" or not is_fixed(value.shape) or value.size == 0:
        return plain
    sliced = replace(plain, layout=Layout.PHWC4)
    if math.prod(sliced.extent) * 4 > MAX_ELEMENTS:
        return plain
    wanted = replace(sliced, storage=Storage[target.storage.upper()])
    return wanted if fits(wanted, target) else sliced


def angles_and_indices(block: Block) -> set[Value]:
    """The floats that lead to a sine or to an integer by elementwise steps and moves.

    A half holds no position past 2048, and the angle for one of 1000 only to a quarter of a radian.
    """
    found: set[Value] = set()
    for node in reversed(block.nodes):
        if isinstance(node.op, Elementwise | Compute | View) and (node.output in found or _needs_floats(node)):
            found.update(root(x) for x in node.inputs if x.dtype == np.float32)
    return found


def _needs_floats(node: Node) -> bool:
    if not isinstance(node.op, Elementwise):
        return False
    has_sine = any(isinstance(step, Call) and step.name in analysis.SINES for step in analysis.nodes(node.op.body))
    return has_sine or node.output.dtype in (np.int32, np.int64)


def fits(tensor: TensorDescriptor, target: Target) -> bool:
    """Whether the device has such an image."""
    if tensor.storage is Storage.BUFFER:
        return True
    if tensor.dtype.numpy.itemsize > 4 or not target.limits.holds_image(tensor):
        return False
    if tensor.storage is Storage.SINGLE_TEXTURE_2D:
        return Slices.of(tensor.shape).slices == 1
    return tensor.storage is not Storage.TEXTURE_3D or "image_3d_writes" in target.features
