"""An open device, and the ownership of its objects."""

import weakref
from ctypes import byref, c_char_p, c_float, c_void_p, pointer
from typing import Any

from gpucache_runtime.drivers.vulkan import declarations as vk, physical
from gpucache_runtime.drivers.vulkan.library import array_of, chained, created, instance
from gpucache_runtime.drivers.vulkan.physical import PhysicalDevice
from gpucache_runtime.forks import inherited
from gpucache_runtime.once import once


class LogicalDevice:
    """It lasts as long as the process. Every process enables the same features, as pipeline caches depend on them."""

    def __init__(self, hardware: PhysicalDevice) -> None:
        self.hardware, self.handle = hardware, c_void_p()
        self.may_refuse_compiling = hardware.has("pipelineCreationCacheControl")
        queue = vk.VkDeviceQueueCreateInfo(
            queueFamilyIndex=hardware.queue_family, queueCount=1, pQueuePriorities=array_of(c_float, 1.0)
        )
        extensions = [name.encode() for name in _extensions(hardware)]
        request = vk.VkDeviceCreateInfo(
            queueCreateInfoCount=1,
            pQueueCreateInfos=pointer(queue),
            enabledExtensionCount=len(extensions),
            ppEnabledExtensionNames=array_of(c_char_p, *extensions),
        )
        instance().api.vkCreateDevice(hardware.handle, chained(request, *_features(hardware)), None, byref(self.handle))
        self.api = instance().functions_of(self.handle)

    def create(self, function: Any, request: Any) -> int:
        return created(function, self.handle, request)

    def tie(self, owner: object, destroy: Any, handle: int) -> int:
        """Destroy the object when its owner goes. Returns its handle."""
        weakref.finalize(owner, _destroy, destroy, self.handle, handle).atexit = False
        return handle


@once
def opened(hardware: PhysicalDevice) -> LogicalDevice:
    return LogicalDevice(hardware)


def _destroy(destroy: Any, device: c_void_p, handle: int) -> None:
    if not inherited():
        destroy(device, handle, None)


def _extensions(hardware: PhysicalDevice) -> list[str]:
    wanted = {physical.COOPERATIVE_MATRIX} | (set() if hardware.reaches(1, 3) else {physical.CACHE_CONTROL})
    return sorted(wanted & hardware.extensions)


def _features(hardware: PhysicalDevice) -> list[Any]:
    """Only those that are used. Others, such as robust access, make kernels slower."""
    structures = hardware.feature_structures()
    groups = [physical.REQUIRED, ("pipelineCreationCacheControl",), *physical.FEATURES.values()]
    for name in (name for group in groups if hardware.has(*group) for name in group):
        for structure in (structures[0].features, *structures[1:]):
            if hasattr(structure, name):
                setattr(structure, name, True)
    return structures
