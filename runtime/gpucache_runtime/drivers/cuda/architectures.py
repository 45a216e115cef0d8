"""NVIDIA's GPU architectures: what their kernels may use, and what is recorded of a card."""

import re

from gpucache_schema import DeviceIdentity, DeviceInfo, DeviceLimits

MULTIPROCESSORS = {
    "sm_53": 1, "sm_60": 56, "sm_61": 20, "sm_62": 2, "sm_70": 80, "sm_72": 6, "sm_75": 40, "sm_80": 108,
    "sm_86": 48, "sm_87": 8, "sm_88": 12, "sm_89": 58, "sm_90": 132, "sm_100": 148, "sm_101": 20, "sm_103": 148,
    "sm_107": 224, "sm_110": 20, "sm_120": 84, "sm_121": 48,
}  # fmt: skip
"""Of a common card of each. The rules aim at that where only the architecture is named. Any card runs the result."""

_THREADS, _SHARED_MEMORY = 1024, 48 << 10
"""What a block may have on every architecture, without asking for more."""
_ALIGNMENT = 256
"""Of whatever cuMemAlloc returns."""
_AMPLE_MEMORY = 1 << 40


def describe(name: str, architecture: str, driver_version: str, multiprocessors: int, memory: int) -> DeviceInfo:
    identity = DeviceIdentity(
        platform_name="CUDA",
        platform_vendor="NVIDIA",
        platform_version="",
        device_name=name,
        device_vendor="NVIDIA",
        device_version=architecture,
        driver_version=driver_version,
        address_bits=64,
        host_architecture="",
    )
    limits = DeviceLimits(
        gpu=True,
        compute_units=multiprocessors,
        vector_width=1,
        work_group_size=_THREADS,
        local_memory=_SHARED_MEMORY,
        global_memory=memory,
        allocation_size=memory,
        alignment=_ALIGNMENT,
    )
    return DeviceInfo(identity, limits)


def named_targets() -> dict[str, DeviceInfo]:
    targets = {name: describe(name, name, "", count, _AMPLE_MEMORY) for name, count in MULTIPROCESSORS.items()}
    return targets | {"sm_90a": targets["sm_90"]}


def capability(info: DeviceInfo) -> int:
    """87 for sm_87. 0 if the description is of no NVIDIA card."""
    match = re.fullmatch(r"sm_([0-9]{2,4})", info.identity.device_version)
    return int(match[1]) if match else 0


def features(capability: int) -> frozenset[str]:
    present = {
        "half_arithmetic": capability >= 53 and capability != 61,  # sm_61 has it, at a 64th of the speed of floats.
        "mma": capability >= 80,
        "wgmma": capability == 90,
        "overlap": capability >= 90,
    }
    return frozenset(feature for feature, there in present.items() if there)
