"""On a CPU, many operations run in one launch of their program's dispatcher, which follows a script.

A launch costs a CPU's driver several microseconds, and waking its other threads several tens. The dispatcher's threads
stay awake instead. fbs/operation.fbs describes the script.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from gpucache_runtime.drivers.backend import Memory, packed_scalars, sized_ints
from gpucache_runtime.drivers.opencl.kernels import KernelLaunch, SvmPointer
from gpucache_runtime.drivers.opencl.launches import Enqueuer
from gpucache_runtime.drivers.opencl.views import within_whole
from gpucache_schema import Operation
from gpucache_schema.dispatcher import BUFFERS, COUNTER_WORDS, OFFSET_BITS, dispatch

WORK_PER_CORE = 1 << 28
"""A sequence ends after this much, some milliseconds. A thread that has given up waiting is back for the next."""
_HEAD = 3
"""The words of a call before its arguments: its routine, its work groups, and the number of those arguments."""
_NO_BUFFER = bytes(8)


class Routine:
    """An operation that a dispatcher calls, with its arguments."""

    def __init__(self, program: cl.Program, operation: Operation, memories: Sequence[Memory]) -> None:
        self.program, self.operation = program, operation
        self.places = [_place(memory) for memory in memories]
        scalars = [int.from_bytes(scalar, "little", signed=True) for scalar in packed_scalars(operation.arguments)]
        count = len(memories) + len(scalars)
        self.words = [operation.routine, operation.grid[0], count, *[0] * len(memories), *scalars]
        """Its call. Each script fills in the buffers."""
        self.sized = [(_HEAD + position, size) for position, size in sized_ints(operation.arguments)]
        """The words that follow a size, each with the index of that size."""
        if operation.is_sized:
            self.sized.append((1, operation.groups))

    def resize(self, sizes: Sequence[int]) -> None:
        for position, size in self.sized:
            self.words[position] = sizes[size]

    def set(self, position: int, memory: Memory) -> None:
        self.places[position] = _place(memory)


class ScriptedLaunch:
    """One launch of a dispatcher. The routines are of one program, and lie in at most BUFFERS buffers."""

    def __init__(self, routines: Sequence[Routine], queue: cl.CommandQueue, cores: int) -> None:
        buffers = {key: buffer for routine in routines for key, buffer, _ in routine.places}
        numbers = {key: number << OFFSET_BITS for number, key in enumerate(buffers)}
        words, self._positions, self._sizes = [0] * COUNTER_WORDS, list[int](), list[int]()
        for routine in routines:
            start = len(words) + _HEAD
            self._positions += [len(words) + position for position, _ in routine.sized]
            self._sizes += [size for _, size in routine.sized]
            words += routine.words
            words[start : start + len(routine.places)] = [numbers[key] + offset for key, _, offset in routine.places]
        self._context, self._words = queue.context, np.array([*words, 0], np.int64)
        self._script = self._uploaded()
        self.operation = dispatch(min(cores, max(routine.operation.grid[0] for routine in routines)))
        memories = [self._script, *buffers.values(), *[_NO_BUFFER] * (BUFFERS - len(buffers))]
        self._launch = KernelLaunch(routines[0].program, self.operation, memories)
        self.call, self.enqueue = self._launch.call, self._launch.enqueue

    def resize(self, sizes: Sequence[int]) -> None:
        if self._sizes:
            self._words[self._positions] = [sizes[size] for size in self._sizes]
            self._script = self._uploaded()  # A new one, as a run may still be following the last.
            self._launch.set(0, self._script)

    def _uploaded(self) -> cl.Buffer:
        return cl.Buffer(self._context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=self._words)


class Sequences:
    """Routines and kernels in their order, as few launches. It serves as a batch and as loose launches."""

    def __init__(
        self, steps: Sequence[Routine | KernelLaunch], queue: cl.CommandQueue, cores: int, events: list[cl.Event]
    ) -> None:
        self._steps, self._queue, self._cores, self._enqueuer = steps, queue, cores, Enqueuer(events)
        self._launches: list[ScriptedLaunch | KernelLaunch] = []
        self._sizes: Sequence[int] = ()

    def forget(self) -> None:
        """A routine has other memory now, so the scripts are written again."""
        self._launches = []

    def resize(self, sizes: Sequence[int]) -> None:
        self._sizes = sizes
        for launch in self._launches:
            if isinstance(launch, ScriptedLaunch) or launch.operation.is_sized:
                launch.resize(sizes)

    def enqueue(self) -> None:
        if not self._launches:
            self._launches = list(self._joined())
            if self._sizes:
                self.resize(self._sizes)
        busy = (launch for launch in self._launches if not self._sizes or launch.operation.has_work(self._sizes))
        self._enqueuer.enqueue([launch.call(self._queue) for launch in busy])

    def _joined(self) -> Iterator[ScriptedLaunch | KernelLaunch]:
        for run in runs(self._steps, self._cores):
            yield run[0] if isinstance(run[0], KernelLaunch) else ScriptedLaunch(run, self._queue, self._cores)


def runs(steps: Iterable[Routine | KernelLaunch], cores: int) -> Iterator[list[Any]]:
    """The steps that go into each launch: a kernel alone, or routines."""
    run, buffers, work = list[Any](), set[int](), 0
    for step in steps:
        own = {key for key, _, _ in step.places} if isinstance(step, Routine) else set()
        if run and not (_may_follow(step, run[-1]) and len(buffers | own) <= BUFFERS and work < WORK_PER_CORE * cores):
            yield run
            run, buffers, work = [], set(), 0
        run.append(step)
        buffers |= own
        work += step.operation.flops + 8 * step.operation.traffic
    if run:
        yield run


def _may_follow(step: Routine | KernelLaunch, last: Routine | KernelLaunch) -> bool:
    return isinstance(step, Routine) and isinstance(last, Routine) and step.program is last.program


def _place(memory: Memory) -> tuple[int, Memory, int]:
    """The buffer that the dispatcher is given for it, after a key for that buffer, and the offset in it."""
    if isinstance(memory, SvmPointer):
        return memory.address, memory, 0
    whole, offset = within_whole(memory)
    return whole.int_ptr, whole, offset
