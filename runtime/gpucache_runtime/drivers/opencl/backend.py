"""A run is a loop of enqueues."""

import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from gpucache_runtime.drivers import dlpack
from gpucache_runtime.drivers.backend import Action, Loose, Memory, Staging
from gpucache_runtime.drivers.opencl import external
from gpucache_runtime.drivers.opencl.errors import status_name, using_driver
from gpucache_runtime.drivers.opencl.images import create_image
from gpucache_runtime.drivers.opencl.kernels import KernelLaunch
from gpucache_runtime.drivers.opencl.launches import Enqueuer, LooseLaunches
from gpucache_runtime.drivers.opencl.programs import build
from gpucache_runtime.drivers.opencl.sequences import Routine, ScriptedLaunch, Sequences
from gpucache_runtime.drivers.opencl.transfers import DirectStaging, PinnedStaging, to_device, to_host
from gpucache_runtime.drivers.opencl.views import sub_buffer
from gpucache_runtime.errors import DeviceError, InputError
from gpucache_schema import DeviceLimits, Operation, Program, TensorDescriptor
from gpucache_schema.payload import Bytes

MAX_PINNED = 256 << 20
"""A larger port is copied from pageable memory, as page-locked memory is taken from the whole machine."""
_COMPLETE = cl.command_execution_status.COMPLETE


