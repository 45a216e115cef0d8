"""Turns a model for ranges of sizes into one for a single shape of each input. Its kernels stay as they are."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from gpucache_schema.model import Band, CompiledModel, Port, Signature, Step, Tensor, map_steps
from gpucache_schema.operation import Operation
from gpucache_schema.sizes import OPERATORS, Require, Size, SizeKind


def pin(model: CompiledModel, symbols: Mapping[str, int]) -> CompiledModel:
    """The model in which the symbols of these names have these values. What follows from them alone is constant."""
    sizes: list[Size] = []
    known: dict[int, int] = {}
    for index, size in enumerate(model.sizes):
        if size.kind is SizeKind.CONSTANT:
            known[index] = size.first
        elif size.kind is SizeKind.SYMBOL and size.name in symbols:
            known[index] = symbols[size.name]
        elif size.kind in OPERATORS and size.first in known and size.second in known:
            known[index] = OPERATORS[size.kind](known[size.first], known[size.second])
        sizes.append(Size(SizeKind.CONSTANT, known[index]) if index in known else size)

    tensors = tuple(_tensor(tensor, known) for tensor in model.tensors)

    def port(old: Port) -> Port:
        shape = tensors[old.tensor].descriptor.shape if model.tensors[old.tensor].sizes else old.descriptor.shape
        return replace(old, descriptor=replace(old.descriptor, shape=shape))

    def signature(old: Signature) -> Signature:
        steps = map_steps(old.steps, lambda step: _steps(step, known))
        return replace(old, inputs=tuple(map(port, old.inputs)), outputs=tuple(map(port, old.outputs)), steps=steps)

    regions = list(model.regions)
    for tensor in tensors:
        region = regions[tensor.region]
        if region.grows:
            regions[tensor.region] = replace(region, size=max(region.size, tensor.descriptor.nbytes))
    signatures = tuple(map(signature, model.signatures))
    return replace(model, sizes=tuple(sizes), tensors=tensors, regions=tuple(regions), signatures=signatures)


def _tensor(tensor: Tensor, known: Mapping[int, int]) -> Tensor:
    if not tensor.sizes or not known.keys() >= set(tensor.sizes):
        return tensor
    shape = tuple(max(known[index], 0) for index in tensor.sizes)  # It may lie in a branch that these sizes rule out.
    return replace(tensor, descriptor=replace(tensor.descriptor, shape=shape), sizes=())


def _steps(step: Step, known: Mapping[int, int]) -> Iterable[Step]:
    match step:
        case Band() if step.size in known:
            return step.steps if step.low <= known[step.size] <= step.high else ()
        case Require() if step.size in known and step.holds(known):
            return ()
        case Operation() if step.sizes() and known.keys() >= set(step.sizes()):
            return [_operation(step, known)] if known[step.groups] > 0 else ()
    return [step]


def _operation(operation: Operation, values: Mapping[int, int]) -> Operation:
    ints = tuple(replace(x, value=values.get(x.size, x.value), size=-1) for x in operation.arguments.ints)
    grid = values[operation.groups] * operation.work_group[0], *operation.grid[1:]
    return replace(operation, arguments=replace(operation.arguments, ints=ints), grid=grid, groups=-1)
