"""What all users of one card in this process share, and its memory."""

import threading
from collections import deque
from ctypes import c_size_t, c_void_p
from typing import NamedTuple

from gpucache_runtime.drivers.cuda.library import Handles, create, cuda, new_event, primary_context
from gpucache_runtime.drivers.cuda.ring import Ring
from gpucache_schema import DeviceInfo


class Pointer(NamedTuple):
    """CUDA's Memory."""

    address: int
    owner: object
    """The memory lasts as long as this does."""

    def at(self) -> c_void_p:
        return c_void_p(self.address)


class Card:
    def __init__(self, ordinal: int, info: DeviceInfo) -> None:
        self.ordinal, self.info = ordinal, info
        self.context = primary_context(ordinal)
        self.ring = Ring(self.context)
        with self.context:
            # A blocking stream, so that it also stays in order with the default stream of other libraries.
            self.stream = create(cuda.cuStreamCreate, 0)
        self._held: deque[tuple[c_void_p, object]] = deque()
        self._lock = threading.RLock()

    def allocate(self, size: int) -> Pointer:
        handles = Handles(self.context)
        address = handles.own("cuMemFree_v2", create(cuda.cuMemAlloc_v2, c_size_t(size)))
        handles.own("cuStreamSynchronize", self.stream)  # Work that is still to come may use the memory.
        return Pointer(address.value or 0, handles)

    def hold(self, owner: object) -> None:
        """Keep an object alive until the stream has done all that it has been given."""
        self.release_finished()
        with self._lock:
            cuda.cuEventRecord(event := new_event(), self.stream)
            self._held.append((event, owner))

    def release_finished(self) -> None:
        with self._lock:
            while self._held and cuda.succeeds("cuEventQuery", self._held[0][0]):
                cuda.cuEventDestroy_v2(self._held.popleft()[0])


def order(first: c_void_p, then: c_void_p) -> None:
    """Make the stream `then` wait, on the device, for all that `first` has been given."""
    if first.value != then.value:
        event = new_event()
        try:
            cuda.cuEventRecord(event, first)
            cuda.cuStreamWaitEvent(then, event, 0)
        finally:
            cuda.cuEventDestroy_v2(event)
