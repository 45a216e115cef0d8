"""Device memory, and the host memory that a device can copy from."""

import threading
from collections.abc import Sequence
from ctypes import POINTER, byref, c_ubyte, c_void_p, cast
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucache_runtime.drivers.vulkan import declarations as vk
from gpucache_runtime.drivers.vulkan.library import chained
from gpucache_runtime.drivers.vulkan.logical import LogicalDevice

SHARED_BLOCK = 1 << 20
"""Allocations of up to a quarter of this share a block. A driver may allow as few as 4,096 blocks."""
SPACING = 256

LOCAL = vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
MAPPED = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
CACHED = vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT
_USAGE = (
    vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
    | vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT
)


class Block:
    """One allocation, with a buffer over all of it. `wishes` are sets of memory properties, the best first."""

    def __init__(self, device: LogicalDevice, size: int, wishes: Sequence[int]) -> None:
        api, self.size = device.api, size
        buffer = device.create(api.vkCreateBuffer, vk.VkBufferCreateInfo(size=size, usage=_USAGE))
        self.buffer = device.tie(self, api.vkDestroyBuffer, buffer)
        api.vkGetBufferMemoryRequirements(device.handle, buffer, needs := vk.VkMemoryRequirements())
        wish, kind = _memory_type(device.hardware.memory, needs.memoryTypeBits, wishes)
        request = chained(
            vk.VkMemoryAllocateInfo(allocationSize=needs.size, memoryTypeIndex=kind),
            vk.VkMemoryAllocateFlagsInfo(flags=vk.VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT),
        )
        memory = device.tie(self, api.vkFreeMemory, device.create(api.vkAllocateMemory, request))
        api.vkBindBufferMemory(device.handle, buffer, memory, 0)
        self.address: int = api.vkGetBufferDeviceAddress(device.handle, vk.VkBufferDeviceAddressInfo(buffer=buffer))
        self.mapped: NDArray[np.uint8] | None = None
        if wish & MAPPED:
            api.vkMapMemory(device.handle, memory, 0, size, 0, byref(host := c_void_p()))
            self.mapped = np.ctypeslib.as_array(cast(host, POINTER(c_ubyte)), (size,))


def _memory_type(memory: Any, allowed: int, wishes: Sequence[int]) -> tuple[int, int]:
    """The wish that is granted, and the type. Vulkan lists faster types first, and has one for each last wish here."""
    kinds = [(n, memory.memoryTypes[n].propertyFlags) for n in range(memory.memoryTypeCount) if allowed >> n & 1]
    return next((wish, n) for wish in wishes for n, flags in kinds if flags & wish == wish)


class Span(NamedTuple):
    """Vulkan's Memory. The block is freed with its last span."""

    block: Block
    offset: int
    size: int

    @property
    def address(self) -> int:
        return self.block.address + self.offset

    @property
    def on_host(self) -> NDArray[np.uint8]:
        """Its bytes, if the block is mapped. They are valid for as long as the span is held."""
        assert self.block.mapped is not None
        return self.block.mapped[self.offset : self.offset + self.size]

    def part(self, offset: int, size: int) -> "Span":
        return Span(self.block, self.offset + offset, size)


class Allocator:
    """Each span is followed by room up to a whole word, as kernels and fills move no less."""

    def __init__(self, device: LogicalDevice, *wishes: int) -> None:
        self._device, self._wishes = device, wishes
        self._rest: Span | None = None
        """Of the block that small spans are being cut from."""
        self._lock = threading.Lock()

    def allocate(self, size: int) -> Span:
        room = size + -size % SPACING or SPACING
        if room > SHARED_BLOCK // 4:
            return Span(Block(self._device, size + -size % 4, self._wishes), 0, size)
        with self._lock:
            if self._rest is None or self._rest.size < room:
                self._rest = Span(Block(self._device, SHARED_BLOCK, self._wishes), 0, SHARED_BLOCK)
            span, self._rest = self._rest.part(0, size), self._rest.part(room, self._rest.size - room)
        return span
