"""Bytes to and from the device. Where it shares the host's memory and is idle, they are written in place."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucache_runtime.drivers.vulkan.commands import copy
from gpucache_runtime.drivers.vulkan.memory import Allocator, Span
from gpucache_runtime.drivers.vulkan.stream import Stream, Work
from gpucache_schema import TensorDescriptor
from gpucache_schema.payload import CHUNK_SIZE

PIECES_IN_FLIGHT = 8
"""Of each size. They bound the host memory that transfers of any length take."""


class Transfers:
    """For bytes that move once, in pieces of host memory that take turns. Several threads may use it at once."""

    def __init__(self, stream: Stream, host: Allocator) -> None:
        self.stream, self.host = stream, host
        self._pieces: dict[int, deque[tuple[Span, int]]] = {}
        """By their size, each with the number on the timeline from which it is free."""
        self._lock = threading.Lock()

    def write_in_place(self, to: Span, array: NDArray[Any]) -> bool:
        """False if that is not possible now."""
        if possible := to.block.mapped is not None and self.stream.is_idle():
            np.ndarray(array.shape, array.dtype, to.on_host)[...] = array
        return possible

    def upload(self, to: Span, data: NDArray[np.uint8]) -> None:
        if self.write_in_place(to, data):
            return
        for start in range(0, data.size, CHUNK_SIZE):
            part = data[start : start + CHUNK_SIZE]
            with self._piece(part.size) as piece:
                piece.on_host[:] = part
                self.stream.add(Work([copy(to.part(start, part.size), piece)]), {})

    def download(self, data: NDArray[np.uint8], source: Span) -> None:
        for start in range(0, data.size, CHUNK_SIZE):
            part = data[start : start + CHUNK_SIZE]
            with self._piece(part.size) as piece:
                self.stream.add(Work([copy(piece, source.part(start, part.size))]), {})
                self.stream.wait()
                part[:] = piece.on_host

    @contextmanager
    def _piece(self, size: int) -> Iterator[Span]:
        room, timeline = 1 << max((size - 1).bit_length(), 12), self.stream.timeline
        with self._lock:
            used = self._pieces.setdefault(room, deque())
            reuse = used and (len(used) >= PIECES_IN_FLIGHT or used[0][1] <= timeline.reached())
            piece, free_from = used.popleft() if reuse else (self.host.allocate(room), 0)
        timeline.wait(free_from)
        yield piece.part(0, size)
        used.append((piece, self.stream.flush()))


class PortStaging:
    """Its copy is the same in every run, and so becomes a part of the run's command buffer."""

    _fetched: NDArray[Any]

    def __init__(self, size: int, transfers: Transfers, add: Callable[[Work], None]) -> None:
        self._size, self._transfers, self._add = size, transfers, add
        self._last: tuple[tuple[Span, Span], Work] | None = None

    @cached_property
    def _host(self) -> Span:
        return self._transfers.host.allocate(self._size)

    def send(self, memory: Span, array: NDArray[Any]) -> None:
        if not self._transfers.write_in_place(memory, array):
            np.ndarray(array.shape, array.dtype, self._host.on_host)[...] = array
            self._copy(memory, self._host.part(0, array.nbytes))

    def fetch(self, memory: Span, descriptor: TensorDescriptor) -> None:
        self._fetched = np.ndarray(descriptor.shape, descriptor.dtype.numpy, self._host.on_host)
        self._copy(self._host, memory.part(0, self._fetched.nbytes))

    def result(self) -> NDArray[Any]:
        return self._fetched.copy()

    def _copy(self, to: Span, source: Span) -> None:
        if self._last is None or self._last[0] != (to, source):
            self._last = (to, source), Work([copy(to, source)], repeats=True)
        self._add(self._last[1])
