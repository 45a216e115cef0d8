"""What is given within `active()` is submitted when that ends, or when the host has to wait for it."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucache_runtime.drivers import dlpack
from gpucache_runtime.drivers.backend import Action, Memory, Staging
from gpucache_runtime.drivers.vulkan import binaries, commands
from gpucache_runtime.drivers.vulkan.card import Card
from gpucache_runtime.drivers.vulkan.launches import Batch, Dispatch, LooseDispatches, TimedDispatches
from gpucache_runtime.drivers.vulkan.memory import Span
from gpucache_runtime.drivers.vulkan.pipelines import Pipelines
from gpucache_runtime.drivers.vulkan.stream import Work
from gpucache_runtime.drivers.vulkan.timeline import Recording
from gpucache_runtime.drivers.vulkan.transfers import PortStaging
from gpucache_runtime.errors import DeviceError, InputError
from gpucache_runtime.forks import claim_driver
from gpucache_schema import BinaryFormat, DeviceLimits, Operation, Program, TensorDescriptor
from gpucache_schema.payload import Bytes


class VulkanBackend:
    def __init__(self, card: Card, limits: DeviceLimits) -> None:
        self._card, self._limits, self.queue = card, limits, card.stream
        self._recordings: dict[tuple[Work, ...], Recording] = {}
        self._batches: weakref.WeakSet[Batch] = weakref.WeakSet()
        """Those that may hold the addresses of memory."""

    @contextmanager
    def active(self) -> Iterator[None]:
        claim_driver()
        try:
            yield
        finally:
            self.queue.flush()

    def _add(self, work: Work) -> None:
        self.queue.add(work, self._recordings)

    def share_queue(self, shared: bool) -> None:
        """A device has one queue."""

    def allocate(self, size: int) -> Span:
        return self._card.memory.allocate(size)

    arena = allocate

    def view(self, memory: Span, offset: int, size: int) -> Span:
        return memory.part(offset, size)

    def image(self, descriptor: TensorDescriptor) -> Memory:
        raise DeviceError("gpucache has no image storages under Vulkan; use storage='auto', or an OpenCL device")

    def write(self, memory: Span, data: Bytes, offset: int = 0) -> None:
        array = np.frombuffer(data, np.uint8)
        self._card.transfers.upload(memory.part(offset, array.size), array)

    def write_later(self, memory: Span, array: NDArray[Any]) -> None:
        self.write(memory, np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)

    def read(self, memory: Span, size: int, offset: int = 0) -> memoryview:
        data = np.empty(size, np.uint8)
        self._card.transfers.download(data, memory.part(offset, size))
        return data.data

    def copy(self, to: Span, source: Span, size: int) -> None:
        if size:
            self._add(Work([commands.copy(to, source.part(0, size))]))

    def fill(self, memory: Span, byte: int, size: int) -> None:
        if size:
            self._add(Work([commands.fill(memory.part(0, size), byte)]))

    def staging(self, size: int) -> Staging:
        return PortStaging(size, self._card.transfers, self._add)

    def load(self, program: Program, binary: bytes | None) -> Pipelines:
        if binary is None:
            from gpucache_runtime.drivers.vulkan.slang import shaders_of

            return self._card.pipelines(shaders_of(program, self._limits))
        return self._card.pipelines(binaries.unpacked(binary))

    def recompiled(self, program: Pipelines) -> tuple[BinaryFormat, bytes] | None:
        return binaries.packed(program.renewed) if program.renewed else None

    def launch(self, program: Pipelines, operation: Operation, memories: Sequence[Span]) -> Dispatch:
        return Dispatch(self._card, program, operation, memories)

    def loose(self, launches: Sequence[Dispatch]) -> LooseDispatches:
        return LooseDispatches(launches, self._add)

    def batch(self, launches: Sequence[Dispatch]) -> Action:
        self._batches.add(batch := Batch(launches, self._add))
        return batch

    def timed(self, launches: Sequence[Dispatch]) -> Callable[[], list[float]]:
        return TimedDispatches(self._card, launches)

    def set_memory(self, launch: Dispatch, position: int, memory: Span) -> None:
        launch.set(position, memory)
        self._forget_recordings()

    def _forget_recordings(self) -> None:
        self.queue.flush()
        self._recordings.clear()
        for batch in self._batches:
            batch.work = None

    def adopt(self, value: Any, descriptor: TensorDescriptor, what: str) -> Span:
        if not isinstance(value, Span):
            raise InputError(f"{what} was given a {type(value).__name__}; under Vulkan it takes a DeviceTensor")
        return value

    def dlpack_device(self) -> tuple[int, int]:
        return dlpack.VULKAN, 0

    def lend(self, memory: Span, stream: int | None) -> tuple[int, int]:
        raise BufferError("a tensor in Vulkan's memory cannot be lent; take a copy with from_dlpack(x, device='cpu')")

    def is_aligned(self, memory: Span) -> bool:
        return True

    def check_access(self, memory: Span, written: bool, what: str) -> None:
        """All of its memory is its own."""

    def address(self, memory: Span) -> tuple[int, int]:
        return 0, memory.address

    def follow(self, queue: Any, what: str) -> None:
        if queue is not self.queue:
            raise InputError(f"{what} was given a tensor of another device; make it with device=model.device")

    def flush(self) -> None:
        self.queue.flush()

    def used_until(self, memory: Span, owner: object, event: None) -> None:
        """No other library has it."""

    def wait(self) -> None:
        self.queue.wait()

    def close(self) -> None:
        """Memory and pipelines go with their last reference, which a caller's tensor may hold."""
        with suppress(DeviceError):
            self._forget_recordings()
            self.wait()
