"""A compiled model as plain lists and dicts, for `inspect`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from gpucache_schema import (
    Arguments,
    Band,
    Branch,
    CompiledModel,
    Count,
    HostStep,
    Lifetime,
    Loop,
    Operation,
    Require,
    Size,
    SizeKind,
    Step,
    TensorDescriptor,
)

FORMS = {
    SizeKind.SUM: "({} + {})",
    SizeKind.PRODUCT: "{} * {}",
    SizeKind.MAXIMUM: "max({}, {})",
    SizeKind.QUOTIENT: "({} // {})",
}
MAX_DEPTH = 8
"""Of a size's formula, as it is shown."""


def describe(model: CompiledModel) -> dict[str, Any]:
    return {
        "device": model.device.identity,
        "recipe": model.recipe,
        "programs": [
            {"format": p.format.name.lower(), "binary_bytes": p.binary.size if p.binary else 0, "options": p.options}
            for p in model.programs
        ],
        "memory": _memory(model),
        "setup": list(_steps(model.setup, model.sizes)),
        "signatures": [
            {
                "key": signature.key,
                "inputs": [{"name": x.name, **_shaped(model, x.tensor, x.descriptor)} for x in signature.inputs],
                "outputs": [{"name": x.name, **_shaped(model, x.tensor, x.descriptor)} for x in signature.outputs],
                "carried": [{"name": x.name, **_shaped(model, x.tensor, x.descriptor)} for x in signature.carried],
                "steps": list(_steps(signature.all_steps(), model.sizes)),
            }
            for signature in model.signatures
        ],
        "tensors": [
            {
                "name": tensor.name,
                **_shaped(model, index, tensor.descriptor),
                "lifetime": region.lifetime.name.lower(),
                "arena": region.arena,
                "offset": region.offset,
            }
            for index, tensor in enumerate(model.tensors)
            for region in [model.regions[tensor.region]]
        ],
    }


def _memory(model: CompiledModel) -> dict[str, int]:
    """Bytes on the device. Operations with the same weights share them."""
    own = Counter[Lifetime]()
    for region in model.regions:
        if region.arena < 0:
            own[region.lifetime] += region.size
    weights = {item.descriptor for operation in model.operations() for item in operation.arguments.objects}
    return {
        "weights": sum(descriptor.nbytes for descriptor in weights),
        "scratch": sum(model.arenas) + own[Lifetime.SCRATCH],
        "ports": own[Lifetime.PORT],
        "state": own[Lifetime.STATE],
    }


def _steps(steps: Iterable[Step], sizes: Sequence[Size], depth: int = 0) -> Iterator[dict[str, Any]]:
    """Flattened: the steps of a branch, a loop or a band follow their heading, one level deeper."""
    for step in steps:
        own: dict[str, Any]
        match step:
            case Branch() | Loop():
                for kind, inner in _parts(step).items():
                    yield {"kind": kind, "depth": depth, "condition": step.condition}
                    yield from _steps(inner, sizes, depth + 1)
                continue
            case Band():
                text = f"for {_formula(sizes, step.size)} from {step.low} to {step.high}"
                yield {"kind": "band", "depth": depth, "text": text}
                yield from _steps(step.steps, sizes, depth + 1)
                continue
            case Count():
                own = {"kind": "count", "text": f"the host reads tensor {step.tensor} as {_formula(sizes, step.size)}"}
            case Require():
                own = {"kind": "require", "text": f"{_formula(sizes, step.size)} {'=' if step.exact else '>'}= 0"}
            case Operation():
                own = {"kind": "launch", "kernel": step.kernel, "variant": step.variant}
                own |= {"grid": step.grid, "work_group": step.work_group}
            case HostStep():
                own = {"kind": "host", "executor": step.executor}
        if isinstance(step, Operation | HostStep):
            own |= {"ops": step.origins, "arguments": _arguments(step.arguments)}
        yield {**own, "depth": depth}


def _parts(step: Branch | Loop) -> dict[str, tuple[Step, ...]]:
    if isinstance(step, Branch):
        return {"if": step.then_steps, "else": step.else_steps}
    return {"while": step.test, "do": step.body}


def _formula(sizes: Sequence[Size], index: int, depth: int = 0) -> str:
    size = sizes[index]
    if size.kind not in FORMS:
        return {SizeKind.CONSTANT: str(size.first), SizeKind.SYMBOL: size.name}.get(size.kind, f"count{index}")
    if depth == MAX_DEPTH:
        return "..."
    first, second = (_formula(sizes, part, depth + 1) for part in (size.first, size.second))
    divides_by_a_product = (size.kind, sizes[size.second].kind) == (SizeKind.QUOTIENT, SizeKind.PRODUCT)
    return FORMS[size.kind].format(first, f"({second})" if divides_by_a_product else second)


def _shaped(model: CompiledModel, tensor: int, descriptor: TensorDescriptor) -> dict[str, Any]:
    """Where a tensor's shape varies, "shape" has the bounds and "sizes" the formulas."""
    formulas = [_formula(model.sizes, index) for index in model.tensors[tensor].sizes]
    return _descriptor(descriptor) | ({"sizes": formulas} if formulas else {})


def _arguments(arguments: Arguments) -> dict[str, Any]:
    return {
        "reads": {ref.name: ref.tensor for ref in arguments.refs if not ref.written},
        "writes": {ref.name: ref.tensor for ref in arguments.refs if ref.written},
        "objects": {item.name: _descriptor(item.descriptor) for item in arguments.objects},
        "scalars": arguments.scalars(),
    }


def _descriptor(descriptor: TensorDescriptor) -> dict[str, Any]:
    return {
        "type": descriptor.dtype.name.lower(),
        "shape": list(descriptor.shape),
        "layout": descriptor.layout.name.lower(),
        "storage": descriptor.storage.name.lower(),
        "bytes": descriptor.nbytes,
        "quantization": descriptor.quantization,
    }
