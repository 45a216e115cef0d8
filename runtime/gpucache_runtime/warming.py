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
        for name in STARTERS:
            if wanted_device(device).partition(":")[0] in (*ANY_GPU, name):
                _start(name, executor in ("auto", name))


@functools.cache
def _start(name: str, needed: bool) -> None:
    threading.Thread(target=STARTERS[name], args=(needed,), name="gpucache-warm-up").start()
