"""pyopencl's exceptions as ours."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyopencl as cl

from gpucache_runtime.errors import DeviceError, DeviceMemoryError
from gpucache_runtime.forks import claim_driver


@contextmanager
def using_driver() -> Iterator[None]:
    claim_driver()
    try:
        yield
    except cl.Error as error:
        if isinstance(error, cl.MemoryError) or error.code == cl.status_code.OUT_OF_HOST_MEMORY:
            raise DeviceMemoryError(f"the device is out of memory ({error}); close other models or programs") from error
        raise DeviceError(f"the OpenCL driver failed: {error}") from error
