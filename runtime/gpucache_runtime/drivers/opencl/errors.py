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
        raise _ours(error.code, str(error)) from error


def check_status(status: int, doing: str) -> None:
    if status:
        raise _ours(status, f"{doing}: {status_name(status)}")


def status_name(status: int) -> str:
    return next((name for name, code in vars(cl.status_code).items() if code == status), f"status {status}")


def _ours(status: int, message: str) -> DeviceError:
    if status in (cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE, cl.status_code.OUT_OF_HOST_MEMORY):
        return DeviceMemoryError(f"the device is out of memory ({message}); close other models or programs")
    return DeviceError(f"the OpenCL driver failed: {message}")
