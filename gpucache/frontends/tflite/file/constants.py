"""Decodes a constant's stored bytes: plain, packed into fractions of a byte, or sparse."""

import math
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from gpucache.errors import ModelError
from gpucache.frontends.tflite.file.model import CONSTANT_DTYPES, PACKED_BITS, Tensor


def stored_size(kind: str, count: int) -> int:
    """The bytes that `count` elements take in the file."""
    bits = 16 if kind == "BFLOAT16" else PACKED_BITS.get(kind, CONSTANT_DTYPES[kind].itemsize * 8)
    return (count * bits + 7) // 8


def array_of(tensor: Tensor) -> NDArray[Any]:
    """The constant as a dense array. One that is stored plainly is not copied."""
    if tensor.sparsity is None:
        return _elements(tensor, math.prod(tensor.shape)).reshape(tensor.shape)
    try:
        return _densify(tensor)
    except (ValueError, IndexError, TypeError, AttributeError, ZeroDivisionError):
        raise ModelError(f"the sparse tensor {tensor.name!r} has indices that do not fit its shape") from None


def _elements(tensor: Tensor, count: int) -> NDArray[Any]:
    assert tensor.data is not None
    data, dtype = tensor.data[: stored_size(tensor.type, count)], CONSTANT_DTYPES[tensor.type]
    if bits := PACKED_BITS.get(tensor.type):
        fields = data[:, None] << np.arange(8 - bits, -1, -bits, dtype=np.uint8)  # Each at the top of its byte.
        return (fields.view(dtype) >> (8 - bits)).reshape(-1)[:count]
    if tensor.type == "BFLOAT16":
        return (data.view(np.uint16).astype(np.uint32) << 16).view(dtype)
    return data != 0 if tensor.type == "BOOL" else data.view(dtype)


def _densify(tensor: Tensor) -> NDArray[Any]:
    """Each level of the traversal is dense or compressed. Levels past the rank walk inside a block."""
    sparsity, rank = tensor.sparsity, len(tensor.shape)
    order = [int(axis) for axis in sparsity.traversalOrder]
    blocked = [] if sparsity.blockMap is None else [int(axis) for axis in sparsity.blockMap]
    if sorted(order) != list(range(rank + len(blocked))) or len(set(blocked)) != len(blocked):
        raise ValueError
    sizes, strides = list(tensor.shape), [math.prod(tensor.shape[axis + 1 :]) for axis in range(rank)]
    for n, axis in enumerate(blocked):
        block = sparsity.dimMetadata[order.index(rank + n)].denseSize
        if not 0 <= axis < rank or block < 1 or sizes[axis] % block:
            raise ValueError
        sizes.append(block)
        strides.append(strides[axis])
        sizes[axis] //= block
        strides[axis] *= block
    places = np.zeros(1, np.int64)
    for axis, level in zip(order, sparsity.dimMetadata, strict=True):
        if level.format == schema.DimensionType.DENSE:
            places = (places[:, None] + np.arange(sizes[axis]) * strides[axis]).reshape(-1)
            continue
        segments, indices = (v.values.astype(np.int64) for v in (level.arraySegments, level.arrayIndices))
        counts = np.diff(segments)
        too_far = (counts > sizes[axis]).any() or (indices.view(np.uint64) >= sizes[axis]).any()
        if counts.sum() != len(indices) or too_far:
            raise ValueError
        places = np.repeat(places, counts) + indices * strides[axis]
    dense = np.zeros(math.prod(tensor.shape), CONSTANT_DTYPES[tensor.type])
    values = _elements(tensor, len(places))
    dense[places] = values.reshape(places.shape)
    return dense.reshape(tensor.shape)
