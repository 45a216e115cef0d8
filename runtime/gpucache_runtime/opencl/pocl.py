"""Binaries that hold PoCL's machine code.

PoCL generates code when a kernel is first launched, for that work group and for small or large grids apart. A binary
holds whatever lies in the program's folder of PoCL's cache when it is first asked for.
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyopencl as cl

from gpucache_runtime.backend import Memory
from gpucache_runtime.device import Device
from gpucache_runtime.memory import padded
from gpucache_runtime.opencl.backend import OpenCLBackend
from gpucache_runtime.opencl.kernels import KernelLaunch
from gpucache_runtime.trials import SMALL_GRID, Trial
from gpucache_schema import Storage

_GENERIC = "0-0-0"


def generate_code(device: Device, program: cl.Program, trials: Sequence[Trial]) -> None:
    """Launch each kernel once on blank memory."""
    backend = OpenCLBackend(device)
    size = max(operand.nbytes for trial in trials for operand in trial.operands)
    zeros, written = (backend.allocate(padded(size, device.info.limits)) for _ in range(2))
    backend.fill(zeros, 0, zeros.size)
    for trial in trials:
        operation = trial.operation
        outputs = [ref.written for ref in operation.arguments.refs]
        memories: list[Memory] = []
        for position, operand in enumerate(trial.operands):
            if operand.storage is not Storage.BUFFER:
                memories.append(backend.image(operand))
                backend.fill(memories[-1], 0, operand.nbytes)
            else:
                memories.append(written if position < len(outputs) and outputs[position] else zeros)
        grid = operation.work_group if max(operation.grid) < SMALL_GRID else operation.grid
        KernelLaunch(program, replace(operation, grid=grid), memories).enqueue(device.queue).wait()


def skip_generic_code(device: Device, program: cl.Program) -> None:
    """Halve the build time: PoCL adds a variant for any work group to a binary, unless it finds one in its cache.

    A kernel that requires its work group has no use for that, so its specialised code is put there.
    """
    required: Any = cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE
    fixed = {k.function_name for k in program.all_kernels() if any(k.get_work_group_info(required, device.handle))}
    # In this order a variant for any grid comes before one for small grids.
    for code in sorted(Path(os.environ["POCL_CACHE_DIR"]).glob("*/*/*/*-goffs0*/*.so")):
        generic = code.parent.with_name(_GENERIC)
        if code.stem in fixed and not generic.exists():
            generic.mkdir()
            (generic / code.name).hardlink_to(code)
