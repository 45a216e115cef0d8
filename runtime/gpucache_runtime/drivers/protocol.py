"""What a driver provides: it lists adapters, an adapter opens backends, and a compiler builds for an adapter."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from gpucache_runtime.drivers.backend import Backend
from gpucache_runtime.drivers.trials import Trial
from gpucache_schema import BinaryFormat, CompiledModel, DeviceIdentity, DeviceInfo, DeviceLimits, Language, Program


class Driver(Protocol):
    name: str
    language: Language
    """That of the kernels which are compiled for its devices."""
    only_gpus: bool
    no_device: str
    """What to say, and to advise, where it starts and lists nothing."""
    interchangeable: bool
    """Whether another such driver of the same hardware may serve a load that names this one."""

    @property
    def compiler(self) -> Compiler: ...

    def installed(self) -> bool:
        """Whether it is likely to have a device to list. This starts nothing."""

    def competes(self) -> bool:
        """Whether "auto" may prefer its device to that of a faster driver. This starts nothing."""

    def adapters(self) -> list[Adapter]:
        """Its devices, in its own order. No context is created. Raises DeviceError if the driver cannot start."""

    def named_targets(self) -> Mapping[str, DeviceInfo]:
        """The devices that it can compile for in their absence, by name."""

    def code_identity(self, info: DeviceInfo) -> DeviceIdentity:
        """As much of a device's description as its binaries depend on."""

    def owns(self, value: object) -> bool:
        """Whether this is another library's object with memory on one of its devices. This starts nothing."""

    def obstacle(self, model: CompiledModel) -> str:
        """Why it cannot run the model on the device that the model was built for. Empty if it can."""

    def private_caches(self, folder: Path) -> Mapping[str, str]:
        """The environment under which a new process keeps the driver's own caches in this folder."""


class Adapter(Protocol):
    """One device, as one driver sees it."""

    driver: Driver
    handle: Any
    """The driver's own object for it."""
    external: bool
    """Whether the caller brought the context."""

    @property
    def compiles_every_load(self) -> bool:
        """Whether it is known to, whatever is stored. Another driver of the same GPU is then the better one."""

    @property
    def info(self) -> DeviceInfo: ...

    @property
    def discrete(self) -> bool:
        """Whether it has memory of its own."""

    @property
    def root(self) -> Hashable:
        """Equal for this driver's adapters of one device, and of its parts."""

    @property
    def uuid(self) -> str:
        """Equal for all drivers' adapters of one device. Empty if no other driver has it."""

    def open(self, limits: DeviceLimits) -> Backend:
        """A new backend on the device's queue."""


class Compiler(Protocol):
    """Each method takes one of its driver's adapters. Those that build are called in a worker process."""

    needs_device: bool
    """If not, an adapter may be an absent one."""
    uses_device: bool
    """Whether building opens a device that is here."""

    def obstacle(self, adapter: Any) -> str:
        """Why nothing can be built, and what to install. Empty if it can."""

    def misfit(self, adapter: Any, model: CompiledModel) -> str:
        """Why the source of a model that was made for another device cannot be built for this one. Empty if it can."""

    def features(self, adapter: Any) -> frozenset[str]:
        """What kernels may use beyond the language's standard, as far as the driver says so."""

    def probes(self, adapter: Any) -> Mapping[str, Program]:
        """More features, each of which is there if its program builds. Their sources can be joined."""

    def lasting(self, program: Program) -> Program:
        """As much of a built program as outlives a driver update. If that has a binary, `build` needs no compiler."""

    def build(
        self, adapter: Any, limits: DeviceLimits, program: Program, trials: Sequence[Trial]
    ) -> tuple[BinaryFormat, bytes]:
        """The binary that is the nearest to machine code. Raises BuildError or LaunchLimitError."""

    def compiles_on_load(self, adapter: Any, program: Program) -> bool:
        """Whether the driver has compiling left to do with this program."""

    def check_tools(self, adapter: Any) -> None:
        """Raises DeviceError where a build would end the process."""

    def diagnose(self, adapter: Any, log: str) -> str:
        """The cause and the cure of a failed build, if the driver's last words show them. Otherwise empty."""
