"""Vulkan as a Driver. The rest of it is imported on first use."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from gpucache_runtime.errors import DeviceError
from gpucache_schema import CompiledModel, DeviceIdentity, DeviceInfo, Language

if TYPE_CHECKING:
    from gpucache_runtime.drivers.protocol import Adapter, Compiler


class VulkanDriver:
    name = "vulkan"
    language = Language.SLANG
    only_gpus = True
    no_device = "no Vulkan driver lists a device; install your GPU's (Debian: mesa-vulkan-drivers)"
    interchangeable = False

    @functools.cached_property
    def compiler(self) -> Compiler:
        from gpucache_runtime.drivers.vulkan.compiler import VulkanCompiler

        return VulkanCompiler()

    def installed(self) -> bool:
        """Many systems have the loader and no driver, and only starting it tells."""
        return False

    def competes(self) -> bool:
        """Only with its extra. A program that was written for OpenCL may use the default device's pyopencl objects."""
        from gpucache_runtime.drivers.vulkan import slang

        return bool(slang.library_path())

    def adapters(self) -> list[Adapter]:
        from gpucache_runtime.drivers.vulkan.adapter import VulkanAdapter
        from gpucache_runtime.drivers.vulkan.physical import physical_devices

        found = physical_devices()
        if found and all(hardware.lacks for hardware in found):
            raise DeviceError("; ".join(f"{each.name} lacks {' and '.join(each.lacks)}" for each in found))
        return [VulkanAdapter(self, hardware) for hardware in found if not hardware.lacks]

    def named_targets(self) -> Mapping[str, DeviceInfo]:
        """A pipeline cache belongs to one driver's version, which only an exported device names."""
        return {}

    def code_identity(self, info: DeviceInfo) -> DeviceIdentity:
        """A layer or a driver's setting can take features and limits away, and leave all else as it is."""
        limits = info.limits
        sizes = f"{limits.work_group_size} invocations and {limits.local_memory} shared bytes a group"
        return replace(info.identity, device_version=", ".join([info.identity.device_version, sizes, *limits.features]))

    def owns(self, value: object) -> bool:
        return False

    def obstacle(self, model: CompiledModel) -> str:
        foreign = any(program.language is not self.language for program in model.programs)
        return "the model's kernels were not written for Vulkan" if foreign else ""

    def private_caches(self, folder: Path) -> Mapping[str, str]:
        """A driver fills a pipeline cache just as well from its own, which a driver with no other then has warm."""
        return {}
