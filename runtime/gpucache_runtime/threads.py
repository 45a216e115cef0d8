"""Shares work that releases the GIL, such as copying, reading and hashing, among a few threads.

A ThreadPoolExecutor wakes its threads one after another, which costs more than many of these jobs take.
"""

import functools
import itertools
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import TypeAlias, TypeVar

MAX_THREADS = 8
"""More only wait for each other at the GIL."""

T = TypeVar("T")
R = TypeVar("R")
_Inbox: TypeAlias = SimpleQueue[Callable[[], None]]


def core_count() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    return min(core_count(), MAX_THREADS)


def free_threads() -> int:
    """This one, and the helpers that have nothing to do."""
    return 1 + len(_idle_helpers(os.getpid()))


def in_parallel(task: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """The result of `task` for each item, made here and by the helpers that are free.

    After an error no more tasks begin, and it is raised when none is running.
    """
    if len(items) < 2:
        return list(map(task, items))
    pending, finished = enumerate(items), itertools.count(1)
    results, errors, done = dict[int, R](), list[BaseException](), SimpleQueue[None]()

    def work() -> None:
        for position, item in pending:
            try:
                if not errors:
                    results[position] = task(item)
            except BaseException as error:
                errors.append(error)
            if next(finished) == len(items):
                done.put(None)

    idle = _idle_helpers(os.getpid())
    with suppress(IndexError):
        for _ in range(len(items) - 1):
            idle.pop().put(work)
    work()
    done.get()
    if errors:
        raise errors[0]
    return [results[position] for position in range(len(items))]


@functools.cache
def _idle_helpers(process: int) -> list[_Inbox]:
    """A forked child starts its own."""
    idle = list[_Inbox]()

    def serve(inbox: _Inbox) -> None:
        while True:
            inbox.get()()
            idle.append(inbox)

    with suppress(RuntimeError):  # At exit, or in a tight container, no thread starts.
        for _ in range(thread_count() - 1):
            inbox = _Inbox()
            threading.Thread(target=serve, args=(inbox,), name="gpucache-helper", daemon=True).start()
            idle.append(inbox)
    return idle
