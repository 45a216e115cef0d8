"""Tensors and scratch memory that stay on the device."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gpucache_runtime.device import Device, DeviceSpec, find_device
from gpucache_runtime.drivers.backend import Memory
from gpucache_runtime.errors import InputError
from gpucache_runtime.inputs import checked_array
from gpucache_runtime.memory import check_room, padded
from gpucache_schema import DataType, DecodeError, Layout, Payload, Storage, TensorDescriptor
from gpucache_schema.checks import MAX_SPACING, check


class DeviceTensor:
    """A tensor in a buffer or an image. It starts with the descriptor's data, or with zeros.

    With `memory`, a pyopencl Buffer, Image or Array of the device's context, it describes that and copies nothing.
    The memory is freed with its last reference.
    """

    def __init__(self, descriptor: TensorDescriptor, *, device: DeviceSpec = None, memory: Memory = None) -> None:
        check_descriptor(descriptor)
        self.device = find_device(device)
        self.descriptor = replace(descriptor, data=None)
        self._backend = backend = self.device.backend()
        self._owner = memory
        """An Array may give its memory back to a pool when it goes."""
        self._on_download: Callable[[NDArray[Any]], None] | None = None
        with backend.active():
            if memory is not None:
                self.memory = backend.adopt(memory, descriptor, "the tensor")
                return
            check_room([descriptor.nbytes], self.device.info.limits)
            image = descriptor.storage is not Storage.BUFFER
            self.memory = backend.image(descriptor) if image else backend.allocate(max(descriptor.nbytes, 1))
            if descriptor.data is None:
                backend.fill(self.memory, 0, descriptor.nbytes)
            else:
                backend.write(self.memory, descriptor.data.read())

    @classmethod
    def of(cls, array: ArrayLike, *, storage: str = "auto", device: DeviceSpec = None) -> DeviceTensor:
        """A tensor that holds a copy of `array`. `storage` is as for a model: "auto" is a dense buffer."""
        data = np.asarray(array)
        descriptor = with_storage(TensorDescriptor(DataType.of(data.dtype), data.shape), storage)
        tensor = cls(descriptor, device=device)
        tensor.upload(data)
        return tensor

    @classmethod
    def around(cls, value: Any, descriptor: TensorDescriptor, device: Device, what: str) -> DeviceTensor:
        """As `memory=`, with errors that speak of `what`."""
        try:
            return cls(descriptor, device=device, memory=value)
        except InputError as error:
            raise InputError(str(error).replace("the tensor", what, 1)) from None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.descriptor.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.descriptor.dtype.numpy

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """NumPy's functions download it."""
        if copy is False:
            raise InputError("a DeviceTensor cannot become an array without a copy")
        return np.asarray(self.download(), dtype)

    def join(self, device: Device, what: str) -> None:
        """Make the queue of `device` wait for the work that this tensor's queue has been given."""
        if device is not self.device:
            device.backend().follow(self._backend.queue, what)

    def used_until(self, event: Any) -> None:
        """Tell the caller's object behind this tensor, if there is one, what its other queues must wait for."""
        self._backend.used_until(self._owner, event)

    def upload(self, array: ArrayLike) -> None:
        """Replace the contents with a row-major array."""
        data = checked_array(array, self.descriptor, "the tensor")
        with self._backend.active():
            self._backend.write(self.memory, self.descriptor.pack(data))

    def download(self) -> NDArray[Any]:
        """The contents as a new row-major array, once the device's queue has finished."""
        array = np.require(self.descriptor.unpack(self._read()), requirements="C")
        if self._on_download:
            self._on_download(array)
        return array

    def to_descriptor(self) -> TensorDescriptor:
        """The descriptor with the contents as its data, ready to be encoded."""
        return replace(self.descriptor, data=Payload.of(self._read()))

    def _read(self) -> memoryview:
        with self._backend.active():
            return self._backend.read(self.memory, self.descriptor.nbytes)

    def __repr__(self) -> str:
        return f"<DeviceTensor {describe(self.descriptor)}>"


def check_descriptor(descriptor: TensorDescriptor) -> None:
    if not isinstance(descriptor, TensorDescriptor):
        raise InputError(f"a TensorDescriptor is needed, not {type(descriptor)}; DeviceTensor.of takes an array")
    try:
        check(descriptor)
    except DecodeError as error:
        raise InputError(f"the tensor descriptor cannot be used, as {error}") from None


def with_storage(descriptor: TensorDescriptor, storage: str) -> TensorDescriptor:
    named = {member.name.lower(): member for member in Storage}
    if storage == "auto":
        return replace(descriptor, layout=Layout.DENSE, storage=Storage.BUFFER)
    if storage not in named:
        raise InputError(f"storage is one of auto, {', '.join(named)}, not {storage!r}")
    return replace(descriptor, layout=Layout.PHWC4, storage=named[storage])


def same_layout(first: TensorDescriptor, second: TensorDescriptor) -> bool:
    return all(getattr(first, name) == getattr(second, name) for name in ("dtype", "shape", "layout", "storage"))


def describe(tensor: TensorDescriptor) -> str:
    return f"{tensor.dtype.numpy} {list(tensor.shape)} in a {tensor.layout.name.lower()} {tensor.storage.name.lower()}"


class Arena:
    """Scratch memory for several models of one device, which then run one at a time. It grows to the largest need."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.blocks: list[Memory] = []
        """Replaced by a new list when one grows. Each model moves over at its next run."""
        self._sizes: list[int] = []
        self._queue: object = None

    @property
    def nbytes(self) -> int:
        return sum(self._sizes)

    def reserve(self, device: Device, sizes: tuple[int, ...]) -> list[Memory]:
        """A block of at least each size, with room for any model's padding."""
        backend, limits = device.backend(), device.info.limits
        with self.lock, backend.active():
            if self._queue is not None and self._queue != backend.queue:
                raise InputError("the arena belongs to another device or queue; load both models with one device=")
            self._queue = backend.queue
            for n, size in enumerate(sizes):
                if n == len(self._sizes) or self._sizes[n] < size:
                    check_room([size], limits)
                    block = backend.arena(padded(size, MAX_SPACING, limits))
                    self.blocks = [*self.blocks[:n], block, *self.blocks[n + 1 :]]
                    self._sizes[n : n + 1] = [size]
            return self.blocks
