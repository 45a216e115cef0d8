"""Builds binaries that the driver loads without compiling, and says what kernels may use."""

import math
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pyopencl as cl

from gpucache_runtime.drivers.cuda.linking import link
from gpucache_runtime.drivers.opencl.adapter import OpenCLAdapter
from gpucache_runtime.drivers.opencl.errors import using_driver
from gpucache_runtime.drivers.opencl.pocl.binaries import specialised_binary
from gpucache_runtime.drivers.opencl.programs import build
from gpucache_runtime.drivers.trials import Trial
from gpucache_runtime.errors import DeviceError, LaunchLimitError
from gpucache_schema import BinaryFormat, CompiledModel, DeviceLimits, Program, Storage

_EXTENSIONS = {"cl_khr_fp16": "half_arithmetic", "cl_khr_3d_image_writes": "image_3d_writes"}
_PLAIN_IS_NATIVE = ("Intel(R) OpenCL",)
"""Platforms whose own program binaries were measured to load without compiling."""
_LINKER_SIGNS = ("linking", "linker", "ld:", '"ld"', "cannot find -l", "crti.o", "crtbegin")
_NO_TOOLCHAIN = (
    "PoCL could not link a kernel: compiling needs a C toolchain (ld, libgcc and libc's development files); "
    "on Debian or Ubuntu run `apt install gcc libc6-dev`. Models that are already cached run without it"
)


class OpenCLCompiler:
    needs_device = uses_device = True

    def obstacle(self, adapter: OpenCLAdapter) -> str:
        return ""

    def misfit(self, adapter: OpenCLAdapter, model: CompiledModel) -> str:
        return adapter.driver.obstacle(model)

    def features(self, adapter: OpenCLAdapter) -> frozenset[str]:
        listed = adapter.handle.extensions.split()
        features = frozenset(feature for extension, feature in _EXTENSIONS.items() if extension in listed)
        return features if adapter.info.limits.gpu else features | {"routines"}

    def probes(self, adapter: OpenCLAdapter) -> Mapping[str, Program]:
        """NVIDIA lists less than it can do. Other drivers are never shown inline PTX."""
        files = sorted(Path(__file__).with_name("probes").glob("*.cl")) if adapter.is_nvidia else []
        return {file.stem: Program(file.read_text(encoding="utf-8"), "-w") for file in files}

    def lasting(self, program: Program) -> Program:
        return program.without_binary()

    def build(
        self, adapter: OpenCLAdapter, limits: DeviceLimits, program: Program, trials: Sequence[Trial]
    ) -> tuple[BinaryFormat, bytes]:
        with using_driver():
            built = build(adapter.queue, program)
            _check_limits(adapter, limits, built, trials)
            if adapter.is_pocl_cpu and trials:
                return BinaryFormat.SPECIALISED, specialised_binary(adapter, limits, program, built, trials)
            plain = bytes(built.binaries[0])
            if adapter.is_nvidia:
                with suppress(DeviceError):  # No document promises that OpenCL takes a cubin, so PTX is the fallback.
                    return _cubin(adapter, limits, program, plain, trials)
            return BinaryFormat.PLAIN, plain

    def compiles_on_load(self, adapter: OpenCLAdapter, program: Program) -> bool:
        if program.format is BinaryFormat.PLAIN:
            return adapter.info.identity.platform_name not in _PLAIN_IS_NATIVE
        return program.format is BinaryFormat.NONE

    def check_tools(self, adapter: OpenCLAdapter) -> None:
        if adapter.is_pocl_cpu and adapter.info.identity.driver_version[0] == "3" and not shutil.which("ld"):
            raise DeviceError(_NO_TOOLCHAIN)

    def diagnose(self, adapter: OpenCLAdapter, log: str) -> str:
        return _NO_TOOLCHAIN if adapter.is_pocl_cpu and any(sign in log.lower() for sign in _LINKER_SIGNS) else ""


def _cubin(
    adapter: OpenCLAdapter, limits: DeviceLimits, program: Program, ptx: bytes, trials: Sequence[Trial]
) -> tuple[BinaryFormat, bytes]:
    cubin = link(adapter.uuid, ptx)
    with using_driver():
        _check_limits(adapter, limits, build(adapter.queue, program, cubin), trials)
    images = any(operand.storage is not Storage.BUFFER for trial in trials for operand in trial.operands)
    # OpenCL passes the grid's size and offset in %envreg, which CUDA does not set.
    return BinaryFormat.CUBIN if images or b"%envreg" in ptx else BinaryFormat.CUDA_CUBIN, cubin


def _check_limits(adapter: OpenCLAdapter, limits: DeviceLimits, program: cl.Program, trials: Sequence[Trial]) -> None:
    info = cl.kernel_work_group_info
    for operation in (trial.operation for trial in trials):
        kernel, items = cl.Kernel(program, operation.kernel), math.prod(operation.work_group)
        most = kernel.get_work_group_info(info.WORK_GROUP_SIZE, adapter.handle)
        # NVIDIA reports 256 whatever the kernel requires, and fits the registers to the required size.
        if items > most and not adapter.is_nvidia:
            raise LaunchLimitError(f"the kernel {operation.kernel} takes {most} work items at most, not {items}", most)
        local = kernel.get_work_group_info(info.LOCAL_MEM_SIZE, adapter.handle) + operation.local_memory
        if local > limits.local_memory:
            needs = f"the kernel {operation.kernel} needs {local} bytes of local memory"
            message = f"{needs}, and the device has {limits.local_memory}"
            raise LaunchLimitError(message, max(items // 2, 1), for_local_memory=True)
