"""One Vulkan device."""

from __future__ import annotations

import functools
import threading
from typing import TYPE_CHECKING

from gpucache_runtime.drivers.vulkan.logical import LogicalDevice
from gpucache_runtime.drivers.vulkan.physical import PhysicalDevice
from gpucache_schema import DeviceInfo, DeviceLimits

if TYPE_CHECKING:
    from gpucache_runtime.drivers.backend import Backend
    from gpucache_runtime.drivers.protocol import Driver
    from gpucache_runtime.drivers.vulkan.card import Card


class VulkanAdapter:
    external = compiles_every_load = False

    def __init__(self, driver: Driver, hardware: PhysicalDevice) -> None:
        self.driver, self.handle = driver, hardware
        self.discrete, self.uuid, self.root = hardware.discrete, hardware.uuid, hardware.handle.value
        self._card: Card | None = None
        self._lock = threading.Lock()

    @functools.cached_property
    def info(self) -> DeviceInfo:
        return self.handle.describe()

    def open(self, limits: DeviceLimits) -> Backend:
        from gpucache_runtime.drivers.vulkan.backend import VulkanBackend
        from gpucache_runtime.drivers.vulkan.card import Card

        with self._lock:
            if self._card is None:
                self._card = Card(LogicalDevice(self.handle))
        return VulkanBackend(self._card, limits)
