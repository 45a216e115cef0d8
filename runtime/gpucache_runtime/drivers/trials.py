"""What a build needs to know of a program's launches. It holds no weights, so it is cheap to send to a Worker."""

from dataclasses import replace
from typing import NamedTuple

from gpucache_schema import CompiledModel, Operation, TensorDescriptor

SMALL_GRID = 1 << 15
"""Drivers may treat larger grids apart. All grids below this, on every axis, get the same code."""


class Trial(NamedTuple):
    operation: Operation
    """Without its objects."""
    operands: tuple[TensorDescriptor, ...]
    """Of the refs and then the objects, without data."""


def trials(model: CompiledModel, program: int) -> dict[str, Trial]:
    """One launch for each way in which a program's kernels are launched, by a text that names that way."""
    found: dict[str, Trial] = {}
    for operation in model.operations():
        grid = operation.grid if max(operation.grid) >= SMALL_GRID else "small"
        way = f"{operation.kernel} {operation.work_group} {grid}"
        if operation.program == program and way not in found:
            arguments = operation.arguments
            operands = [model.tensors[ref.tensor].descriptor for ref in arguments.refs]
            operands += [owned.descriptor for owned in arguments.objects]
            bare = replace(operation, arguments=replace(arguments, objects=()))
            found[way] = Trial(bare, tuple(replace(operand, data=None, quantization=None) for operand in operands))
    return found
