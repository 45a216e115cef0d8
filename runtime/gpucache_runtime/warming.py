"""Starts NVIDIA's driver beside the rest of a load."""

import threading
from contextlib import suppress

from gpucache_runtime.cuda.driver import open_card
from gpucache_runtime.device import DeviceSpec, wanted_device
from gpucache_runtime.errors import DeviceError


def warm_up(device: DeviceSpec = None, executor: str = "auto") -> None:
    """Return at once, while a thread opens the card that `device` is likely to name. Call it first in a load.

    That takes a fifth of a second outside Python, in which pyopencl can be imported and the entry read.
    """
    if (device is None or isinstance(device, str)) and wanted_device(device) in ("auto", "gpu"):
        threading.Thread(target=_open, args=(executor != "opencl",), name="gpucache-warm-up").start()


def _open(context: bool) -> None:
    with suppress(DeviceError):  # Most machines have no such card, and a real failure is met again on first use.
        open_card(context)
