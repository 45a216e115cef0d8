"""Launches that follow each other are one graph, and host data goes through pinned memory."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from ctypes import byref, c_float, c_size_t, c_ubyte, c_void_p
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucache_runtime.drivers import dlpack
from gpucache_runtime.drivers.backend import Action, Memory, Staging
from gpucache_runtime.drivers.cuda.borrowing import Loan, borrow
from gpucache_runtime.drivers.cuda.card import Card, Pointer, order
from gpucache_runtime.drivers.cuda.graphs import Graph, GraphLaunch, LooseLaunches, Module
from gpucache_runtime.drivers.cuda.library import Handles, create, cuda
from gpucache_runtime.drivers.cuda.transfers import LARGE, NON_BLOCKING, Landing, PinnedStaging, RingStaging
from gpucache_runtime.errors import BinaryRefused, DeviceError, DeviceMemoryError, InputError
from gpucache_schema import Operation, Program, TensorDescriptor
from gpucache_schema.payload import CHUNK_SIZE, Bytes

VECTOR_ALIGNMENT = 16
"""Kernels load up to this many bytes at once."""
_RECORD_AS_NODE = 1


class CudaBackend:
    def __init__(self, card: Card) -> None:
        self._card, self.queue = card, card.stream
        self._landings: dict[int, Landing] = {}
        """By the address of their port."""

    @cached_property
    def _handles(self) -> Handles:
        return Handles(self._card.context)

    @cached_property
    def _own_stream(self) -> c_void_p:
        """Graphs are captured on it, so no other thread's work gets into them."""
        return self._handles.own("cuStreamDestroy_v2", create(cuda.cuStreamCreate, NON_BLOCKING))

    def active(self) -> AbstractContextManager[None]:
        return self._card.context

    def share_queue(self, shared: bool) -> None:
        queue = self._card.stream if shared else self._own_stream
        if shared:
            order(self.queue, queue)
        self.queue = queue

    def allocate(self, size: int) -> Pointer:
        return self._card.allocate(size)

    arena = allocate

    def view(self, memory: Pointer, offset: int, size: int) -> Pointer:
        return Pointer(memory.address + offset, memory.owner)

    def image(self, descriptor: TensorDescriptor) -> Memory:
        raise DeviceError("the CUDA driver has no images; they need NVIDIA's OpenCL driver")

    def write(self, memory: Pointer, data: Bytes, offset: int = 0) -> None:
        # Weights come a chunk at a time, and whoever loads many has shared those out already.
        array = np.frombuffer(data, np.uint8)
        self._card.ring.upload(memory.address + offset, array, self.queue, alone=array.size <= CHUNK_SIZE)

    def write_later(self, memory: Pointer, array: NDArray[Any]) -> None:
        array = np.ascontiguousarray(array)
        if array.nbytes < LARGE:
            self._card.ring.upload(memory.address, array, self.queue)
            return
        if memory.address not in self._landings:
            self._landings[memory.address] = Landing(self._card, array.nbytes, self._handles)
        self._landings[memory.address].send(memory, array, self.queue)

    def read(self, memory: Pointer, size: int, offset: int = 0) -> memoryview:
        data = np.empty(size, np.uint8)
        self._card.ring.download(data, memory.address + offset, self.queue)
        return data.data

    def copy(self, to: Pointer, source: Pointer, size: int) -> None:
        cuda.cuMemcpyDtoDAsync_v2(to.at(), source.at(), c_size_t(size), self.queue)

    def fill(self, memory: Pointer, byte: int, size: int) -> None:
        cuda.cuMemsetD8Async(memory.at(), c_ubyte(byte), c_size_t(size), self.queue)

    def staging(self, size: int) -> Staging:
        if size < LARGE:
            return PinnedStaging(size, self._handles, lambda: self.queue)
        return RingStaging(self._card, lambda: self.queue)

    def load(self, program: Program, binary: bytes | None) -> Module:
        if binary is None:
            from gpucache_runtime.drivers.cuda.compiler import cubin

            binary = cubin(program, self._card.info)
        try:
            handle = self._handles.own("cuModuleUnload", create(cuda.cuModuleLoadData, binary))
        except DeviceMemoryError:
            raise
        except DeviceError as error:
            raise BinaryRefused(f"the driver refused the compiled program ({error})") from error
        return Module(handle, overlaps=program.overlaps)

    def recompiled(self, program: Module) -> None:
        """A cubin is machine code."""

    def launch(self, program: Module, operation: Operation, memories: Sequence[Pointer]) -> GraphLaunch:
        return GraphLaunch(program, operation, [memory.address for memory in memories])

    def loose(self, launches: Sequence[GraphLaunch]) -> LooseLaunches:
        return LooseLaunches(launches, lambda: self.queue)

    def batch(self, launches: Sequence[GraphLaunch]) -> Action:
        with Graph(self._own_stream, self._card.context) as graph:
            for position, launch in enumerate(launches):
                graph.add(launch, early=position > 0)
        return lambda: cuda.cuGraphLaunch(graph.executable, self.queue)

    def timed(self, launches: Sequence[GraphLaunch]) -> Callable[[], list[float]]:
        events = [self._handles.own("cuEventDestroy_v2", create(cuda.cuEventCreate, 0)) for _ in (None, *launches)]
        with Graph(self._own_stream, self._card.context) as graph:
            cuda.cuEventRecordWithFlags(events[0], self._own_stream, _RECORD_AS_NODE)
            for launch, event in zip(launches, events[1:], strict=True):
                graph.add(launch, early=False)
                cuda.cuEventRecordWithFlags(event, self._own_stream, _RECORD_AS_NODE)

        def run() -> list[float]:
            cuda.cuGraphLaunch(graph.executable, self.queue)
            self.wait()
            return [_seconds(start, end) for start, end in itertools.pairwise(events)]

        return run

    def adopt(self, value: Any, descriptor: TensorDescriptor, what: str) -> Pointer:
        if isinstance(value, Pointer):
            return value
        return borrow(value, descriptor, self._card, what)

    def dlpack_device(self) -> tuple[int, int]:
        return dlpack.CUDA, self._card.ordinal

    def lend(self, memory: Pointer, stream: int | None) -> tuple[int, int]:
        if stream != dlpack.NO_STREAM:
            order(self.queue, c_void_p(stream or dlpack.DEFAULT_STREAM))
        return memory.address, self.queue.value or 0

    def is_aligned(self, memory: Pointer) -> bool:
        return memory.address % VECTOR_ALIGNMENT == 0

    def check_access(self, memory: Pointer, written: bool, what: str) -> None:
        if written and isinstance(memory.owner, Loan) and memory.owner.read_only:
            raise InputError(f"{what} was given memory that kernels may not write")

    def address(self, memory: Pointer) -> tuple[int, int]:
        return 0, memory.address

    def set_memory(self, launch: GraphLaunch, position: int, memory: Pointer) -> None:
        launch.set(position, memory.address)

    def follow(self, queue: c_void_p, what: str) -> None:
        if queue is not self.queue:
            raise InputError(f"{what} was given a tensor of another card; make it with device=model.device")

    def flush(self) -> None:
        """CUDA starts work unasked."""

    def used_until(self, memory: Pointer, owner: object, event: None) -> None:
        if isinstance(loan := memory.owner, Loan):
            self._card.hold(loan)  # Otherwise the lender might give the memory to another array meanwhile.
            if loan.stream:
                order(self.queue, c_void_p(loan.stream))

    def wait(self) -> None:
        cuda.cuStreamSynchronize(self.queue)
        if self.queue is self._card.stream:
            self._card.release_finished()

    def close(self) -> None:
        """Memory is freed with its last reference, which a caller's tensor may hold."""
        self._landings.clear()
        self._handles.own("cuStreamSynchronize", self.queue)  # Before the kernels go.
        self._handles.close()


def _seconds(start: c_void_p, end: c_void_p) -> float:
    milliseconds = c_float()
    cuda.cuEventElapsedTime(byref(milliseconds), start, end)
    return milliseconds.value * 1e-3
