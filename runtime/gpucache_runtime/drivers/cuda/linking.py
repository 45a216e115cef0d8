"""PTX to machine code, for the kernels that NVIDIA's OpenCL has built."""

import ctypes
from ctypes import byref, c_size_t, c_void_p

from gpucache_runtime.drivers.cuda.driver import CudaDriver
from gpucache_runtime.drivers.cuda.library import cuda, primary_context
from gpucache_runtime.errors import DeviceError

_INPUT_PTX = 1


def link(uuid: str, ptx: bytes) -> bytes:
    """A cubin for the card with that UUID."""
    cards = [adapter.handle for adapter in CudaDriver().adapters() if adapter.uuid == uuid]
    if not cards:
        raise DeviceError("CUDA does not see the card")
    state, cubin, size = c_void_p(), c_void_p(), c_size_t()
    text = ptx.rstrip(b"\0") + b"\0"
    with primary_context(cards[0]):
        cuda.cuLinkCreate_v2(0, None, None, byref(state))
        try:
            cuda.cuLinkAddData_v2(state, _INPUT_PTX, text, c_size_t(len(text)), b"kernels.ptx", 0, None, None)
            cuda.cuLinkComplete(state, byref(cubin), byref(size))
            return ctypes.string_at(cubin, size.value)
        finally:
            cuda.cuLinkDestroy(state)
