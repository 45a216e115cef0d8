"""PTX to machine code."""

import ctypes
from ctypes import byref, c_size_t, c_void_p

from gpucache_runtime.cuda.driver import context_of, cuda, current
from gpucache_runtime.device import Device

_INPUT_PTX = 1


def link(device: Device, ptx: bytes) -> bytes:
    """A cubin for the device."""
    state, cubin, size = c_void_p(), c_void_p(), c_size_t()
    text = ptx.rstrip(b"\0") + b"\0"
    with current(context_of(device)):
        cuda.cuLinkCreate_v2(0, None, None, byref(state))
        try:
            cuda.cuLinkAddData_v2(state, _INPUT_PTX, text, c_size_t(len(text)), b"kernels.ptx", 0, None, None)
            cuda.cuLinkComplete(state, byref(cubin), byref(size))
            return ctypes.string_at(cubin, size.value)
        finally:
            cuda.cuLinkDestroy(state)
