"""The devices of this machine, and the choice among them."""

from __future__ import annotations

import functools
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeAlias

from gpucache_runtime import opencl_compat
from gpucache_runtime.device_text import ANY_GPU, left_to_us, wanted_device
from gpucache_runtime.drivers import registry
from gpucache_runtime.drivers.absent import AbsentAdapter
from gpucache_runtime.drivers.backend import Backend
from gpucache_runtime.drivers.protocol import Compiler, Driver
from gpucache_runtime.errors import DeviceError
from gpucache_runtime.forks import claim_driver
from gpucache_runtime.limits import plausible
from gpucache_runtime.ranking import Candidate, best, standing
from gpucache_schema import CompiledModel, DeviceInfo

DeviceSpec: TypeAlias = "str | int | Device | opencl_compat.Owner | None"

_lock = threading.RLock()


class Device(opencl_compat.OpenCLAttributes):
    """Hardware as one driver sees it. Its models and tensors share one in-order queue, so each sees the last's work."""

    def __init__(self, handle: Any, info: DeviceInfo, queue: Any = None) -> None:
        self.adapter = opencl_compat.as_adapter(handle, queue)
        self.info = replace(info, limits=plausible(info.limits))
        self.external = self.adapter.external
        """Whether the caller brought the context."""

    @property
    def driver(self) -> Driver:
        return self.adapter.driver

    @property
    def compiler(self) -> Compiler:
        return self.driver.compiler

    @property
    def target(self) -> DeviceInfo:
        """What is recorded in a model that is compiled for it. Devices of equal identity share their entries."""
        return replace(self.info, identity=self.driver.code_identity(self.info))

    @property
    def absent(self) -> bool:
        """Whether it is only a target to compile for."""
        return isinstance(self.adapter, AbsentAdapter)

    @property
    def index(self) -> int:
        """The position in `devices()`. A sub-device has that of the device it was cut from."""
        return self._position_among(_listed())

    @property
    def spec(self) -> str:
        """A text such as "cuda:1", which names it without starting another driver."""
        return f"{self.driver.name}:{self._position_among(devices_of(self.driver))}"

    def _position_among(self, others: Iterable[Device]) -> int:
        place = self.driver, self.adapter.root
        return next(n for n, device in enumerate(others) if (device.driver, device.adapter.root) == place)

    def through(self, driver: Driver) -> Device | None:
        """The same hardware as that driver sees it, if it does."""
        if driver is self.driver:
            return self
        uuid = self.adapter.uuid
        return next((device for device in devices_of(driver) if device.adapter.uuid == uuid), None) if uuid else None

    def fallbacks(self) -> Iterator[Device]:
        """The same hardware through the slower drivers, which may do what this one cannot."""
        return filter(None, map(self.through, registry.slower_than(self.driver)))

    def suited_to(self, model: CompiledModel) -> Device:
        """Itself, unless the model's kernels are in the language of another driver that sees this hardware."""
        languages = {program.language for program in model.programs}
        speakers = [driver for driver in registry.drivers().values() if languages == {driver.language}]
        return (self.through(speakers[0]) or self) if speakers else self

    def home_for(self, running: Device) -> Device:
        """The device of a session that is asked for on this one, and whose kernels are for `running`.

        A slower driver cannot run a faster one's kernels, but its device still serves for the caller's memory.
        """
        slower = registry.is_slower(self.driver.name, than=running.driver)
        return self if slower and self.adapter.uuid == running.adapter.uuid else running

    def backend(self) -> Backend:
        return self.adapter.open(self.info.limits)

    def __str__(self) -> str:
        identity, kind = self.info.identity, "GPU" if self.info.limits.gpu else "CPU"
        if (architecture := self.target.identity.device_name) != identity.device_name:
            kind += f", {architecture}"
        platform = f"{identity.platform_name} {identity.driver_version}".strip()
        return f"{identity.device_name} ({kind}, {platform}) via {self.driver.name}"

    def __repr__(self) -> str:
        return f"<Device {self}>"


def devices() -> list[Device]:
    """Every device that models can be compiled for, once for each driver that sees it. No context is created."""
    return list(_listed())


def _listed() -> Iterator[Device]:
    """A driver starts when its turn comes."""
    return (device for name in registry.NAMES for device in devices_of(registry.drivers()[name]))


