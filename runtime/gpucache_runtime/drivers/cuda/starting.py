"""Opens libcuda. It is apart from the rest of the driver, which takes a while to import."""

import ctypes
import sys
from contextlib import suppress
from ctypes import byref, c_int, c_void_p

from gpucache_runtime.forks import mark_started

LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"


def start(needed: bool) -> bool:
    """This also starts NVIDIA's OpenCL. The context is made if there is only one card to choose from."""
    with suppress(OSError):  # Most machines lack it, and a real failure is met again on first use.
        library, count = ctypes.CDLL(LIBRARY), c_int()
        mark_started()
        if not library.cuInit(0) and not library.cuDeviceGetCount(byref(count)) and needed and count.value == 1:
            library.cuDevicePrimaryCtxRetain(byref(c_void_p()), 0)
        return count.value > 0
    return False
