"""How the arrays of a run reach the card, and its results the host."""

import ctypes
from collections.abc import Callable
from ctypes import c_size_t, c_ubyte, c_void_p
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpucache_runtime.drivers.cuda.card import Card, Pointer, order
from gpucache_runtime.drivers.cuda.library import Handles, create, cuda, new_event
from gpucache_schema import TensorDescriptor

LARGE = 2 << 20
"""From this many bytes on, several threads are faster than one."""
NON_BLOCKING = 1

StreamGetter: TypeAlias = Callable[[], c_void_p]
"""A backend changes its stream when it joins the device's queue."""


class PinnedStaging:
    """For a small port, which has pinned memory of its own."""

    def __init__(self, size: int, handles: Handles, stream: StreamGetter) -> None:
        self._stream, self._host = stream, handles.own("cuMemFreeHost", create(cuda.cuMemHostAlloc, c_size_t(size), 0))
        self._bytes = np.ctypeslib.as_array(ctypes.cast(self._host, ctypes.POINTER(c_ubyte)), (size,))
        self._fetched: NDArray[Any] = self._bytes

    def send(self, memory: Pointer, array: NDArray[Any]) -> None:
        np.ndarray(array.shape, array.dtype, self._bytes)[...] = array
        cuda.cuMemcpyHtoDAsync_v2(memory.at(), self._host, c_size_t(array.nbytes), self._stream())

    def fetch(self, memory: Pointer, descriptor: TensorDescriptor) -> None:
        self._fetched = np.ndarray(descriptor.shape, descriptor.dtype.numpy, self._bytes)
        cuda.cuMemcpyDtoHAsync_v2(self._host, memory.at(), c_size_t(self._fetched.nbytes), self._stream())

    def result(self) -> NDArray[Any]:
        return self._fetched.copy()


class RingStaging:
    """For a large port, which goes through the card's ring."""

    _fetched: tuple[int, TensorDescriptor]

    def __init__(self, card: Card, stream: StreamGetter) -> None:
        self._ring, self._stream = card.ring, stream

    def send(self, memory: Pointer, array: NDArray[Any]) -> None:
        self._ring.upload(memory.address, np.ascontiguousarray(array), self._stream())

    def fetch(self, memory: Pointer, descriptor: TensorDescriptor) -> None:
        self._fetched = memory.address, descriptor

    def result(self) -> NDArray[Any]:
        address, descriptor = self._fetched
        array = np.empty(descriptor.shape, descriptor.dtype.numpy)
        self._ring.download(array, address, self._stream())
        return array


class Landing:
    """Device memory in which a large input arrives, on a stream of its own, while the run before still computes."""

    def __init__(self, card: Card, size: int, handles: Handles) -> None:
        self._card, self._memory, self._size = card, card.allocate(size), size
        self._stream = handles.own("cuStreamDestroy_v2", create(cuda.cuStreamCreate, NON_BLOCKING))
        self._emptied = handles.own("cuEventDestroy_v2", new_event())

    def send(self, memory: Pointer, array: NDArray[Any], stream: c_void_p) -> None:
        if array.nbytes > self._size:
            cuda.cuEventSynchronize(self._emptied)
            size = max(array.nbytes, self._size * 3 // 2)
            self._memory, self._size = self._card.allocate(size), size
        cuda.cuStreamWaitEvent(self._stream, self._emptied, 0)
        self._card.ring.upload(self._memory.address, array, self._stream)
        order(self._stream, stream)
        cuda.cuMemcpyDtoDAsync_v2(memory.at(), self._memory.at(), c_size_t(array.nbytes), stream)
        cuda.cuEventRecord(self._emptied, stream)
