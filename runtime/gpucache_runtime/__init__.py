"""Devices, device tensors, and the running of compiled models. Importing it starts no driver.

Names are imported on first use, so that `warm_up` can start a driver before the rest is there.
"""

from typing import TYPE_CHECKING

from gpucache_runtime.exports import LazyExports

if TYPE_CHECKING:
    from gpucache_runtime.arenas import Arena as Arena
    from gpucache_runtime.binding import HostExecutor as HostExecutor
    from gpucache_runtime.device import (
        Device as Device,
        DeviceSpec as DeviceSpec,
        devices as devices,
        find_device as find_device,
    )
    from gpucache_runtime.errors import (
        BinaryRefused as BinaryRefused,
        BuildError as BuildError,
        DeviceError as DeviceError,
        DeviceMemoryError as DeviceMemoryError,
        InputError as InputError,
        LaunchLimitError as LaunchLimitError,
    )
    from gpucache_runtime.files import open_gpum as open_gpum
    from gpucache_runtime.session import Session as Session
    from gpucache_runtime.tensors import DeviceTensor as DeviceTensor
    from gpucache_runtime.warming import warm_up as warm_up

_MODULES = {
    ".arenas": ("Arena",),
    ".binding": ("HostExecutor",),
    ".device": ("Device", "DeviceSpec", "devices", "find_device"),
    ".errors": ("BinaryRefused", "BuildError", "DeviceError", "DeviceMemoryError", "InputError", "LaunchLimitError"),
    ".files": ("open_gpum",),
    ".session": ("Session",),
    ".tensors": ("DeviceTensor",),
    ".warming": ("warm_up",),
}
_exports = LazyExports(__name__, _MODULES)
__all__ = _exports.names()
__getattr__, __dir__ = _exports.get, _exports.names
