"""The devices of this machine, and the choice among them."""

import functools
import os
import threading
from dataclasses import replace
from typing import Any, TypeAlias, cast

from gpucache_runtime import opencl_compat
from gpucache_runtime.drivers import registry
from gpucache_runtime.drivers.backend import TensorBackend
from gpucache_runtime.drivers.protocol import Compiler
from gpucache_runtime.errors import DeviceError
from gpucache_runtime.forks import claim_driver
from gpucache_runtime.limits import plausible
from gpucache_runtime.ranking import Candidate, best
from gpucache_schema import DeviceInfo

DeviceSpec: TypeAlias = "str | int | Device | opencl_compat.Owner | None"

_lock = threading.RLock()


class Device(opencl_compat.OpenCLAttributes):
    """Its models and tensors share one in-order queue, so each sees what the last one wrote."""

    def __init__(self, handle: Any, info: DeviceInfo, queue: Any = None) -> None:
        self.adapter = opencl_compat.as_adapter(handle, queue)
        self.info = replace(info, limits=plausible(info.limits))
        self.handle = self.adapter.handle
        self.external = self.adapter.external
        """Whether the caller brought the context."""

    @property
    def index(self) -> int:
        """The position in `devices()`. A sub-device has that of the device it was cut from."""
        return [device.adapter.root for device in devices()].index(self.adapter.root)

    @property
    def compiler(self) -> Compiler:
        return cast(Compiler, self.adapter.driver.compiler)

    def backend(self) -> TensorBackend:
        return cast(TensorBackend, self.adapter.open(self.info.limits))

    def __str__(self) -> str:
        identity, kind = self.info.identity, "GPU" if self.info.limits.gpu else "CPU"
        return f"{identity.device_name} ({kind}, {identity.platform_name} {identity.driver_version})"

    def __repr__(self) -> str:
        return f"<Device {self}>"


def devices() -> list[Device]:
    """Every device that models can be compiled for, in the drivers' order. No context is created."""
    claim_driver()
    with _lock:
        return list(_discover())


@functools.cache
def _discover() -> list[Device]:
    compiling = [driver for driver in registry.drivers().values() if driver.compiler]
    return [Device(adapter, adapter.info) for driver in compiling for adapter in driver.adapters()]


def require_driver() -> None:
    """Raises as `find_device` does where no driver is installed. Where one plainly is, it starts nothing."""
    if not any(driver.installed() for driver in registry.drivers().values()):
        find_device()


def find_device(spec: DeviceSpec = None) -> Device:
    """The device for "auto", "gpu", "cpu", an index, a part of a name, or the caller's pyopencl queue or context.

    None stands for GPUCACHE_DEVICE, or else "auto": the best GPU, and without one a CPU device.
    """
    if isinstance(spec, Device):
        return spec
    if spec is not None and not isinstance(spec, str | int):
        adapter = opencl_compat.adapter_of(spec)
        return Device(adapter, adapter.info)
    found, wanted = devices(), wanted_device(spec)
    if not found:
        raise DeviceError(registry.NO_DEVICE)
    if matching := [device for index, device in enumerate(found) if _matches(device, index, wanted)]:
        return matching[best([Candidate(device.info, device.adapter.discrete) for device in matching])]
    listed = "; ".join(f"{index}: {device}" for index, device in enumerate(found))
    fault = registry.NO_GPU if wanted == "gpu" else f"no device matches {wanted!r}"
    raise DeviceError(f"{fault}; choose one of these by its number or name: {listed}")


def wanted_device(spec: str | int | None) -> str:
    return str(os.environ.get("GPUCACHE_DEVICE", "") if spec is None else spec).strip().lower() or "auto"


def _matches(device: Device, index: int, wanted: str) -> bool:
    if wanted in ("auto", "gpu", "cpu"):
        return wanted in ("auto", "gpu" if device.info.limits.gpu else "cpu")
    if wanted.lstrip("-").isdigit():
        return wanted == str(index)
    return wanted in f"{device} {device.info.identity.platform_version}".lower()
