"""Starts a driver beside the rest of a load. It imports next to nothing, so that it can come before the imports."""

import functools
import threading

from gpucache_runtime.device_text import ANY_GPU, wanted_device
from gpucache_runtime.drivers.starters import STARTERS
from gpucache_runtime.forks import inherited


def warm_up(device: object = None, executor: str = "auto") -> None:
    """Return at once, while a thread opens the card that `device` is likely to name. Call it first in a load.

    That takes a fifth of a second outside Python, in which the rest can be imported and the entry read.
    """
    if (device is None or isinstance(device, str)) and not inherited():
        wanted = wanted_device(device).partition(":")[0]
        if wanted in (*ANY_GPU, *STARTERS):
            _start_thread(wanted, executor)


@functools.cache
def _start_thread(wanted: str, executor: str) -> None:
    threading.Thread(target=_start, args=(wanted, executor), name="gpucache-warm-up").start()


def _start(wanted: str, executor: str) -> None:
    """Left to choose, a load takes the fastest driver if that has a GPU. Among the others it has to compare."""
    for position, (name, start) in enumerate(STARTERS.items()):
        chosen = wanted == name or position == 0
        if wanted in (*ANY_GPU, name) and start(chosen and executor in ("auto", name)):
            return
