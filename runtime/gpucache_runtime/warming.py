"""Starts the drivers beside the rest of a load."""

import threading
from contextlib import suppress

from gpucache_runtime.device import DeviceSpec, wanted_device
from gpucache_runtime.drivers.protocol import Driver
from gpucache_runtime.drivers.registry import drivers
from gpucache_runtime.errors import DeviceError


def warm_up(device: DeviceSpec = None, executor: str = "auto") -> None:
    """Return at once, while a thread opens the card that `device` is likely to name. Call it first in a load.

    That takes a fifth of a second outside Python, in which the rest can be imported and the entry read.
    """
    if (device is None or isinstance(device, str)) and wanted_device(device) in ("auto", "gpu"):
        threading.Thread(target=_start, args=([*drivers().values()], executor), name="gpucache-warm-up").start()


def _start(found: list[Driver], executor: str) -> None:
    for driver in found:
        with suppress(DeviceError):  # Most machines lack some drivers, and a real failure is met again on first use.
            driver.warm_up(needed=executor in ("auto", driver.name))
