"""libcuda through ctypes."""

import ctypes
import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_int, c_void_p
from typing import Any

from gpucache_runtime.errors import DeviceError, DeviceMemoryError
from gpucache_runtime.forks import claim_driver

_OUT_OF_MEMORY = 2


class Library:
    """`cuda.cuName(...)` calls that function and raises if it fails.

    A plain int goes as a C int, so handles, addresses and sizes are passed as ctypes values.
    """

    @functools.cached_property
    def library(self) -> ctypes.CDLL:
        claim_driver()
        try:
            return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        except OSError as error:
            raise DeviceError(f"NVIDIA's driver library cannot be loaded: {error}") from error

    def __getattr__(self, name: str) -> Callable[..., None]:
        if not name.startswith("cu"):
            raise AttributeError(name)
        function = self._function(name)

        def call(*args: Any) -> None:
            if status := function(*args):
                raise self._error(name, status)

        setattr(self, name, call)
        return call

    def succeeds(self, name: str, *args: Any) -> bool:
        return not self._function(name)(*args)

    def _function(self, name: str) -> Any:
        if not hasattr(self.library, name):
            raise DeviceError(f"NVIDIA's driver has no {name}; update it, or use executor='opencl'")
        return getattr(self.library, name)

    def _error(self, name: str, status: int) -> DeviceError:
        if status == _OUT_OF_MEMORY:
            return DeviceMemoryError("the device is out of memory; close other models or programs")
        text = c_char_p()
        self.library.cuGetErrorString(status, byref(text))
        return DeviceError(f"the CUDA driver failed: {name}: {(text.value or b'').decode()} ({status})")


cuda = Library()


def create(function: Callable[..., None], *args: Any) -> c_void_p:
    """The handle that a function returns through its first parameter."""
    handle = c_void_p()
    function(byref(handle), *args)
    return handle


def query(function: Callable[..., None], *args: Any) -> int:
    """The int that a function returns through its first parameter."""
    value = c_int()
    function(byref(value), *args)
    return value.value


@functools.cache
def primary_context(card: int) -> c_void_p:
    """Other users of CUDA in this process share it."""
    return create(cuda.cuDevicePrimaryCtxRetain, card)


@contextmanager
def current(context: c_void_p) -> Iterator[None]:
    """Use a context on this thread, and then give the thread back its own."""
    cuda.cuCtxPushCurrent_v2(context)
    try:
        yield
    finally:
        cuda.succeeds("cuCtxPopCurrent_v2", byref(c_void_p()))
