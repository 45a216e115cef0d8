"""Launches that follow each other are one graph, and ports go through pinned memory."""

import ctypes
import itertools
import weakref
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from ctypes import byref, c_float, c_size_t, c_ubyte, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucache_runtime.drivers.backend import MAX_PINNED, Action, Memory, Staging
from gpucache_runtime.drivers.cuda.graphs import GraphLaunch, Module, capture
from gpucache_runtime.drivers.cuda.library import create, cuda, current
from gpucache_runtime.errors import BinaryRefused, DeviceError
from gpucache_runtime.forks import inherited
from gpucache_schema import Operation, Program, TensorDescriptor
from gpucache_schema.payload import Bytes

_NON_BLOCKING = 1
_RECORD_AS_NODE = 1


class CudaBackend:
    """A Memory is a device address."""

    def __init__(self, context: c_void_p) -> None:
        self._context = context
        self._owned: list[tuple[str, c_void_p]] = []
        """Each handle, with the function that frees it."""
        self._release = weakref.finalize(self, _release, self._context, self._owned)
        self._release.atexit = False
        with self.active():
            self._stream = self._own("cuStreamDestroy_v2", create(cuda.cuStreamCreate, _NON_BLOCKING))

    def _own(self, free: str, handle: c_void_p) -> c_void_p:
        self._owned.append((free, handle))
        return handle

    def active(self) -> AbstractContextManager[None]:
        return current(self._context)

    def allocate(self, size: int) -> Memory:
        return self._own("cuMemFree_v2", create(cuda.cuMemAlloc_v2, c_size_t(size))).value

    arena = allocate

    def view(self, memory: Memory, offset: int, size: int) -> Memory:
        return memory + offset

    def image(self, descriptor: TensorDescriptor) -> Memory:
        raise DeviceError("the CUDA driver has no images; use executor='opencl'")

    def write(self, memory: Memory, data: Bytes, offset: int = 0) -> None:
        if len(data):  # A copy from pageable memory has read its source when it returns.
            source = c_void_p(np.frombuffer(data, np.uint8).ctypes.data)
            cuda.cuMemcpyHtoDAsync_v2(c_void_p(memory + offset), source, c_size_t(len(data)), self._stream)

    def read(self, memory: Memory, size: int, offset: int = 0) -> memoryview:
        data = np.empty(size, np.uint8)
        if size:
            destination = c_void_p(data.ctypes.data)
            cuda.cuMemcpyDtoHAsync_v2(destination, c_void_p(memory + offset), c_size_t(size), self._stream)
            self.wait()
        return data.data

    def fill(self, memory: Memory, byte: int, size: int) -> None:
        cuda.cuMemsetD8Async(c_void_p(memory), c_ubyte(byte), c_size_t(size), self._stream)

    def staging(self, descriptor: TensorDescriptor) -> Staging:
        size = descriptor.nbytes
        if size > MAX_PINNED:
            return _Staging(np.empty(descriptor.shape, descriptor.dtype.numpy), self._stream)
        pinned = self._own("cuMemFreeHost", create(cuda.cuMemHostAlloc, c_size_t(size), 0))
        data = np.ctypeslib.as_array(ctypes.cast(pinned, ctypes.POINTER(c_ubyte)), (size,))
        return _Staging(data.view(descriptor.dtype.numpy).reshape(descriptor.shape), self._stream)

    def load(self, program: Program, binary: bytes | None) -> Module:
        try:
            handle = self._own("cuModuleUnload", create(cuda.cuModuleLoadData, binary))
        except DeviceError as error:
            raise BinaryRefused(f"the driver refused the compiled program ({error})") from error
        return Module(handle, overlaps=program.overlaps)

    def launch(self, program: Module, operation: Operation, memories: Sequence[Memory]) -> GraphLaunch:
        return GraphLaunch(program, operation, memories)

    def batch(self, launches: Sequence[GraphLaunch]) -> Action:
        def enqueue() -> None:
            for position, launch in enumerate(launches):
                launch.enqueue(self._stream, early=position > 0)

        return self._graph(enqueue)

    def timed(self, launches: Sequence[GraphLaunch]) -> Callable[[], list[float]]:
        events = [self._own("cuEventDestroy_v2", create(cuda.cuEventCreate, 0)) for _ in range(len(launches) + 1)]

        def enqueue() -> None:
            cuda.cuEventRecordWithFlags(events[0], self._stream, _RECORD_AS_NODE)
            for launch, event in zip(launches, events[1:], strict=True):
                launch.enqueue(self._stream, early=False)
                cuda.cuEventRecordWithFlags(event, self._stream, _RECORD_AS_NODE)

        def run() -> list[float]:
            replay()
            self.wait()
            return [_seconds(start, end) for start, end in itertools.pairwise(events)]

        replay = self._graph(enqueue)
        return run

    def _graph(self, enqueue: Callable[[], None]) -> Action:
        graph, stream = self._own("cuGraphExecDestroy", capture(self._stream, enqueue)), self._stream
        return lambda: cuda.cuGraphLaunch(graph, stream)

    def wait(self) -> None:
        cuda.cuStreamSynchronize(self._stream)

    def close(self) -> None:
        self._release()


class _Staging:
    def __init__(self, array: NDArray[Any], stream: c_void_p) -> None:
        self._array, self._stream = array, stream
        self._host, self._size = c_void_p(array.ctypes.data), c_size_t(array.nbytes)

    def send(self, memory: Memory, array: NDArray[Any]) -> None:
        self._array[...] = array
        cuda.cuMemcpyHtoDAsync_v2(c_void_p(memory), self._host, self._size, self._stream)

    def fetch(self, memory: Memory) -> None:
        cuda.cuMemcpyDtoHAsync_v2(self._host, c_void_p(memory), self._size, self._stream)

    def result(self) -> NDArray[Any]:
        return self._array.copy()


def _seconds(start: c_void_p, end: c_void_p) -> float:
    milliseconds = c_float()
    cuda.cuEventElapsedTime(byref(milliseconds), start, end)
    return milliseconds.value * 1e-3


def _release(context: c_void_p, owned: list[tuple[str, c_void_p]]) -> None:
    if not inherited():
        with suppress(DeviceError), current(context):  # After a kernel's fault every call fails.
            while owned:
                free, handle = owned.pop()
                getattr(cuda, free)(handle)
