"""libcuda through ctypes."""

import ctypes
import functools
import itertools
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from ctypes import byref, c_char_p, c_int, c_void_p
from typing import Any

from gpucache_runtime.drivers.cuda.starting import LIBRARY
from gpucache_runtime.errors import DeviceError, DeviceMemoryError
from gpucache_runtime.forks import claim_driver, inherited

_OUT_OF_MEMORY = 2
_NO_TIMING = 2
_BRIEF = ("cuCtxPushCurrent_v2", "cuCtxPopCurrent_v2", "cuEventQuery", "cuEventRecord")
"""They keep the GIL. Among threads that copy, getting it back would take longer than the call."""


class Library:
    """`cuda.cuName(...)` calls that function and raises if it fails.

    A plain int goes as a C int, so handles, addresses and sizes are passed as ctypes values.
    """

    @functools.cached_property
    def library(self) -> ctypes.CDLL:
        claim_driver()
        try:
            return ctypes.CDLL(LIBRARY)
        except OSError as error:
            raise DeviceError(f"libcuda cannot be loaded ({error}); for an NVIDIA card, install its driver") from error

    @functools.cached_property
    def _holding_gil(self) -> ctypes.PyDLL:
        return ctypes.PyDLL(LIBRARY)

    def installed(self) -> bool:
        """Loading the library does not start the driver."""
        with suppress(OSError):
            return bool(ctypes.CDLL(LIBRARY))
        return False

    def __getattr__(self, name: str) -> Callable[..., None]:
        if not name.startswith("cu"):
            raise AttributeError(name)
        function = self._function(name)

        def call(*args: Any) -> None:
            if status := function(*args):
                raise self._error(name, status)

        setattr(self, name, call)
        return call

    def call_each(self, name: str, calls: Iterable[tuple[Any, ...]]) -> None:
        """With each set of arguments in turn, and no Python in between."""
        if status := next(filter(None, itertools.starmap(self._function(name), calls)), 0):
            raise self._error(name, status)

    def has(self, name: str) -> bool:
        return hasattr(self.library, name)

    def succeeds(self, name: str, *args: Any) -> bool:
        return not self._function(name)(*args)

    def _function(self, name: str) -> Any:
        if not self.has(name):
            raise DeviceError(f"NVIDIA's driver has no {name}; update it, or use executor='opencl'")
        return getattr(self._holding_gil if name in _BRIEF else self.library, name)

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


def new_event() -> c_void_p:
    """One that orders work and is not timed."""
    return create(cuda.cuEventCreate, _NO_TIMING)


class Context:
    """Inside `with context:` this thread uses it. Afterwards the thread has its own again."""

    def __init__(self, handle: c_void_p) -> None:
        self._handle = handle

    def __enter__(self) -> None:
        claim_driver()
        cuda.cuCtxPushCurrent_v2(self._handle)

    def __exit__(self, *_: object) -> None:
        cuda.succeeds("cuCtxPopCurrent_v2", byref(c_void_p()))


@functools.cache
def primary_context(ordinal: int) -> Context:
    """Other users of CUDA in this process share it."""
    return Context(create(cuda.cuDevicePrimaryCtxRetain, ordinal))


class Handles:
    """Frees what it was given, last first, on `close` or when it is collected."""

    def __init__(self, context: Context) -> None:
        self._owned: list[tuple[str, c_void_p]] = []
        self.close = weakref.finalize(self, _free, context, self._owned)
        self.close.atexit = False

    def own(self, free: str, handle: c_void_p) -> c_void_p:
        """`free` names the function to call with the handle."""
        self._owned.append((free, handle))
        return handle


def _free(context: Context, owned: list[tuple[str, c_void_p]]) -> None:
    if owned and not inherited():
        with suppress(DeviceError), context:  # After a kernel's fault every call fails.
            for free, handle in reversed(owned):
                getattr(cuda, free)(handle)
