"""What a physical device says of itself."""

import ctypes
from ctypes import c_void_p
from typing import Any

from gpucache_runtime.drivers.uuids import uuid_text
from gpucache_runtime.drivers.vulkan import declarations as vk
from gpucache_runtime.drivers.vulkan.library import chained, instance, listed, version
from gpucache_runtime.once import once

CACHE_CONTROL, COOPERATIVE_MATRIX = "VK_EXT_pipeline_creation_cache_control", "VK_KHR_cooperative_matrix"
REQUIRED = ("bufferDeviceAddress", "timelineSemaphore")
"""Every device of Vulkan 1.3 has them, and most of 1.2."""
FEATURES = {
    "int64": ("shaderInt64",),
    "float64": ("shaderFloat64",),
    "byte_stores": ("shaderInt8", "storageBuffer8BitAccess"),
    "short_stores": ("shaderInt16", "storageBuffer16BitAccess"),
    "half_arithmetic": ("shaderFloat16", "shaderRoundingModeRTEFloat16"),
    "special_values": ("shaderSignedZeroInfNanPreserveFloat32",),
    "cooperative_matrix": (
        "cooperativeMatrix",
        "computeFullSubgroups",
        "shaderFloat16",
        "vulkanMemoryModel",
        "vulkanMemoryModelDeviceScope",
    ),
}
"""What kernels may use beyond Vulkan's minimum, and the features and properties that a device must report for it."""

COMPUTE_UNITS = {
    "VK_NV_shader_sm_builtins": (vk.VkPhysicalDeviceShaderSMBuiltinsPropertiesNV, "shaderSMCount"),
    "VK_AMD_shader_core_properties2": (vk.VkPhysicalDeviceShaderCoreProperties2AMD, "activeComputeUnitCount"),
    "VK_ARM_shader_core_builtins": (vk.VkPhysicalDeviceShaderCoreBuiltinsPropertiesARM, "shaderCoreCount"),
}


class PhysicalDevice:
    def __init__(self, handle: int) -> None:
        self.handle, api = c_void_p(handle), instance().api
        api.vkGetPhysicalDeviceProperties(self.handle, properties := vk.VkPhysicalDeviceProperties())
        api.vkGetPhysicalDeviceMemoryProperties(self.handle, memory := vk.VkPhysicalDeviceMemoryProperties())
        self.properties, self.memory = properties, memory
        extensions = listed(api.vkEnumerateDeviceExtensionProperties, vk.VkExtensionProperties, self.handle, None)
        self.extensions = {extension.extensionName.decode() for extension in extensions}
        self.families = listed(api.vkGetPhysicalDeviceQueueFamilyProperties, vk.VkQueueFamilyProperties, self.handle)
        self.facts = self._ask() if self.reaches(1, 2) else {}
        """The fields of its features and its properties, by name."""

    def reaches(self, major: int, minor: int) -> bool:
        return bool(self.properties.apiVersion >= version(major, minor))

    def has(self, *names: str) -> bool:
        return all(self.facts.get(name) for name in names)

    @property
    def name(self) -> str:
        return text(self.properties.deviceName)

    @property
    def uuid(self) -> str:
        return uuid_text(bytes(self.facts["deviceUUID"]))

    @property
    def discrete(self) -> bool:
        return bool(self.properties.deviceType == vk.VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU)

    @property
    def software(self) -> bool:
        return bool(self.properties.deviceType == vk.VK_PHYSICAL_DEVICE_TYPE_CPU)

    @property
    def queue_family(self) -> int | None:
        return next((n for n, each in enumerate(self.families) if each.queueFlags & vk.VK_QUEUE_COMPUTE_BIT), None)

    @property
    def lacks(self) -> list[str]:
        """What keeps it from being used."""
        if not self.reaches(1, 2):
            return ["Vulkan 1.2"]
        features = [name for name in REQUIRED if not self.has(name)]
        return [*features, "a compute queue"] if self.queue_family is None else features

    def feature_structures(self) -> list[Any]:
        """New ones, of all that it knows. The first holds those of Vulkan 1.0."""
        found = [vk.VkPhysicalDeviceFeatures2(), vk.VkPhysicalDeviceVulkan11Features()]
        found.append(vk.VkPhysicalDeviceVulkan12Features())
        if self.reaches(1, 3):
            found.append(vk.VkPhysicalDeviceVulkan13Features())
        elif CACHE_CONTROL in self.extensions:
            found.append(vk.VkPhysicalDevicePipelineCreationCacheControlFeatures())
        if COOPERATIVE_MATRIX in self.extensions:
            found.append(vk.VkPhysicalDeviceCooperativeMatrixFeaturesKHR())
        return found

    def _ask(self) -> dict[str, Any]:
        api, features = instance().api, self.feature_structures()
        properties = [vk.VkPhysicalDeviceVulkan11Properties(), vk.VkPhysicalDeviceVulkan12Properties()]
        properties += [vk.VkPhysicalDeviceVulkan13Properties()] if self.reaches(1, 3) else []
        properties += [kind() for extension, (kind, _) in COMPUTE_UNITS.items() if extension in self.extensions]
        api.vkGetPhysicalDeviceFeatures2(self.handle, chained(*features))
        api.vkGetPhysicalDeviceProperties2(self.handle, chained(vk.VkPhysicalDeviceProperties2(), *properties))
        structures = [features[0].features, *features[1:], *properties]
        return {name: getattr(each, name) for each in structures for name, *_ in each._fields_}


@once
def physical_devices() -> list[PhysicalDevice]:
    handles = listed(instance().api.vkEnumeratePhysicalDevices, ctypes.c_void_p, instance().handle)
    return list(map(PhysicalDevice, handles))


def text(field: bytes) -> str:
    return field.decode(errors="replace").strip()