class OpenCLBackend:
    def __init__(self, queue: cl.CommandQueue, limits: DeviceLimits) -> None:
        self.queue, self._limits = queue, limits
        self._discrete = not queue.device.host_unified_memory
        self._events: list[cl.Event] = []
        """Of the commands whose outcome has not been looked at yet."""
        self._sequences = weakref.WeakSet[Sequences]()
        self._writing = threading.Lock()
        """PoCL 3 can crash if two threads write to one new buffer. The queue runs one write at a time anyway."""

    def active(self) -> AbstractContextManager[None]:
        return using_driver()

    def allocate(self, size: int) -> Memory:
        return cl.Buffer(self.queue.context, cl.mem_flags.READ_WRITE, size)

    def arena(self, size: int) -> Memory:
        return self.allocate(size)

    def view(self, memory: Memory, offset: int, size: int) -> Memory:
        return sub_buffer(memory, offset, max(size, 1))

    def image(self, descriptor: TensorDescriptor) -> Memory:
        return create_image(self.queue.context, descriptor, self._limits)

    def write(self, memory: Memory, data: Bytes, offset: int = 0) -> None:
        if len(data):
            with self._writing:
                to_device(self.queue, memory, data, offset)

    def write_later(self, memory: Memory, array: NDArray[Any]) -> None:
        self._events.append(to_device(self.queue, memory, array.copy(), wait=False))

    def read(self, memory: Memory, size: int, offset: int = 0) -> memoryview:
        data = np.empty(size, np.uint8)
        if size:
            self._events.append(to_host(self.queue, memory, data, offset, wait=False))
            self.wait()
        return data.data

    def copy(self, to: Memory, source: Memory, size: int) -> None:
        self._events.append(cl.enqueue_copy(self.queue, to, source, byte_count=size))

    def fill(self, memory: Memory, byte: int, size: int) -> None:
        if isinstance(memory, cl.Image):
            self.write(memory, bytes([byte]) * size)
        elif size:
            cl.enqueue_fill_buffer(self.queue, memory, bytes([byte]), 0, size)

    def staging(self, size: int) -> Staging:
        if self._discrete and size <= MAX_PINNED:
            return PinnedStaging(self.queue, size, self._events)
        return DirectStaging(self.queue, self._events)

    def load(self, program: Program, binary: bytes | None) -> cl.Program:
        return build(self.queue, program, binary)

    def recompiled(self, program: cl.Program) -> None:
        """OpenCL does not say."""

    def launch(self, program: cl.Program, operation: Operation, memories: Sequence[Memory]) -> Routine | KernelLaunch:
        return (Routine if operation.routine else KernelLaunch)(program, operation, memories)

    def loose(self, launches: Sequence[Any]) -> Loose:
        return self._sequences_of(launches) or LooseLaunches(launches, self.queue, self._events)

    def batch(self, launches: Sequence[Any]) -> Action:
        if sequences := self._sequences_of(launches):
            return sequences.enqueue
        return partial(Enqueuer(self._events).enqueue, [launch.call(self.queue) for launch in launches])

    def _sequences_of(self, launches: Sequence[Routine | KernelLaunch]) -> Sequences | None:
        """None if there are no routines among them."""
        if not any(launch.operation.routine for launch in launches):
            return None
        self._sequences.add(sequences := Sequences(launches, self.queue, self._limits.compute_units, self._events))
        return sequences

    def timed(self, launches: Sequence[Routine | KernelLaunch]) -> Callable[[], list[float]]:
        queue = cl.CommandQueue(self.queue.context, self.queue.device, cl.command_queue_properties.PROFILING_ENABLE)

        def run() -> list[float]:
            self.wait()
            cores = self._limits.compute_units
            singly = [ScriptedLaunch([x], queue, cores) if isinstance(x, Routine) else x for x in launches]
            events = [launch.enqueue(queue) for launch in singly]
            cl.wait_for_events(events)
            return [(event.profile.end - event.profile.start) * 1e-9 for event in events]

        return run

    def adopt(self, value: Any, descriptor: TensorDescriptor, what: str) -> Memory:
        return external.checked_memory(value, descriptor, self.queue, what)

    def set_memory(self, launch: Routine | KernelLaunch, position: int, memory: Memory) -> None:
        launch.set(position, memory)
        for sequences in self._sequences:
            sequences.forget()

    def share_queue(self, shared: bool) -> None:
        """It stays on the device's queue, on which callers may order their own work around a run."""

    def is_aligned(self, memory: Memory) -> bool:
        return True

    def dlpack_device(self) -> tuple[int, int]:
        return dlpack.OPENCL, 0

    def lend(self, memory: Memory, stream: int | None) -> tuple[int, int]:
        raise BufferError("a tensor in OpenCL's memory cannot be lent; take a copy with from_dlpack(x, device='cpu')")

    def check_access(self, memory: Memory, written: bool, what: str) -> None:
        if memory.flags & (cl.mem_flags.READ_ONLY if written else cl.mem_flags.WRITE_ONLY):
            raise InputError(f"{what} was given memory that kernels may not {'write' if written else 'read'}")

    def address(self, memory: Memory) -> tuple[int, int]:
        return (memory.associated_memobject or memory).int_ptr, memory.offset

    def follow(self, queue: cl.CommandQueue, what: str) -> None:
        if queue != self.queue:
            external.check_context(queue.context, self.queue, what)
            marker = cl.enqueue_marker(queue)
            queue.flush()
            cl.enqueue_barrier(self.queue, wait_for=[marker])

    def used_until(self, memory: Memory, owner: object, event: cl.Event) -> None:
        if hasattr(owner, "add_event"):  # An Array has it.
            owner.add_event(event)

    def flush(self) -> cl.Event:
        """It also forgets what has finished well."""
        marker = cl.enqueue_marker(self.queue)
        self.queue.flush()
        statuses = (event.command_execution_status for event in self._events)
        del self._events[: next((n for n, status in enumerate(statuses) if status != _COMPLETE), len(self._events))]
        return marker

    def wait(self) -> None:
        self.queue.finish()
        status = min([event.command_execution_status for event in self._events], default=_COMPLETE)
        self._events.clear()
        if status < _COMPLETE:
            raise DeviceError(f"a kernel failed on the device ({status_name(status)})")

    def close(self) -> None:
        """Memory objects are freed with their last reference, which a caller's tensor may hold."""
        self._events.clear()
