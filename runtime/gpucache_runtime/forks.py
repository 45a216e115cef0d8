"""A driver's threads and locks do not survive a fork, so a child that used them would hang."""

import os

from gpucache_runtime.errors import DeviceError

_started = _inherited = False


def _forked() -> None:
    global _inherited
    _inherited = _started


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forked)


def inherited() -> bool:
    """Whether this process was forked from one that had started a driver."""
    return _inherited


def claim_driver() -> None:
    """Call before any use of a driver."""
    global _started
    if _inherited:
        raise DeviceError(
            "this process was forked after its parent had opened a device, and drivers do not survive that; "
            "load models only after the fork, or use multiprocessing's 'spawn' start method"
        )
    _started = True
