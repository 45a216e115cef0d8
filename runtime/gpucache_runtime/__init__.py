"""Devices, device tensors, and the running of compiled models. Importing it starts no driver."""

from gpucache_runtime.binding import HostExecutor
from gpucache_runtime.device import Device, DeviceSpec, devices, find_device
from gpucache_runtime.errors import (
    BinaryRefused,
    BuildError,
    DeviceError,
    DeviceMemoryError,
    InputError,
    LaunchLimitError,
)
from gpucache_runtime.files import open_gpum
from gpucache_runtime.session import Session
from gpucache_runtime.tensors import Arena, DeviceTensor
from gpucache_runtime.warming import warm_up

__all__ = [
    "Arena",
    "BinaryRefused",
    "BuildError",
    "Device",
    "DeviceError",
    "DeviceMemoryError",
    "DeviceSpec",
    "DeviceTensor",
    "HostExecutor",
    "InputError",
    "LaunchLimitError",
    "Session",
    "devices",
    "find_device",
    "open_gpum",
    "warm_up",
]
