"""One Vulkan device."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from gpucache_runtime.drivers.vulkan.description import describe
from gpucache_runtime.drivers.vulkan.physical import PhysicalDevice
from gpucache_schema import DeviceInfo, DeviceLimits

if TYPE_CHECKING:
    from gpucache_runtime.drivers.backend import Backend
    from gpucache_runtime.drivers.protocol import Driver


class VulkanAdapter:
    external = compiles_every_load = False

    def __init__(self, driver: Driver, hardware: PhysicalDevice) -> None:
        self.driver, self.handle = driver, hardware
        self.discrete, self.uuid, self.root = hardware.discrete, hardware.uuid, hardware.handle.value

    @functools.cached_property
    def info(self) -> DeviceInfo:
        return describe(self.handle)

    def open(self, limits: DeviceLimits) -> Backend:
        from gpucache_runtime.drivers.vulkan.backend import VulkanBackend
        from gpucache_runtime.drivers.vulkan.card import card_of

        return VulkanBackend(card_of(self.handle), limits)
