"""The drivers that there are. Importing one starts nothing."""

import functools

from gpucache_runtime.drivers.protocol import Driver

NAMES = ("opencl", "cuda", "vulkan")
"""In the order in which their devices are listed. A new one goes last, so that no device's position changes."""
NO_DEVICE = (
    "no OpenCL driver was found, no CUDA card and no Vulkan device; install your GPU's driver, "
    "or gpucache's `cpu` extra (`pip install pocl-binary-distribution`) to run on the processor"
)
NO_GPU = "there is no GPU with a driver for OpenCL, CUDA or Vulkan"


@functools.cache
def drivers() -> dict[str, Driver]:
    """By name. Where several can run a model on one device, the first is the fastest."""
    from gpucache_runtime.drivers.cuda.driver import CudaDriver
    from gpucache_runtime.drivers.opencl.driver import OpenCLDriver
    from gpucache_runtime.drivers.vulkan.driver import VulkanDriver

    found: list[Driver] = [CudaDriver(), OpenCLDriver(), VulkanDriver()]
    return {driver.name: driver for driver in found}


def fastest_driver() -> Driver:
    return next(iter(drivers().values()))


def slower_than(driver: Driver) -> list[Driver]:
    ranked = list(drivers().values())
    return ranked[ranked.index(driver) + 1 :]


def is_slower(name: str, than: Driver) -> bool:
    """False for what names no driver, such as "auto"."""
    return name in [driver.name for driver in slower_than(than)]


def owner_of(value: object) -> Driver | None:
    """The driver on whose device another library's object has its memory."""
    return next((driver for driver in drivers().values() if driver.owns(value)), None)
