"""OpenCL as a Driver. pyopencl is imported on first use, as that is slow."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from gpucache_runtime.errors import DeviceError
from gpucache_schema import CompiledModel, DeviceIdentity, DeviceInfo, Language

if TYPE_CHECKING:
    from gpucache_runtime.drivers.protocol import Adapter, Compiler


class OpenCLDriver:
    name = "opencl"
    language = Language.OPENCL_C
    only_gpus = False
    no_device = "no OpenCL driver lists a device; install your GPU's, or gpucache's `cpu` extra to run on the processor"
    interchangeable = True

    @functools.cached_property
    def compiler(self) -> Compiler:
        from gpucache_runtime.drivers.opencl.compiler import OpenCLCompiler

        return OpenCLCompiler()

    def installed(self) -> bool:
        from gpucache_runtime.drivers.opencl.icd import driver_installed

        return driver_installed()

    def competes(self) -> bool:
        return True

    def adapters(self) -> list[Adapter]:
        try:
            from gpucache_runtime.drivers.opencl.adapter import OpenCLAdapter, handles
        except ImportError as error:  # The small install may lack it.
            raise DeviceError(f"pyopencl cannot be imported ({error}); install it") from error
        return [OpenCLAdapter(self, handle) for handle in handles()]

    def named_targets(self) -> Mapping[str, DeviceInfo]:
        """The driver is the compiler."""
        return {}

    def code_identity(self, info: DeviceInfo) -> DeviceIdentity:
        return info.identity

    def owns(self, value: object) -> bool:
        """A pyopencl object, such as a Buffer, an Image or an Array."""
        return any(cls.__module__.startswith("pyopencl") for cls in type(value).__mro__)

    def obstacle(self, model: CompiledModel) -> str:
        foreign = any(program.language is not self.language for program in model.programs)
        return "the model's kernels are not OpenCL C" if foreign else ""

    def private_caches(self, folder: Path) -> Mapping[str, str]:
        return {"POCL_CACHE_DIR": str(folder / "pocl"), "POCL_KERNEL_CACHE": "1"}