def devices_of(driver: Driver) -> list[Device]:
    """A driver that cannot start has none."""
    claim_driver()
    with _lock:
        return _discover(driver.name)


@functools.cache
def _discover(name: str) -> list[Device]:
    try:
        return [Device(adapter, adapter.info) for adapter in registry.drivers()[name].adapters()]
    except DeviceError:
        return []


def why_missing(driver: Driver) -> str:
    """Why it has no device, and what to install. Empty if it has one."""
    try:
        return "" if devices_of(driver) or driver.adapters() else driver.no_device
    except DeviceError as error:
        return str(error)


def require_driver() -> None:
    """Raises as `find_device` does where no driver is installed. Where one plainly is, it starts nothing."""
    if not any(registry.drivers()[name].installed() for name in registry.NAMES):
        find_device()


def find_device(spec: DeviceSpec = None) -> Device:
    """The device that `spec` names, through the best driver that matches.

    That is "auto", "gpu", "cpu", a driver such as "cuda" or "cuda:1", a position in `devices()`, a part of a name or
    of a UUID, or the caller's pyopencl queue or context. None stands for GPUCACHE_DEVICE, or else "auto": the best
    GPU, and without one a CPU device.
    """
    if isinstance(spec, Device):
        return spec
    if spec is not None and not isinstance(spec, str | int):
        adapter = opencl_compat.adapter_of(spec)
        return Device(adapter, adapter.info)
    wanted = wanted_device(spec)
    found = []
    for device in best_matches(wanted):
        found.append(device)
        if wanted not in ANY_GPU or _is_unrivalled(device):
            break
    if not found:
        raise DeviceError(_why_none(wanted))
    return max(found, key=lambda device: standing(_candidate(device)))


def find_device_for(model: CompiledModel, spec: DeviceSpec = None) -> Device:
    """As `find_device`. Where the choice is left to it, it passes over hardware that no driver can run the model on."""
    found = find_device(spec)
    if (wanted := left_to_us(spec)) and found.suited_to(model).driver.obstacle(model):
        return next((device for device in best_matches(wanted) if not device.driver.obstacle(model)), found)
    return found


def _is_unrivalled(device: Device) -> bool:
    """Whether the slower drivers can have no better one, and so need not be started."""
    if device.driver is registry.fastest_driver() or all(standing(_candidate(device))):
        return True
    return not any(driver.competes() for driver in registry.slower_than(device.driver))


def _candidate(device: Device) -> Candidate:
    return Candidate(device.info, device.adapter.discrete, device.adapter.compiles_every_load)


def best_matches(wanted: str) -> Iterator[Device]:
    """Each driver's best device for a text, the fastest driver's first. A driver starts when its turn comes."""
    if wanted.lstrip("-").isdigit():
        yield from (device for index, device in enumerate(_listed()) if wanted == str(index))
        return
    for driver in registry.drivers().values():
        if matching := _matching(driver, wanted):
            yield matching[best(list(map(_candidate, matching)))]


def _matching(driver: Driver, wanted: str) -> list[Device]:
    name, _, position = wanted.partition(":")
    if name in registry.NAMES:
        found = devices_of(driver) if name == driver.name else []
        return [device for n, device in enumerate(found) if position in ("", str(n))]
    if wanted == "cpu" and driver.only_gpus:
        return []
    return [device for device in devices_of(driver) if _matches(device, wanted)]


def _matches(device: Device, wanted: str) -> bool:
    if wanted in ("auto", "gpu", "cpu"):
        return wanted in ("auto", "gpu" if device.info.limits.gpu else "cpu")
    return wanted in f"{device} {device.info.identity.platform_version} {device.adapter.uuid}".lower()


def _why_none(wanted: str) -> str:
    fault = registry.NO_GPU if wanted == "gpu" else f"no device matches {wanted!r}"
    if (driver := registry.drivers().get(wanted.partition(":")[0])) and (why := why_missing(driver)):
        fault += f", as {why}"
    if listed := "; ".join(f"{index}: {device}" for index, device in enumerate(devices())):
        return f"{fault}; choose one of these by its number or name: {listed}"
    return f"{fault}; {registry.NO_DEVICE}" if driver else registry.NO_DEVICE
