"""Launches whose grids and ints follow the model's sizes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

from gpucache_runtime.drivers.backend import Action, Backend, Launch
from gpucache_runtime.sizes import Sizes, Watch

Batcher: TypeAlias = Callable[[Sequence[Launch]], Action]

RECORD_AFTER = 3
"""Runs with the same sizes. Recording a batch costs a driver as much as several runs without one do."""


class SizedBatch:
    """Enqueues its launches one by one while their sizes keep changing, and as one batch once those have settled.

    `make_room` is called for each change, before the first launch. A `batcher` takes the launches in every run.
    """

    def __init__(
        self, launches: Sequence[Launch], sizes: Sizes, backend: Backend, make_room: Action, batcher: Batcher | None
    ) -> None:
        self._values, self._backend, self._make_room = sizes.values, backend, make_room
        self._batcher: Batcher = batcher or backend.batch
        self._record_after = 0 if batcher else RECORD_AFTER
        self._launches = [(launch, launch.operation.groups) for launch in launches]
        self._watch = Watch(sizes, (size for launch in launches for size in launch.operation.sizes()))
        self._busy: list[Launch] = []
        """Those that have any work groups."""
        self._runs = 0
        self._batch: Action = _nothing

    def __call__(self) -> None:
        try:
            self._run()
        except BaseException:
            self._watch.forget()
            raise

    def _run(self) -> None:
        launches: Iterable[Launch] = self._busy
        if self._watch.changed():
            self._make_room()
            launches, self._runs = self._resized(), 0
        if self._runs == self._record_after:
            self._batch = self._batcher(busy) if (busy := list(launches)) else _nothing
        if self._runs < self._record_after:
            self._backend.enqueue(launches)
        else:
            self._batch()
        self._runs += 1

    def _resized(self) -> Iterator[Launch]:
        """One at a time, so that the device starts on the first while the host sees to the others."""
        values, self._busy = self._values, []
        for launch, groups in self._launches:
            if groups >= 0:
                if values[groups] <= 0:
                    continue
                launch.resize(values)
            self._busy.append(launch)
            yield launch


def _nothing() -> None:
    pass
