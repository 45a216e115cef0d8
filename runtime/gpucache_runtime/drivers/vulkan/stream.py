"""Gathers what a backend is given, so that the copies and launches of a run become one command buffer."""

import itertools
from collections.abc import Sequence

from gpucache_runtime.drivers.vulkan.commands import Command
from gpucache_runtime.drivers.vulkan.timeline import Recording, Timeline

MAX_RECORDINGS = 256


class Work:
    """Commands that are given together. If they will be given again, so will the command buffer that has them."""

    def __init__(self, commands: Sequence[Command], *, repeats: bool = False) -> None:
        self.commands, self.repeats = commands, repeats


class Stream:
    """One for each device. Its work runs in the order in which it was added, whoever added it."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self._waiting: list[Work] = []
        self._recordings: dict[tuple[Work, ...], Recording] = {}
        """Those of whoever added the work that is waiting."""

    def add(self, work: Work, recordings: dict[tuple[Work, ...], Recording]) -> None:
        """`recordings` are the caller's to keep, and to clear when the memory in them is to be freed."""
        with self.timeline.lock:
            if recordings is not self._recordings or work in self._waiting:
                self.flush()
            self._recordings = recordings
            self._waiting.append(work)

    def flush(self) -> int:
        """Submit what is waiting. Returns the number on the timeline at which it is done."""
        with self.timeline.lock:
            if self._waiting:
                waiting, self._waiting = self._waiting, []
                stretches = itertools.groupby(waiting, lambda work: work.repeats)
                try:
                    self.timeline.submit([self._recording(tuple(works)) for _, works in stretches])
                finally:
                    self._recordings = {}
            return self.timeline.submitted

    def is_idle(self) -> bool:
        with self.timeline.lock:
            return not self._waiting and self.timeline.reached() == self.timeline.submitted

    def wait(self) -> None:
        self.timeline.wait(self.flush())

    def _recording(self, works: tuple[Work, ...]) -> Recording:
        """The one that was used longest ago makes room."""
        known = self._recordings
        recording = known.pop(works, None) or self.timeline.record([each for work in works for each in work.commands])
        if works[0].repeats:
            known[works] = recording
            if len(known) > MAX_RECORDINGS:
                del known[next(iter(known))]
        return recording
