"""Tensors and scratch memory that stay on the device."""

from __future__ import annotations

import threading
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike, NDArray

from gpucache_runtime.backend import Memory
from gpucache_runtime.device import Device, DeviceSpec, find_device
from gpucache_runtime.errors import InputError
from gpucache_runtime.inputs import checked_array
from gpucache_runtime.memory import PADDING, check_room
from gpucache_schema import DecodeError, Payload, Storage, TensorDescriptor
from gpucache_schema.checks import check

if TYPE_CHECKING:
    from gpucache_runtime.opencl.backend import OpenCLBackend


def opencl_backend(device: Device) -> OpenCLBackend:
    from gpucache_runtime.opencl.backend import OpenCLBackend

    return OpenCLBackend(device)


class DeviceTensor:
    """A tensor in an OpenCL buffer or image. It starts with the descriptor's data, or with zeros.

    With `memory`, a pyopencl Buffer, Image or Array of the device's context, it describes that and copies nothing.
    The memory is freed with its last reference.
    """

    def __init__(self, descriptor: TensorDescriptor, *, device: DeviceSpec = None, memory: Memory = None) -> None:
        from gpucache_runtime.opencl.external import checked_memory

        try:
            check(descriptor)
        except DecodeError as error:
            raise InputError(f"the tensor descriptor cannot be used, as {error}") from None
        self.device = find_device(device)
        self.descriptor = replace(descriptor, data=None)
        self._backend = backend = opencl_backend(self.device)
        self._owner = memory
        """An Array may give its memory back to a pool when it goes."""
        with backend.active():
            if memory is not None:
                self.memory = checked_memory(memory, descriptor, self.device.queue, "the tensor")
                return
            check_room([descriptor.nbytes], self.device.info.limits)
            image = descriptor.storage is not Storage.BUFFER
            self.memory = backend.image(descriptor) if image else backend.allocate(max(descriptor.nbytes, 1))
            if descriptor.data is None:
                backend.fill(self.memory, 0, descriptor.nbytes)
            else:
                backend.write(self.memory, descriptor.data.read())

    @classmethod
    def around(cls, value: Any, descriptor: TensorDescriptor, device: Device, what: str) -> DeviceTensor:
        """As `memory=`, with errors that speak of `what`."""
        try:
            return cls(descriptor, device=device, memory=value)
        except InputError as error:
            raise InputError(str(error).replace("the tensor", what, 1)) from None

    def join(self, device: Device, what: str) -> None:
        """Make the queue of `device` wait for the work that this tensor's queue has been given."""
        from gpucache_runtime.opencl.external import follow

        follow(device.queue, self.device.queue, what)

    def used_until(self, event: Any) -> None:
        """Tell the pyopencl Array behind this tensor, if there is one, what its other queues must wait for."""
        if hasattr(self._owner, "add_event"):
            self._owner.add_event(event)

    def upload(self, array: ArrayLike) -> None:
        """Replace the contents with a row-major array."""
        filled = self.descriptor.with_array(checked_array(array, self.descriptor, "the tensor"))
        assert filled.data is not None
        with self._backend.active():
            self._backend.write(self.memory, filled.data.read())

    def download(self) -> NDArray[Any]:
        """The contents as a new row-major array, once the device's queue has finished."""
        return self.to_descriptor().array().copy()

    def to_descriptor(self) -> TensorDescriptor:
        """The descriptor with the contents as its data, ready to be encoded."""
        with self._backend.active():
            return replace(self.descriptor, data=Payload.of(self._backend.read(self.memory, self.descriptor.nbytes)))

    def __repr__(self) -> str:
        return f"<DeviceTensor {describe(self.descriptor)}>"


def describe(tensor: TensorDescriptor) -> str:
    return f"{tensor.dtype.numpy} {list(tensor.shape)} in a {tensor.layout.name.lower()} {tensor.storage.name.lower()}"


class Arena:
    """Scratch memory for several models of one device, which then run one at a time.

    It grows to the largest need. Load the largest model first, or give its `size`: a model keeps the memory that
    it was loaded with, so growing leaves the smaller block alive until the earlier models are closed.
    """

    def __init__(self, size: int = 0) -> None:
        self.lock = threading.RLock()
        self._least = size
        self._queue: object = None
        self._blocks: list[tuple[Memory, int]] = []

    @property
    def nbytes(self) -> int:
        return sum(size for _, size in self._blocks)

    def reserve(self, device: Device, sizes: tuple[int, ...]) -> list[Memory]:
        """A block of at least each size."""
        backend, limits = opencl_backend(device), device.info.limits
        with self.lock, backend.active():
            if self._queue is not None and self._queue != device.queue:
                raise InputError("the arena belongs to another device or queue; load both models with one device=")
            self._queue = device.queue
            for index, needed in enumerate(sizes):
                if index == len(self._blocks) or self._blocks[index][1] < needed:
                    size = needed if index else max(needed, self._least)
                    check_room([size], limits)
                    block = backend.allocate(min(size + PADDING, limits.allocation_size))
                    self._blocks[index : index + 1] = [(block, size)]
            return [block for block, _ in self._blocks]
