"""CUDA as a Driver. What is not needed to list the cards is imported on first use."""

from __future__ import annotations

import ctypes
import functools
import threading
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from gpucache_runtime.drivers.cuda import architectures
from gpucache_runtime.drivers.cuda.library import cuda, query
from gpucache_runtime.drivers.uuids import uuid_text
from gpucache_schema import BinaryFormat, CompiledModel, DeviceIdentity, DeviceInfo, DeviceLimits, Language

if TYPE_CHECKING:
    from gpucache_runtime.drivers.backend import Backend
    from gpucache_runtime.drivers.cuda.card import Card
    from gpucache_runtime.drivers.protocol import Adapter, Compiler, Driver

MAX_GROUPS = 65535
"""Along the second or third axis of a grid."""
_MULTIPROCESSORS, _INTEGRATED, _MAJOR, _MINOR = 16, 18, 75, 76


class CudaDriver:
    name = "cuda"
    language = Language.CUDA_C
    only_gpus = interchangeable = True
    no_device = "NVIDIA's driver lists no card; see whether CUDA_VISIBLE_DEVICES hides it"

    @functools.cached_property
    def compiler(self) -> Compiler:
        from gpucache_runtime.drivers.cuda.compiler import CudaCompiler

        return CudaCompiler()

    def installed(self) -> bool:
        return cuda.installed()

    def competes(self) -> bool:
        return True

    def adapters(self) -> list[Adapter]:
        """libcuda itself follows CUDA_VISIBLE_DEVICES."""
        cuda.cuInit(0)
        return [CudaAdapter(self, query(cuda.cuDeviceGet, n)) for n in range(query(cuda.cuDeviceGetCount))]

    def named_targets(self) -> Mapping[str, DeviceInfo]:
        return architectures.named_targets()

    def code_identity(self, info: DeviceInfo) -> DeviceIdentity:
        """A cubin serves every card of its architecture, under any later driver and beside any processor."""
        limits = f"{info.limits.work_group_size} threads and {info.limits.local_memory} shared bytes a block"
        return replace(
            info.identity, device_name=info.identity.device_version, device_version=limits, driver_version=""
        )

    def owns(self, value: object) -> bool:
        from gpucache_runtime.drivers.cuda.borrowing import is_on_a_card

        return is_on_a_card(value)

    def obstacle(self, model: CompiledModel) -> str:
        """It also runs most of the cubins that were built through OpenCL."""
        foreign = (program for program in model.programs if program.language is not self.language)
        if any(program.format is not BinaryFormat.CUDA_CUBIN for program in foreign):
            return "the model has images, or kernels that are no cubins for CUDA"
        if any(op.grid[axis] > MAX_GROUPS * op.work_group[axis] for op in model.operations() for axis in (1, 2)):
            return "the model has a grid that CUDA cannot launch"
        return ""

    def private_caches(self, folder: Path) -> Mapping[str, str]:
        return {"CUDA_CACHE_PATH": str(folder / "cuda")}


class CudaAdapter:
    external = compiles_every_load = False

    def __init__(self, driver: Driver, ordinal: int) -> None:
        self.driver, self.handle = driver, ordinal
        self._card: Card | None = None
        self._lock = threading.Lock()

    @functools.cached_property
    def info(self) -> DeviceInfo:
        name, memory = ctypes.create_string_buffer(256), ctypes.c_size_t()
        cuda.cuDeviceGetName(name, len(name), self.handle)
        cuda.cuDeviceTotalMem_v2(ctypes.byref(memory), self.handle)
        major, minor = divmod(query(cuda.cuDriverGetVersion) // 10, 100)
        return architectures.describe(
            name=name.value.decode(errors="replace"),
            architecture=f"sm_{self._attribute(_MAJOR)}{self._attribute(_MINOR)}",
            driver_version=f"{major}.{minor}",
            multiprocessors=self._attribute(_MULTIPROCESSORS),
            memory=memory.value,
        )

    @property
    def discrete(self) -> bool:
        return not self._attribute(_INTEGRATED)

    @property
    def root(self) -> int:
        return int(self.handle)

    @functools.cached_property
    def uuid(self) -> str:
        data = ctypes.create_string_buffer(16)
        cuda.cuDeviceGetUuid_v2(data, self.handle)
        return uuid_text(data.raw)

    def open(self, limits: DeviceLimits) -> Backend:
        from gpucache_runtime.drivers.cuda.backend import CudaBackend
        from gpucache_runtime.drivers.cuda.card import Card

        with self._lock:
            if self._card is None:
                self._card = Card(self.handle, self.info)
        return CudaBackend(self._card)

    def _attribute(self, number: int) -> int:
        return query(cuda.cuDeviceGetAttribute, number, self.handle)
