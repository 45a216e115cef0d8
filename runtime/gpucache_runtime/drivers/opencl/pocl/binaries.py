"""Binaries that hold PoCL's machine code.

PoCL generates code when a kernel is first launched, for that work group and for small or large grids apart. A binary
holds whatever lies in the program's folder of PoCL's cache when it is first asked for.
"""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyopencl as cl

from gpucache_runtime.drivers.backend import Memory
from gpucache_runtime.drivers.opencl.adapter import OpenCLAdapter
from gpucache_runtime.drivers.opencl.kernels import KernelLaunch
from gpucache_runtime.drivers.opencl.pocl import folder
from gpucache_runtime.drivers.opencl.programs import build
from gpucache_runtime.drivers.trials import SMALL_GRID, Trial
from gpucache_schema import DeviceLimits, Program, Storage
from gpucache_schema.checks import MAX_SPACING

_GENERIC = "0-0-0"
_REMEMBERED = 60
"""PoCL keeps 128 variants in memory."""


def specialised_binary(
    adapter: OpenCLAdapter, limits: DeviceLimits, program: Program, built: cl.Program, trials: Sequence[Trial]
) -> bytes:
    """This runs in a Worker, whose cache folder is its own."""
    _generate_code(adapter, limits, built, trials)
    return _without_generic_code(adapter, program, built)


def _generate_code(adapter: OpenCLAdapter, limits: DeviceLimits, program: cl.Program, trials: Sequence[Trial]) -> None:
    """Launch each kernel once on blank memory."""
    backend = adapter.open(limits)
    size = max(operand.nbytes for trial in trials for operand in trial.operands) + MAX_SPACING
    zeros, written = (backend.allocate(min(size, limits.allocation_size)) for _ in range(2))
    backend.fill(zeros, 0, zeros.size)
    for trial in trials:
        operation = trial.operation
        if operation.is_sized and limits.gpu:  # Only a CPU's kernel can run without sizes.
            continue
        outputs = [ref.written for ref in operation.arguments.refs]
        memories: list[Memory] = []
        for position, operand in enumerate(trial.operands):
            if operand.storage is not Storage.BUFFER:
                memories.append(backend.image(operand))
                backend.fill(memories[-1], 0, operand.nbytes)
            else:
                memories.append(written if position < len(outputs) and outputs[position] else zeros)
        grid = operation.work_group if max(operation.grid) < SMALL_GRID else operation.grid
        KernelLaunch(program, replace(operation, grid=grid), memories).enqueue(adapter.queue).wait()


def _without_generic_code(adapter: OpenCLAdapter, program: Program, built: cl.Program) -> bytes:
    """PoCL adds a variant for any work group to a binary, which a kernel that requires its work group never runs.

    That would double the build's time, unless PoCL finds the variant in its cache, so the specialised code is put
    there. It would also double the files that each load unpacks. PoCL remembers what it has found, so the binary of
    a second program is complete without them. A PoCL that works otherwise merely compiles the variant after all.
    """
    required: Any = cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE
    kernels = built.all_kernels()
    fixed = {kernel.function_name for kernel in kernels if any(kernel.get_work_group_info(required, adapter.handle))}
    planted = []
    # In this order a variant for any grid comes before one for small grids.
    for code in sorted(folder.current().glob("*/*/*/*-goffs0*/*.so")):
        generic = code.parent.with_name(_GENERIC)
        if code.stem in fixed and not generic.exists():
            generic.mkdir()
            planted.append(shutil.copy(code, generic))
    binary = bytes(built.binaries[0])
    if len(kernels) > _REMEMBERED:
        return binary
    for copy in planted:
        shutil.rmtree(Path(copy).parent)
    return bytes(build(adapter.queue, program).binaries[0])
