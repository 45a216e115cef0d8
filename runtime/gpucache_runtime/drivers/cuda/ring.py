"""Copies of any size between pageable memory and a card, through a few pinned buffers that take turns.

Pinning costs half a millisecond a megabyte, and one thread copies at a fraction of the bus's speed. So the buffers are
few, several threads fill them, and each is on its way while the next is filled.
"""

import ctypes
from collections.abc import Callable
from contextlib import suppress
from ctypes import c_size_t, c_void_p
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from numpy.typing import NDArray

from gpucache_runtime.drivers.cuda.library import Context, create, cuda, new_event
from gpucache_runtime.threads import free_threads, in_parallel

BUFFER_SIZE = 4 << 20
MAX_BUFFERS = 12
LEAST_SHARE = 1 << 20
"""The bytes for which it pays to wake a thread."""


class _Buffer(NamedTuple):
    address: c_void_p
    idle: c_void_p
    """An event after its latest copy."""


class Ring:
    """Threads may share it. Arrays are contiguous."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._buffers: SimpleQueue[_Buffer] = SimpleQueue()
        self._count = 0

    def upload(self, address: int, array: NDArray[Any], stream: c_void_p, *, alone: bool = False) -> None:
        """Returns when the array may be reused. With `alone` it is cut no finer than the buffers require."""

        def send(buffer: _Buffer, start: int, size: int) -> None:
            ctypes.memmove(buffer.address, host.data + start, size)
            cuda.cuMemcpyHtoDAsync_v2(c_void_p(address + start), buffer.address, c_size_t(size), stream)
            cuda.cuEventRecord(buffer.idle, stream)

        host = array.ctypes
        self._in_pieces(send, array.nbytes, alone)

    def download(self, array: NDArray[Any], address: int, stream: c_void_p) -> None:
        """Returns when the array is filled."""

        def fetch(buffer: _Buffer, start: int, size: int) -> None:
            cuda.cuMemcpyDtoHAsync_v2(buffer.address, c_void_p(address + start), c_size_t(size), stream)
            cuda.cuEventRecord(buffer.idle, stream)
            cuda.cuEventSynchronize(buffer.idle)
            ctypes.memmove(host.data + start, buffer.address, size)

        host = array.ctypes
        self._in_pieces(fetch, array.nbytes, alone=False)

    def _in_pieces(self, copy: Callable[[_Buffer, int, int], None], size: int, alone: bool) -> None:
        def copy_piece(start: int) -> None:
            with self._context:
                buffer = self._take()
                try:
                    copy(buffer, start, min(piece, size - start))
                finally:
                    self._buffers.put(buffer)

        piece = _piece_size(size, 1 if alone or size <= LEAST_SHARE else free_threads())
        in_parallel(copy_piece, range(0, size, piece))

    def _take(self) -> _Buffer:
        """The one that was used longest ago. While the ring may still grow, it does so rather than wait."""
        full = self._count >= MAX_BUFFERS
        with suppress(Empty):
            buffer = self._buffers.get(block=full)
            if cuda.succeeds("cuEventQuery", buffer.idle):
                return buffer
            if full:
                cuda.succeeds("cuEventSynchronize", buffer.idle)  # After a fault, the copy reports it.
                return buffer
            self._buffers.put(buffer)
        buffer = _Buffer(create(cuda.cuMemHostAlloc, c_size_t(BUFFER_SIZE), 0), new_event())
        self._count += 1
        return buffer


def _piece_size(size: int, threads: int) -> int:
    return min(max(-(-size // threads), LEAST_SHARE), BUFFER_SIZE)
