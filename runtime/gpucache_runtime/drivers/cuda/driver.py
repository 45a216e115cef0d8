"""CUDA as a Driver. It has no compiler, so it runs the cubins that were built through OpenCL."""

from __future__ import annotations

import ctypes
import functools
import platform
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from gpucache_runtime.drivers.cuda.library import cuda, primary_context, query
from gpucache_schema import BinaryFormat, CompiledModel, DeviceIdentity, DeviceInfo, DeviceLimits

if TYPE_CHECKING:
    from gpucache_runtime.drivers.backend import Backend
    from gpucache_runtime.drivers.protocol import Adapter, Driver

MAX_GROUPS = 65535
"""Along the second or third axis of a grid."""
_MAX_THREADS, _SHARED_MEMORY, _TEXTURE_ALIGNMENT, _MULTIPROCESSORS, _INTEGRATED = 1, 8, 14, 16, 18
_PCI_BUS, _PCI_DOMAIN, _MAJOR, _MINOR = 33, 50, 75, 76


class CudaDriver:
    name = "cuda"
    compiler = None

    def installed(self) -> bool:
        return False

    def warm_up(self, *, needed: bool) -> None:
        """Starting it also starts NVIDIA's OpenCL. The context is made if there is only one card to choose from."""
        cards = self.adapters()
        if needed and len(cards) == 1:
            primary_context(cards[0].handle)

    def adapters(self) -> list[Adapter]:
        cuda.cuInit(0)
        return [CudaAdapter(self, query(cuda.cuDeviceGet, n)) for n in range(query(cuda.cuDeviceGetCount))]

    def obstacle(self, model: CompiledModel) -> str:
        if any(program.format is not BinaryFormat.CUDA_CUBIN for program in model.programs):
            return "the model has images, or kernels that are no cubins for CUDA"
        if any(op.grid[axis] > MAX_GROUPS * op.work_group[axis] for op in model.operations() for axis in (1, 2)):
            return "the model has a grid that CUDA cannot launch"
        return ""

    def private_caches(self, folder: Path) -> Mapping[str, str]:
        return {"CUDA_CACHE_PATH": str(folder / "cuda")}


class CudaAdapter:
    external = False

    def __init__(self, driver: Driver, card: int) -> None:
        self.driver, self.handle = driver, card

    @functools.cached_property
    def info(self) -> DeviceInfo:
        name, memory = ctypes.create_string_buffer(256), ctypes.c_size_t()
        cuda.cuDeviceGetName(name, len(name), self.handle)
        cuda.cuDeviceTotalMem_v2(ctypes.byref(memory), self.handle)
        version = str(query(cuda.cuDriverGetVersion))
        identity = DeviceIdentity(
            platform_name="CUDA",
            platform_vendor="NVIDIA",
            platform_version=version,
            device_name=name.value.decode(),
            device_vendor="NVIDIA",
            device_version=f"sm_{self._attribute(_MAJOR)}{self._attribute(_MINOR)}",
            driver_version=version,
            address_bits=64,
            host_architecture=platform.machine(),
        )
        limits = DeviceLimits(
            gpu=True,
            compute_units=self._attribute(_MULTIPROCESSORS),
            vector_width=1,
            work_group_size=self._attribute(_MAX_THREADS),
            local_memory=self._attribute(_SHARED_MEMORY),
            global_memory=memory.value,
            allocation_size=memory.value,
            alignment=self._attribute(_TEXTURE_ALIGNMENT),
        )
        return DeviceInfo(identity, limits)

    @property
    def discrete(self) -> bool:
        return not self._attribute(_INTEGRATED)

    @property
    def root(self) -> int:
        return int(self.handle)

    @property
    def location(self) -> tuple[int, int]:
        return self._attribute(_PCI_DOMAIN), self._attribute(_PCI_BUS)

    def open(self, limits: DeviceLimits) -> Backend:
        from gpucache_runtime.drivers.cuda.backend import CudaBackend

        return CudaBackend(primary_context(self.handle))

    def _attribute(self, number: int) -> int:
        return query(cuda.cuDeviceGetAttribute, number, self.handle)
