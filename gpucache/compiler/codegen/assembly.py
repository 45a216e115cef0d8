"""Joins a schedule and its kernels into a CompiledModel that has source but no binaries yet."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

from gpucache.build.workers import worker_count
from gpucache.compiler.codegen.kernel import Kernel, program
from gpucache.compiler.codegen.languages import SYNTAXES
from gpucache.compiler.codegen.sequences import with_sequences
from gpucache.compiler.schedule import memory
from gpucache.compiler.schedule.jobs import Job, JobStep, Schedule
from gpucache.compiler.schedule.size_table import SizeTable
from gpucache.compiler.target import Target
from gpucache_schema import CompiledModel, DeviceInfo, Language, Operation, Recipe


def program_count(kernels: int, language: Language) -> int:
    """Each program is built on a core of its own. Too few kernels do not pay for the start of another worker."""
    syntax = SYNTAXES[language]
    return max(1, min(kernels // syntax.kernels_per_program, worker_count(), syntax.max_programs))


def assemble(
    schedule: Schedule, kernels: Sequence[Kernel], device: DeviceInfo, target: Target, *, final: bool = False
) -> CompiledModel:
    """`kernels` are in the order of the schedule's jobs.

    A `final` model has its small launches joined, and is split into programs that can be built side by side.
    """
    operations = [_sized(kernel, job, schedule.sizes) for kernel, job in zip(kernels, schedule.jobs, strict=True)]
    model = CompiledModel(device, Recipe(), (), (), (), (), schedule.signatures, schedule.setup)
    model = model.map_operations(lambda step: operations[cast(JobStep, step).job])
    steps = [*model.setup, *(step for signature in model.signatures for step in signature.all_steps())]
    plan = memory.plan(schedule.slots, steps, target.limits, schedule.sizes)
    model = replace(model, tensors=plan.tensors, regions=plan.regions, arenas=plan.arenas)
    by_name = {kernel.operation.kernel: kernel for kernel in kernels}
    if final and not target.gpu:
        model, added = with_sequences(model, by_name)
        by_name |= {kernel.operation.kernel: kernel for kernel in added}
    model = _with_programs(model, by_name, target, in_parts=final)
    return replace(
        model, sizes=tuple(schedule.sizes.rows), padding=memory.PADDING, object_alignment=memory.MIN_ALIGNMENT
    )


def _with_programs(
    model: CompiledModel, kernels: Mapping[str, Kernel], target: Target, in_parts: bool
) -> CompiledModel:
    launched = {operation.kernel for operation in model.operations()}
    distinct = [kernel for name, kernel in kernels.items() if name in launched]
    count = min(len(distinct), program_count(len(distinct), target.language) if in_parts else 1)
    distinct.sort(key=lambda kernel: len(kernel.functions + kernel.body))
    programs = tuple(program(distinct[number::count], target) for number in range(count))
    homes = {kernel.operation.kernel: position % count for position, kernel in enumerate(distinct)}
    return replace(model.map_operations(lambda step: replace(step, program=homes[step.kernel])), programs=programs)


def _sized(kernel: Kernel, job: Job, table: SizeTable) -> Operation:
    """The kernel's operation, which names its sizes."""
    operation, indices = kernel.operation, {name: table.index(size) for name, size in kernel.sizes.items()}
    if not indices:
        return operation
    ints = tuple(replace(scalar, size=indices.get(scalar.name, -1)) for scalar in operation.arguments.ints)
    groups = table.product(kernel.groups, job.condition)
    return replace(operation, arguments=replace(operation.arguments, ints=ints), groups=groups)
