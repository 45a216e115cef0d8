"""Joins a schedule and its kernels into a CompiledModel that has source but no binaries yet."""

from collections.abc import Sequence
from dataclasses import replace

from gpucache.compiler import memory
from gpucache.compiler.codegen.kernel import Kernel, program
from gpucache.compiler.schedule import Schedule
from gpucache.compiler.target import Target
from gpucache_schema import CompiledModel, DeviceInfo, Recipe


def assemble(schedule: Schedule, kernels: Sequence[Kernel], device: DeviceInfo, target: Target) -> CompiledModel:
    """`kernels` are in the order of the schedule's jobs."""
    programs = (program(kernels, target),) if kernels else ()
    model = CompiledModel(device, Recipe(), programs, (), (), (), schedule.signatures, schedule.setup)
    model = model.map_operations(lambda blank: kernels[blank.program].operation)
    steps = [*model.setup, *(step for signature in model.signatures for step in signature.all_steps())]
    plan = memory.plan(schedule.slots, steps, target.limits)
    return replace(model, tensors=plan.tensors, regions=plan.regions, arenas=plan.arenas)
