"""The loader, the one instance, and calls that raise where Vulkan returns an error.

It is a part of `warm_up`, which does not wait for the schema. So errors are imported when they are raised.
"""

import ctypes
import functools
import itertools
import sys
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int32, c_uint32, c_uint64, c_void_p
from typing import Any

from gpucache_runtime.drivers.vulkan import declarations as vk
from gpucache_runtime.once import once

LOADER = {"win32": "vulkan-1.dll", "darwin": "libvulkan.1.dylib"}.get(sys.platform, "libvulkan.so.1")


def version(major: int, minor: int) -> int:
    return major << 22 | minor << 12


class Functions:
    """Those of an instance or a device, as attributes. Each is looked up on first use."""

    def __init__(self, find: Callable[[bytes], int | None]) -> None:
        self._find = find

    def __getattr__(self, name: str) -> Any:
        result, *parameters = vk.FUNCTIONS[name]
        if not (address := self._find(name.encode())):
            raise _error(f"the Vulkan driver lacks {name}")
        function = ctypes.CFUNCTYPE(result, *parameters)(address)
        if result is c_int32:
            function.errcheck = lambda code, *_: _checked(name, code)
        setattr(self, name, function)
        return function


def _checked(name: str, code: Any) -> Any:
    if code >= 0:
        return code
    fault = f"{name} failed with {vk.ERRORS.get(code, code)}"
    if code in (vk.VK_ERROR_OUT_OF_DEVICE_MEMORY, vk.VK_ERROR_OUT_OF_HOST_MEMORY, vk.VK_ERROR_TOO_MANY_OBJECTS):
        raise _error(f"too little device memory: {fault}", memory=True)
    if code == vk.VK_ERROR_DEVICE_LOST:
        raise _error(f"the device is lost, and only a new process can use it again: {fault}")
    raise _error(fault)


def _error(message: str, *, memory: bool = False) -> RuntimeError:
    from gpucache_runtime.errors import DeviceError, DeviceMemoryError

    return DeviceMemoryError(message) if memory else DeviceError(message)


class Instance:
    def __init__(self) -> None:
        try:
            find = ctypes.CDLL(LOADER).vkGetInstanceProcAddr
        except (OSError, AttributeError) as error:
            raise _error(f"Vulkan's loader cannot be used ({error}); install it (Debian: libvulkan1)") from error
        find.restype, find.argtypes = c_void_p, (c_void_p, c_char_p)
        self._find, self.handle = find, c_void_p()
        application = vk.VkApplicationInfo(pEngineName=b"gpucache", apiVersion=version(1, 3))
        request = vk.VkInstanceCreateInfo(pApplicationInfo=ctypes.pointer(application))
        try:
            Functions(functools.partial(find, None)).vkCreateInstance(request, None, byref(self.handle))
        except RuntimeError as error:
            raise _error(
                f"Vulkan's loader found no driver ({error}); install your GPU's (Debian: mesa-vulkan-drivers)"
            ) from error
        self.api = Functions(functools.partial(find, self.handle))

    def functions_of(self, device: c_void_p) -> Functions:
        find = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_char_p)(self._find(self.handle, b"vkGetDeviceProcAddr"))
        return Functions(functools.partial(find, device))


@once
def instance() -> Instance:
    """Raises DeviceError without a loader or a driver."""
    return Instance()


def listed(function: Any, kind: Any, *arguments: Any) -> list[Any]:
    """From a function that first gives a count, and then fills an array."""
    count = c_uint32()
    function(*arguments, byref(count), None)
    items = (kind * count.value)(*(kind() for _ in range(count.value)))
    function(*arguments, byref(count), items)
    return list(items[: count.value])


def created(function: Any, device: c_void_p, request: Any) -> int:
    """The handle of a new object."""
    handle = c_uint64()
    function(device, request, None, byref(handle))
    return handle.value


def chained(*structures: Any) -> Any:
    """The first, which then leads to the others and keeps them alive."""
    for structure, following in itertools.pairwise(structures):
        structure.pNext, structure.following = ctypes.addressof(following), following
    return structures[0]


def array_of(kind: Any, *items: Any) -> Any:
    return (kind * len(items))(*items)
