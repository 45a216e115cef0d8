"""Starts Vulkan's drivers, with no more imported than that takes."""

from contextlib import suppress

from gpucache_runtime.forks import mark_started


def start(needed: bool) -> bool:
    """The device is opened if there is only one GPU to choose from."""
    from gpucache_runtime.drivers.vulkan.logical import opened
    from gpucache_runtime.drivers.vulkan.physical import physical_devices

    mark_started()
    with suppress(RuntimeError):  # A real failure is met again on first use.
        gpus = [hardware for hardware in physical_devices() if not hardware.software and not hardware.lacks]
        if needed and len(gpus) == 1:
            opened(gpus[0])
        return bool(gpus)
    return False
