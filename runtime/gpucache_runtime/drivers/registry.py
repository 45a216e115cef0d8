"""The drivers that there are. Importing one starts nothing."""

import functools

from gpucache_runtime.drivers.protocol import Adapter, Driver

NAMES = ("opencl", "cuda")
NO_DEVICE = (
    "no OpenCL driver was found; install your GPU's driver, "
    "or gpucache's `cpu` extra (`pip install pocl-binary-distribution`) to run on the processor"
)
NO_GPU = "there is no GPU with an OpenCL driver"


@functools.cache
def drivers() -> dict[str, Driver]:
    """By name. Where several can run a model on one device, the first is the fastest."""
    from gpucache_runtime.drivers.cuda.driver import CudaDriver
    from gpucache_runtime.drivers.opencl.driver import OpenCLDriver

    found: list[Driver] = [CudaDriver(), OpenCLDriver()]
    return {driver.name: driver for driver in found}


def peer(adapter: Adapter, driver: Driver) -> Adapter | None:
    """The same hardware as another driver sees it. The adapter has a location."""
    return next((other for other in driver.adapters() if other.location == adapter.location), None)
