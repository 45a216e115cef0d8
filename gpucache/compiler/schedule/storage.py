"""Chooses the descriptor under which a value is stored."""

import math
from dataclasses import replace

import numpy as np

from gpucache.compiler.ir.graph import Value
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


def fits(tensor: TensorDescriptor, target: Target) -> bool:
    """Whether the device has such an image."""
    if tensor.storage is Storage.BUFFER:
        return True
    if tensor.dtype.numpy.itemsize > 4 or not target.limits.holds_image(tensor):
        return False
    if tensor.storage is Storage.SINGLE_TEXTURE_2D:
        return Slices.of(tensor.shape).slices == 1
    return tensor.storage is not Storage.TEXTURE_3D or "image_3d_writes" in target.features
