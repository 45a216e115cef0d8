"""Copies between the host and OpenCL buffers or images."""

from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from gpucache_runtime.drivers.backend import Memory
from gpucache_runtime.drivers.opencl.images import image_extent
from gpucache_runtime.drivers.opencl.views import plain
from gpucache_schema import TensorDescriptor

_READ_WRITE: Any = cl.map_flags.READ | cl.map_flags.WRITE


def to_device(queue: cl.CommandQueue, memory: Memory, host: Any, offset: int = 0, *, wait: bool = True) -> cl.Event:
    """Dropping the event of a copy that has not finished waits for it. So does `to_host`'s."""
    if isinstance(memory := plain(memory), cl.Image):  # enqueue_copy does not know image buffers or image arrays.
        return cl._cl._enqueue_write_image(queue, memory, (0, 0, 0), image_extent(memory), host, is_blocking=wait)
    return cl.enqueue_copy(queue, memory, host, dst_offset=offset, is_blocking=wait)


def to_host(queue: cl.CommandQueue, memory: Memory, host: Any, offset: int = 0, *, wait: bool = True) -> cl.Event:
    if isinstance(memory := plain(memory), cl.Image):
        return cl._cl._enqueue_read_image(queue, memory, (0, 0, 0), image_extent(memory), host, is_blocking=wait)
    return cl.enqueue_copy(queue, host, memory, src_offset=offset, is_blocking=wait)


class DirectStaging:
    """Copies from and to the caller's own arrays, which is best where the device uses the host's memory."""

    def __init__(self, queue: cl.CommandQueue, events: list[cl.Event]) -> None:
        self._queue, self._events = queue, events
        self._fetched: list[NDArray[Any]] = []

    def send(self, memory: Memory, array: NDArray[Any]) -> None:
        self._events.append(to_device(self._queue, memory, np.ascontiguousarray(array), wait=False))

    def fetch(self, memory: Memory, descriptor: TensorDescriptor) -> None:
        self._fetched = [np.empty(descriptor.shape, descriptor.dtype.numpy)]
        self._events.append(to_host(self._queue, memory, self._fetched[0], wait=False))

    def result(self) -> NDArray[Any]:
        return self._fetched.pop()


class PinnedStaging:
    """Copies through page-locked memory, which a card reads and writes by itself."""

    def __init__(self, queue: cl.CommandQueue, size: int, events: list[cl.Event]) -> None:
        self._queue, self._events = queue, events
        pinned = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR, size)
        self._bytes, _ = cl.enqueue_map_buffer(queue, pinned, _READ_WRITE, 0, (size,), np.dtype(np.uint8))
        self._fetched: NDArray[Any] = self._bytes

    def send(self, memory: Memory, array: NDArray[Any]) -> None:
        pinned: NDArray[Any] = np.ndarray(array.shape, array.dtype, self._bytes)
        pinned[...] = array
        self._events.append(to_device(self._queue, memory, pinned, wait=False))

    def fetch(self, memory: Memory, descriptor: TensorDescriptor) -> None:
        self._fetched = np.ndarray(descriptor.shape, descriptor.dtype.numpy, self._bytes)
        self._events.append(to_host(self._queue, memory, self._fetched, wait=False))

    def result(self) -> NDArray[Any]:
        return self._fetched.copy()
