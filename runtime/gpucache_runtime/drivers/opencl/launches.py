"""Enqueues many launches, with no Python between one and the next."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from ctypes import c_void_p

import numpy as np
import pyopencl as cl

from gpucache_runtime.drivers.gathered import GatheredSizes
from gpucache_runtime.drivers.opencl.errors import check_status
from gpucache_runtime.drivers.opencl.kernels import Call, KernelLaunch, api, enqueue_with_event


class Enqueuer:
    """A driver that compiles at a first launch reports a failure in its event alone. So the first run adds `events`."""

    def __init__(self, events: list[cl.Event]) -> None:
        self._events, self._proven = events, False

    def enqueue(self, calls: Iterable[Call]) -> None:
        if self._proven:
            _call_each("clEnqueueNDRangeKernel", calls)
        else:
            self._events.extend(map(enqueue_with_event, calls))
            self._proven = True


class LooseLaunches:
    """Their grids lie in one array, and their ints are set from the gathered sizes."""

    def __init__(self, launches: Sequence[KernelLaunch], queue: cl.CommandQueue, events: list[cl.Event]) -> None:
        operations = [launch.operation for launch in launches]
        self._launches, self._sizes, self._enqueuer = launches, GatheredSizes(operations), Enqueuer(events)
        self._grids = np.array([operation.grid for operation in operations], np.uintp)
        self._group_sizes = np.array([operation.work_group[0] for operation in operations])
        grids = zip(launches, self._grids, strict=True)
        self._calls = [launch.call(queue, c_void_p(grid.ctypes.data)) for launch, grid in grids]
        self._busy: list[Call] = []
        self._settings: dict[int, list[Call]] = defaultdict(list)
        """By the size that they set."""
        for size, call in (setting for launch in launches for setting in launch.settings(self._sizes)):
            self._settings[size].append(call)
        self._held: dict[int, int] = {}
        """The values of those sizes that the kernels have."""

    def resize(self, sizes: Sequence[int]) -> None:
        groups = self._sizes.take(sizes)
        self._grids[:, 0] = groups * self._group_sizes
        self._busy = list(itertools.compress(self._calls, (groups > 0).tolist()))
        for size, calls in self._settings.items():
            if self._held.get(size) != sizes[size]:
                _call_each("clSetKernelArg", calls)
                self._held[size] = sizes[size]

    def enqueue(self) -> None:
        self._enqueuer.enqueue(self._busy)


def _call_each(name: str, calls: Iterable[Call]) -> None:
    check_status(next(filter(None, itertools.starmap(getattr(api, name), calls)), 0), name)
