"""Tensor descriptors. fbs/tensor.fbs explains the fields."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpucache_schema.errors import Error
from gpucache_schema.payload import Bytes, Payload


class DataType(IntEnum):
    FLOAT32 = 0
    FLOAT16 = 1
    FLOAT64 = 2
    INT8 = 3
    UINT8 = 4
    INT16 = 5
    UINT16 = 6
    INT32 = 7
    UINT32 = 8
    INT64 = 9
    UINT64 = 10
    BOOL = 11
    COMPLEX64 = 12

    @classmethod
    def of(cls, dtype: DTypeLike) -> DataType:
        try:
            return _FROM_NUMPY[np.dtype(dtype)]
        except KeyError:
            raise Error(f"gpucache has no tensors of type {np.dtype(dtype)}") from None

    @property
    def numpy(self) -> np.dtype[Any]:
        return _TO_NUMPY[self]


_TO_NUMPY = {member: np.dtype(member.name.lower()) for member in DataType}
_FROM_NUMPY = {dtype: member for member, dtype in _TO_NUMPY.items()}


class Layout(IntEnum):
    DENSE = 0
    PHWC4 = 1


class Storage(IntEnum):
    BUFFER = 0
    IMAGE_BUFFER = 1
    TEXTURE_2D = 2
    SINGLE_TEXTURE_2D = 3
    TEXTURE_3D = 4
    TEXTURE_ARRAY = 5


class Slices(NamedTuple):
    """A shape as PHWC4 sees it: [..., height, width, channels], with all leading axes folded into the batch.

    Texels lie in the order [slice][height][batch][width]. The batch is beside the width, so that stepping off the
    top or bottom of a 3-D texture, an array or a single texture lands on the image's zero border.
    """

    batch: int
    height: int
    width: int
    channels: int

    @classmethod
    def of(cls, shape: tuple[int, ...]) -> Slices:
        *leading, height, width, channels = (1, 1, 1, *shape)
        return cls(math.prod(leading), height, width, channels)

    @property
    def slices(self) -> int:
        return -(-self.channels // 4)


@dataclass(frozen=True)
class Quantization:
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int = 0
    block_size: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "scales", tuple(np.asarray(self.scales, np.float32).tolist()))


@dataclass(frozen=True)
class TensorDescriptor:
    dtype: DataType
    shape: tuple[int, ...]
    layout: Layout = Layout.DENSE
    storage: Storage = Storage.BUFFER
    quantization: Quantization | None = None
    data: Payload | None = None

    @classmethod
    def of(cls, array: NDArray[Any]) -> TensorDescriptor:
        """A dense buffer that holds `array`."""
        return cls(DataType.of(array.dtype), array.shape).with_array(array)

    @property
    def nbytes(self) -> int:
        """The size in this layout, padding included."""
        if self.layout is Layout.DENSE:
            return math.prod(self.shape) * self.dtype.numpy.itemsize
        return math.prod(self.extent) * 4 * self.dtype.numpy.itemsize

    @property
    def extent(self) -> tuple[int, ...]:
        """The size of a PHWC4 tensor in texels: one to three numbers, as its storage has them, the width first."""
        view = Slices.of(self.shape)
        row = view.batch * view.width
        if self.storage in (Storage.BUFFER, Storage.IMAGE_BUFFER):
            return (row * view.height * view.slices,)
        if self.storage in (Storage.TEXTURE_2D, Storage.SINGLE_TEXTURE_2D):
            return row, view.height * view.slices
        return row, view.height, view.slices

    def with_array(self, array: NDArray[Any]) -> TensorDescriptor:
        """This descriptor with `array` as its data, put into its type and layout."""
        return replace(self, data=Payload.of(self.pack(array)))

    def pack(self, array: NDArray[Any]) -> memoryview:
        """The bytes of `array` in this type and layout."""
        if array.shape != self.shape:
            raise Error(f"the array has shape {list(array.shape)}, but the tensor has {list(self.shape)}")
        array = array.astype(self.dtype.numpy, copy=False)
        if self.layout is Layout.PHWC4:
            view = Slices.of(self.shape)
            padded = np.zeros((*view[:3], view.slices * 4), array.dtype)
            padded[..., : view.channels] = array.reshape(view)
            array = padded.reshape(*view[:3], view.slices, 4).transpose(3, 1, 0, 2, 4)
        return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data

    def array(self) -> NDArray[Any]:
        """The data as a read-only, row-major array."""
        if self.data is None:
            raise Error("this tensor descriptor holds no data")
        return self.unpack(self.data.read())

    def unpack(self, data: Bytes) -> NDArray[Any]:
        """The inverse of `pack`."""
        flat = np.frombuffer(data, self.dtype.numpy)
        if self.layout is Layout.DENSE:
            return flat.reshape(self.shape)
        view = Slices.of(self.shape)
        texels = flat.reshape(view.slices, view.height, view.batch, view.width, 4).transpose(2, 1, 3, 0, 4)
        return texels.reshape(*view[:3], view.slices * 4)[..., : view.channels].reshape(self.shape)
