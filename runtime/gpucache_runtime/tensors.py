"""Tensors that stay on the device."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gpucache_runtime import opencl_compat
from gpucache_runtime.device import Device, DeviceSpec, find_device
from gpucache_runtime.drivers import dlpack, registry
from gpucache_runtime.drivers.backend import Memory
from gpucache_runtime.drivers.protocol import Driver
from gpucache_runtime.errors import InputError
from gpucache_runtime.inputs import checked_array, host_array
from gpucache_runtime.memory import check_room
from gpucache_schema import DataType, DecodeError, Layout, Payload, Storage, TensorDescriptor
from gpucache_schema.checks import check
from gpucache_schema.payload import Bytes

_moving = threading.Lock()


class DeviceTensor:
    """A tensor in a buffer or an image. It starts with the descriptor's data, or with zeros.

    With `memory` it describes that and copies nothing: a pyopencl Buffer, Image or Array of the device's context, or an
    array on the card that offers DLPack or the CUDA array interface. The memory is freed with its last reference.
    """

    def __init__(self, descriptor: TensorDescriptor, *, device: DeviceSpec = None, memory: Any = None) -> None:
        check_descriptor(descriptor)
        self.descriptor = replace(descriptor, data=None)
        self._owner = memory
        """An Array may give its memory back to a pool when it goes."""
        self._on_download: Callable[[NDArray[Any]], None] | None = None
        driver = None if memory is None else registry.owner_of(memory)
        self._use(_home(find_device(device), descriptor, driver))
        self._shared = driver is not None
        """Whether another library uses its memory."""
        with self.backend.active():
            if memory is not None:
                self.allocation = self.backend.adopt(memory, descriptor, "the tensor")
            elif descriptor.data is None:
                self.allocation = self._allocate()
                self.backend.fill(self.allocation, 0, descriptor.nbytes)
            else:
                self.allocation = self._allocate()
                self.backend.write(self.allocation, descriptor.data.read())

    @classmethod
    def of(cls, array: ArrayLike, *, storage: str = "auto", device: DeviceSpec = None) -> DeviceTensor:
        """A tensor that holds a copy of `array`. `storage` is as for a model: "auto" is a dense buffer."""
        data = host_array(array)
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

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.backend.dlpack_device()

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Its memory for another library, whose `stream` then waits for the work that has been enqueued.

        A library that asks for the CPU gets a download.
        """
        if dl_device and dl_device[0] == dlpack.CPU:
            if copy is False:
                raise BufferError("a DeviceTensor cannot reach the host without a copy")
            return self.download().__dlpack__(max_version=max_version)
        if copy or tuple(dl_device or self.__dlpack_device__()) != self.__dlpack_device__():
            raise BufferError("a DeviceTensor is lent as it lies; copy it afterwards, or use download()")
        return dlpack.capsule_of(self._lend(stream), self, self.__dlpack_device__(), max_version)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        try:
            return self._lend(dlpack.NO_STREAM)
        except BufferError as error:
            raise AttributeError(*error.args) from None

    def _lend(self, stream: int | None) -> dict[str, Any]:
        if self.descriptor.layout is not Layout.DENSE:
            raise BufferError(f"other libraries cannot use {describe(self.descriptor)}; convert it to storage='auto'")
        with self.backend.active():
            address, queue = self.backend.lend(self.allocation, stream)
        self._shared = True
        interface = {"version": 3, "shape": self.shape, "typestr": self.dtype.str, "strides": None}
        return interface | {"data": (address, False), "stream": queue}

    @property
    def memory(self) -> Any:
        """Its pyopencl Buffer or Image. A tensor of another driver first moves to OpenCL, and stays there."""
        if not self.move_to(opencl_compat.seen_by_opencl(self.device)):
            raise InputError("the tensor cannot move to OpenCL's memory, as it shares its own with another library")
        return self.allocation

    def move_to(self, device: Device) -> bool:
        """Go over to another driver of the same hardware, unless that would leave another library behind."""
        with _moving:
            if device is not self.device and not self._shared:
                moved = DeviceTensor(self.descriptor, device=device)
                moved.copy_from(self)
                self.allocation, self._owner = moved.allocation, None
                self._use(device)
            return device is self.device

    def copy_from(self, source: DeviceTensor) -> None:
        """Of the same layout. Between drivers it goes through the host, and waits."""
        if source.device is self.device:
            with self.backend.active():
                self.backend.copy(self.allocation, source.allocation, self.descriptor.nbytes)
        else:
            self._write(source._read())
            with self.backend.active():
                self.backend.wait()

    def join(self, device: Device, what: str) -> None:
        """Make the queue of `device`, which has the same driver, wait for what this tensor's queue has been given."""
        if device is not self.device:
            with (backend := device.backend()).active():
                backend.follow(self.backend.queue, what)

    def used_until(self, event: Any) -> None:
        """Tell the caller's object behind this tensor, if there is one, what its other queues must wait for."""
        self.backend.used_until(self.allocation, self._owner, event)

    def upload(self, array: ArrayLike) -> None:
        """Replace the contents with a row-major array."""
        self._write(self.descriptor.pack(checked_array(array, self.descriptor, "the tensor")))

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
        with self.backend.active():
            return self.backend.read(self.allocation, self.descriptor.nbytes)

    def _write(self, data: Bytes) -> None:
        with self.backend.active():
            self.backend.write(self.allocation, data)
            self.used_until(self.backend.flush())

    def _use(self, device: Device) -> None:
        self.device, self.backend = device, device.backend()

    def _allocate(self) -> Memory:
        check_room([self.descriptor.nbytes], self.device.info.limits)
        if self.descriptor.storage is not Storage.BUFFER:
            return self.backend.image(self.descriptor)
        return self.backend.allocate(max(self.descriptor.nbytes, 1))

    def __repr__(self) -> str:
        return f"<DeviceTensor {describe(self.descriptor)}>"


def _home(device: Device, descriptor: TensorDescriptor, driver: Driver | None) -> Device:
    """The device, through the driver that can hold the tensor. `driver` is that of the caller's memory."""
    if driver:
        if found := device.through(driver):
            return found
        raise InputError(f"the tensor is on {device}, but was given memory of a {driver.name} device")
    return device if descriptor.storage is Storage.BUFFER else opencl_compat.seen_by_opencl(device)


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
