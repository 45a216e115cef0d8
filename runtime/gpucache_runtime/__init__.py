"""Devices, device tensors, and the running of compiled models. Importing it starts no driver.

Names are imported on first use, so that `warm_up` can start a driver before the rest is there.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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
    "arenas": ("Arena",),
    "binding": ("HostExecutor",),
    "device": ("Device", "DeviceSpec", "devices", "find_device"),
    "errors": ("BinaryRefused", "BuildError", "DeviceError", "DeviceMemoryError", "InputError", "LaunchLimitError"),
    "files": ("open_gpum",),
    "session": ("Session",),
    "tensors": ("DeviceTensor",),
    "warming": ("warm_up",),
}
_EXPORTS = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
