"""Launches whose grids and ints follow the model's sizes."""

from collections.abc import Callable, Sequence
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
        self._launches, self._sizes, self._make_room = launches, sizes, make_room
        self._batcher: Batcher = batcher or backend.batch
        self._record_after = 0 if batcher else RECORD_AFTER
        self._watch = Watch(sizes, (size for launch in launches for size in launch.operation.sizes()))
        self._loose = backend.loose(launches)
        self._values: list[int] = []
        """As they were at the last change. Another signature may have worked with others since."""
        self._runs = 0
        self._run: Action = self._loose.enqueue

    def __call__(self) -> None:
        try:
            if self._watch.changed():
                self._make_room()
                self._values, self._runs, self._run = self._sizes.values.copy(), 0, self._loose.enqueue
                self._loose.resize(self._values)
            if self._runs == self._record_after:
                self._run = self._recorded()
        except BaseException:
            self._watch.forget()
            raise
        self._runs += 1
        self._run()

    def _recorded(self) -> Action:
        busy = [launch for launch in self._launches if launch.operation.has_work(self._values)]
        for launch in busy:
            if launch.operation.is_sized:
                launch.resize(self._values)
        return self._batcher(busy) if busy else lambda: None
