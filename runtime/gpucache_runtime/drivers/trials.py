"""What a build needs to know of a program's launches. It holds no weights, so it is cheap to send to a Worker."""

from dataclasses import replace
from typing import NamedTuple

from gpucache_schema import CompiledModel, DataType, Operation, TensorDescriptor, dispatcher

SMALL_GRID = 1 << 15
"""Drivers may treat larger grids apart. All grids below this, on every axis, get the same code."""


class Trial(NamedTuple):
    operation: Operation
    """Without its objects."""
    operands: tuple[TensorDescriptor, ...]
    """Of the refs and then the objects, without data."""


_EMPTY_SCRIPT = TensorDescriptor(DataType.INT64, (dispatcher.COUNTER_WORDS + 1,))
_IDLE_DISPATCHER = Trial(dispatcher.dispatch(1), (_EMPTY_SCRIPT,) * (1 + dispatcher.BUFFERS))


def trials(model: CompiledModel, program: int) -> dict[str, Trial]:
    """One launch for each way in which a program's kernels are launched, by a text that names that way."""
    found: dict[str, Trial] = {}
    for operation in (operation for operation in model.operations() if operation.program == program):
        if operation.routine:
            found[dispatcher.NAME] = _IDLE_DISPATCHER
            continue
        for grid in _grids(operation):
            way = f"{operation.kernel} {operation.work_group} {grid if max(grid) >= SMALL_GRID else 'small'}"
            if way not in found:
                bare = replace(operation, arguments=replace(operation.arguments, objects=()), grid=grid)
                found[way] = Trial(bare, _operands(model, operation))
    return found


def _grids(operation: Operation) -> list[tuple[int, ...]]:
    """A grid that varies is tried small, and also large if it can be."""
    if not operation.is_sized:
        return [operation.grid]
    large = SMALL_GRID * 4 * operation.work_group[0], *operation.grid[1:]
    return [operation.work_group, large] if max(operation.grid) >= SMALL_GRID else [operation.work_group]


def _operands(model: CompiledModel, operation: Operation) -> tuple[TensorDescriptor, ...]:
    tensors = (model.tensors[ref.tensor] for ref in operation.arguments.refs)
    operands = [replace(tensor.descriptor, shape=()) if tensor.sizes else tensor.descriptor for tensor in tensors]
    operands += [owned.descriptor for owned in operation.arguments.objects]
    return tuple(replace(operand, data=None, quantization=None) for operand in operands)
