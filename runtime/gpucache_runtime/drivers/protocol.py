"""What a driver provides: it lists adapters, an adapter opens backends, and a compiler builds for an adapter."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from gpucache_runtime.drivers.backend import Backend
from gpucache_runtime.drivers.trials import Trial
from gpucache_schema import BinaryFormat, CompiledModel, DeviceInfo, DeviceLimits, Language, Program


class Driver(Protocol):
    name: str

    @property
    def compiler(self) -> Compiler | None:
        """Without one, the driver's devices are not listed, and it runs what another driver has built for them."""

    def installed(self) -> bool:
        """Whether it is likely to have a device to list. This starts nothing."""

    def warm_up(self, *, needed: bool) -> None:
        """Do what is slow about starting, on a thread beside the load. It may help others even if it is not needed."""

    def adapters(self) -> list[Adapter]:
        """Its devices, in its own order. No context is created."""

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
    def info(self) -> DeviceInfo: ...

    @property
    def discrete(self) -> bool:
        """Whether it has memory of its own."""

    @property
    def root(self) -> Hashable:
        """Equal for this driver's adapters of one device, and of its parts."""

    @property
    def location(self) -> Hashable | None:
        """Equal for all drivers' adapters of one device. None if no other driver has it."""

    def open(self, limits: DeviceLimits) -> Backend:
        """A TensorBackend, if the driver has a compiler."""


class Compiler(Protocol):
    """Each method takes one of its driver's adapters. Those that build are called in a worker process."""

    language: Language

    def features(self, adapter: Any) -> frozenset[str]:
        """What kernels may use beyond the language's standard, as far as the driver says so."""

    def probes(self, adapter: Any) -> Mapping[str, Program]:
        """More features, each of which is there if its program builds. Their sources can be joined."""

    def builds(self, adapter: Any, program: Program) -> bool: ...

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
