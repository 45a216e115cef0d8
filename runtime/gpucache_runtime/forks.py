"""A driver's threads and locks do not survive a fork, so a child that used them would hang."""

import os

_started = _inherited = False


def _forked() -> None:
    global _inherited
    _inherited = _started


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forked)


def inherited() -> bool:
    """Whether this process was forked from one that had started a driver."""
    return _inherited


def mark_started() -> None:
    global _started
    _started = True


def claim_driver() -> None:
    """Call before any use of a driver."""
    if _inherited:
        from gpucache_runtime.errors import DeviceError  # `warm_up` does not wait for the schema that it imports.

        raise DeviceError(
            "this process was forked after its parent had opened a device, and drivers do not survive that; "
            "load models only after the fork, or use multiprocessing's 'spawn' start method"
        )
    mark_started()
