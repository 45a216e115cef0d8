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

    def __init__(self, descriptor: TensorDescriptor, handles: Handles, stream: StreamGetter) -> None:
        self._stream, self._size = stream, c_size_t(descriptor.nbytes)
        self._host = handles.own("cuMemFreeHost", create(cuda.cuMemHostAlloc, self._size, 0))
        data = np.ctypeslib.as_array(ctypes.cast(self._host, ctypes.POINTER(c_ubyte)), (descriptor.nbytes,))
        self._array = data.view(descriptor.dtype.numpy).reshape(descriptor.shape)

    def send(self, memory: Pointer, array: NDArray[Any]) -> None:
        self._array[...] = array
        cuda.cuMemcpyHtoDAsync_v2(memory.at(), self._host, self._size, self._stream())

    def fetch(self, memory: Pointer) -> None:
        cuda.cuMemcpyDtoHAsync_v2(self._host, memory.at(), self._size, self._stream())

    def result(self) -> NDArray[Any]:
        return self._array.copy()


class RingStaging:
    """For a large port, which goes through the card's ring."""

    def __init__(self, descriptor: TensorDescriptor, card: Card, stream: StreamGetter) -> None:
        self._descriptor, self._ring, self._stream = descriptor, card.ring, stream
        self._fetched = 0

    def send(self, memory: Pointer, array: NDArray[Any]) -> None:
        self._ring.upload(memory.address, np.ascontiguousarray(array), self._stream())

    def fetch(self, memory: Pointer) -> None:
        self._fetched = memory.address

    def result(self) -> NDArray[Any]:
        array = np.empty(self._descriptor.shape, self._descriptor.dtype.numpy)
        self._ring.download(array, self._fetched, self._stream())
        return array


class Landing:
    """Device memory in which a large input arrives, on a stream of its own, while the run before still computes."""

    def __init__(self, card: Card, size: int, handles: Handles) -> None:
        self._ring, self._memory, self._size = card.ring, card.allocate(size), c_size_t(size)
        self._stream = handles.own("cuStreamDestroy_v2", create(cuda.cuStreamCreate, NON_BLOCKING))
        self._emptied = handles.own("cuEventDestroy_v2", new_event())

    def send(self, memory: Pointer, array: NDArray[Any], stream: c_void_p) -> None:
        cuda.cuStreamWaitEvent(self._stream, self._emptied, 0)
        self._ring.upload(self._memory.address, array, self._stream)
        order(self._stream, stream)
        cuda.cuMemcpyDtoDAsync_v2(memory.at(), self._memory.at(), self._size, stream)
        cuda.cuEventRecord(self._emptied, stream)
