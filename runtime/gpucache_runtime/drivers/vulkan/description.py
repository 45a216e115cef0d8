"""The identity of a physical device, and its limits for kernels."""

from gpucache_runtime.drivers.vulkan import declarations as vk
from gpucache_runtime.drivers.vulkan.library import instance, listed
from gpucache_runtime.drivers.vulkan.physical import COMPUTE_UNITS, FEATURES, PhysicalDevice, text
from gpucache_runtime.threads import core_count
from gpucache_schema import DeviceIdentity, DeviceInfo, DeviceLimits

ALIGNMENT = 16
"""Of the widest vector that a kernel loads."""
_VENDORS = {
    0x1002: "AMD", 0x1010: "Imagination", 0x106B: "Apple", 0x10DE: "NVIDIA", 0x13B5: "Arm", 0x14E4: "Broadcom",
    0x5143: "Qualcomm", 0x8086: "Intel", 0x10005: "Mesa",
}  # fmt: skip


def describe(hardware: PhysicalDevice) -> DeviceInfo:
    """The identity has all that a pipeline cache is valid for."""
    properties, limits, facts = hardware.properties, hardware.properties.limits, hardware.facts
    heaps = hardware.memory.memoryHeaps[: hardware.memory.memoryHeapCount]
    memory = max(heap.size for heap in heaps if heap.flags & vk.VK_MEMORY_HEAP_DEVICE_LOCAL_BIT)
    identity = DeviceIdentity(
        platform_name="Vulkan",
        platform_vendor=text(facts["driverName"]),
        platform_version=f"driver {properties.driverVersion:#x}, cache {bytes(properties.pipelineCacheUUID).hex()}",
        device_name=hardware.name,
        device_vendor=_VENDORS.get(properties.vendorID, f"vendor {properties.vendorID:#x}"),
        device_version=f"device {properties.deviceID:#x}",
        driver_version=text(facts["driverInfo"]),
        address_bits=64,
        host_architecture="",
    )
    described = DeviceLimits(
        gpu=not hardware.software,
        compute_units=_compute_units(hardware),
        vector_width=1,
        work_group_size=min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]),
        local_memory=limits.maxComputeSharedMemorySize,
        global_memory=memory,
        allocation_size=min(memory, facts["maxMemoryAllocationSize"], facts.get("maxBufferSize") or memory),
        alignment=ALIGNMENT,
        subgroup_size=facts["subgroupSize"],
        features=_features(hardware),
        matrix_shape=_matrix_shape(hardware),
    )
    return DeviceInfo(identity, described)


def _features(hardware: PhysicalDevice) -> tuple[str, ...]:
    """NVIDIA's driver heeds a loop's partial count only beside the request to unroll, for which Mesa unrolls it all."""
    reported = tuple(name for name, needs in FEATURES.items() if hardware.has(*needs))
    is_nvidia = hardware.facts["driverID"] == vk.VK_DRIVER_ID_NVIDIA_PROPRIETARY
    return (*reported, "partial_unrolling") if is_nvidia else reported


def _compute_units(hardware: PhysicalDevice) -> int:
    """Only vendors' extensions tell. Without one, the rules aim at a small card, or at a laptop's GPU."""
    if hardware.software:
        return core_count()
    counts = (hardware.facts.get(name) for _, name in COMPUTE_UNITS.values())
    return next(filter(None, counts), 32 if hardware.discrete else 8)


def _matrix_shape(hardware: PhysicalDevice) -> tuple[int, ...]:
    """The rows, columns and depth of the largest product of halves, summed in floats, that a subgroup can do."""
    if not hardware.has(*FEATURES["cooperative_matrix"]):
        return ()
    function = instance().api.vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR
    half, single = vk.VK_COMPONENT_TYPE_FLOAT16_KHR, vk.VK_COMPONENT_TYPE_FLOAT32_KHR
    wanted = half, half, single, single, vk.VK_SCOPE_SUBGROUP_KHR
    shapes = [
        (each.MSize, each.NSize, each.KSize)
        for each in listed(function, vk.VkCooperativeMatrixPropertiesKHR, hardware.handle)
        if (each.AType, each.BType, each.CType, each.ResultType, each.scope) == wanted
    ]
    return max((shape for shape in shapes if set(shape) <= {8, 16}), default=())
