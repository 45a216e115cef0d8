"""Joins a schedule and its kernels into a CompiledModel that has source but no binaries yet."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import cast

from gpucache.build.workers import worker_count
from gpucache.compiler.codegen.kernel import Kernel, program
from gpucache.compiler.codegen.languages import SYNTAXES
from gpucache.compiler.schedule import memory
from gpucache.compiler.schedule.jobs import Job, JobStep, Schedule
from gpucache.compiler.schedule.size_table import SizeTable
from gpucache.compiler.target import Target
from gpucache_schema import CompiledModel, DeviceInfo, Language, Operation, Recipe

MIN_SEQUENCE = 8
"""So many routines in a row are of one program, on average. Each change of program costs a launch."""


def program_count(kernels: int, language: Language) -> int:
    """Each program is built on a core of its own. Too few kernels do not pay for the start of another worker."""
    syntax = SYNTAXES[language]
    return max(1, min(kernels // syntax.kernels_per_program, worker_count(), syntax.max_programs))


def assemble(
    schedule: Schedule, kernels: Sequence[Kernel], device: DeviceInfo, target: Target, *, final: bool = False
) -> CompiledModel:
    """`kernels` are in the order of the schedule's jobs.

    A `final` model is split into programs that can be built side by side.
    """
    operations = [_sized(kernel, job, schedule.sizes) for kernel, job in zip(kernels, schedule.jobs, strict=True)]
    model = CompiledModel(device, Recipe(), (), (), (), (), schedule.signatures, schedule.setup)
    model = model.map_operations(lambda step: operations[cast(JobStep, step).job])
    steps = [*model.setup, *(step for signature in model.signatures for step in signature.all_steps())]
    plan = memory.plan(schedule.slots, steps, target.limits, schedule.sizes)
    model = replace(model, tensors=plan.tensors, regions=plan.regions, arenas=plan.arenas)
    by_name = {kernel.operation.kernel: kernel for kernel in kernels}
    model = _with_programs(model, by_name, target, in_parts=final)
    return replace(
        model, sizes=tuple(schedule.sizes.rows), padding=memory.PADDING, object_alignment=memory.MIN_ALIGNMENT
    )


def _with_programs(
    model: CompiledModel, kernels: Mapping[str, Kernel], target: Target, in_parts: bool
) -> CompiledModel:
    launched = [operation.kernel for operation in model.operations()]
    distinct = [kernels[name] for name in dict.fromkeys(launched)]
    count = min(len(distinct), program_count(len(distinct), target.language) if in_parts else 1)
    parts = _in_stretches(distinct, count, launched) if target.has_routines else _dealt_out(distinct, count)
    homes = _homes(parts)
    routines = [[kernel.operation.kernel for kernel in part if kernel.is_routine] for part in parts]
    numbers = {name: number for names in routines for number, name in enumerate(names, 1)}
    model = model.map_operations(lambda x: replace(x, program=homes[x.kernel], routine=numbers.get(x.kernel, 0)))
    return replace(model, programs=tuple(program(part, target) for part in parts))


def _length(kernel: Kernel) -> int:
    return len(kernel.functions) + len(kernel.body)


def _dealt_out(kernels: Sequence[Kernel], count: int) -> list[list[Kernel]]:
    ranked = sorted(kernels, key=_length)
    return [ranked[number::count] for number in range(count)]


def _in_stretches(kernels: Sequence[Kernel], most: int, launched: Sequence[str]) -> list[list[Kernel]]:
    """Parts of about one length, each of kernels that are first launched one after another."""
    lengths = [_length(kernel) for kernel in kernels]
    middles = [end - length // 2 for end, length in zip(accumulate(lengths), lengths, strict=True)]
    for count in range(most, 1, -1):
        parts = defaultdict[int, list[Kernel]](list)
        for kernel, middle in zip(kernels, middles, strict=True):
            parts[middle * count // sum(lengths)].append(kernel)
        homes = _homes(parts.values())
        if sum(homes[one] != homes[other] for one, other in pairwise(launched)) <= len(launched) // MIN_SEQUENCE:
            return list(parts.values())
    return [list(kernels)] if kernels else []


def _homes(parts: Iterable[Sequence[Kernel]]) -> dict[str, int]:
    return {kernel.operation.kernel: number for number, part in enumerate(parts) for kernel in part}


def _sized(kernel: Kernel, job: Job, table: SizeTable) -> Operation:
    """The kernel's operation, which names its sizes."""
    operation, indices = kernel.operation, {name: table.index(size) for name, size in kernel.sizes.items()}
    if not indices:
        return operation
    ints = tuple(replace(scalar, size=indices.get(scalar.name, -1)) for scalar in operation.arguments.ints)
    groups = table.product(kernel.groups, job.condition)
    return replace(operation, arguments=replace(operation.arguments, ints=ints), groups=groups)
