"""PoCL has a thread for each core. Linux often wakes two of them on one core, as the caller is still on another."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

_PINNING = "POCL_AFFINITY"
_OWN_CHOICES = (_PINNING, "POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT")


@contextmanager
def pinned() -> Iterator[None]:
    """If PoCL starts in here, its thread n stays on core n. That suits only a process that is to use all cores."""
    all_cores = hasattr(os, "sched_getaffinity") and os.sched_getaffinity(0) == set(range(os.cpu_count() or 0))
    if not all_cores or any(name in os.environ for name in _OWN_CHOICES):
        yield
        return
    os.environ[_PINNING] = "1"
    try:
        yield
    finally:
        os.environ.pop(_PINNING, None)  # A child process may be given fewer cores.
