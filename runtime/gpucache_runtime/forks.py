"""A driver's threads and locks do not survive a fork, so a child that used them would hang."""

import os

from gpucache_runtime.errors import DeviceError

_owner: int | None = None


def inherited() -> bool:
    """Whether this process was forked from one that had started a driver."""
    return _owner not in (None, os.getpid())


def claim_driver() -> None:
    """Call before any use of a driver."""
    global _owner
    if inherited():
        raise DeviceError(
            "this process was forked after its parent had opened a device, and drivers do not survive that; "
            "load models only after the fork, or use multiprocessing's 'spawn' start method"
        )
    _owner = os.getpid()
