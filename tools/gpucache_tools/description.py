"""A compiled model as plain lists and dicts, for `inspect`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from gpucache_schema import Arguments, Branch, CompiledModel, Lifetime, Loop, Operation, Step, TensorDescriptor


def describe(model: CompiledModel) -> dict[str, Any]:
    return {
        "device": model.device.identity,
        "recipe": model.recipe,
        "programs": [
            {"format": p.format.name.lower(), "binary_bytes": p.binary.size if p.binary else 0, "options": p.options}
            for p in model.programs
        ],
        "memory": _memory(model),
        "setup": list(_steps(model.setup)),
        "signatures": [
            {
                "key": signature.key,
                "inputs": [{"name": port.name, **_descriptor(port.descriptor)} for port in signature.inputs],
                "outputs": [{"name": port.name, **_descriptor(port.descriptor)} for port in signature.outputs],
                "steps": list(_steps(signature.all_steps())),
            }
            for signature in model.signatures
        ],
        "tensors": [
            {
                "name": tensor.name,
                **_descriptor(tensor.descriptor),
                "lifetime": region.lifetime.name.lower(),
                "arena": region.arena,
                "offset": region.offset,
            }
            for tensor in model.tensors
            for region in [model.regions[tensor.region]]
        ],
    }


def _memory(model: CompiledModel) -> dict[str, int]:
    """Bytes on the device. Operations with the same weights share them."""
    own = Counter[Lifetime]()
    for region in model.regions:
        own[region.lifetime] += region.size * (region.arena < 0)
    weights = {item.descriptor for operation in model.operations() for item in operation.arguments.objects}
    return {
        "weights": sum(descriptor.nbytes for descriptor in weights),
        "scratch": sum(model.arenas) + own[Lifetime.SCRATCH],
        "ports": own[Lifetime.PORT],
        "state": own[Lifetime.STATE],
    }


def _steps(steps: Iterable[Step], depth: int = 0) -> Iterator[dict[str, Any]]:
    """Flattened: the steps of a branch or a loop follow their heading, one level deeper."""
    for step in steps:
        if isinstance(step, Branch | Loop):
            if isinstance(step, Branch):
                parts = {"if": step.then_steps, "else": step.else_steps}
            else:
                parts = {"while": step.test, "do": step.body}
            for kind, inner in parts.items():
                yield {"kind": kind, "depth": depth, "condition": step.condition}
                yield from _steps(inner, depth + 1)
            continue
        if isinstance(step, Operation):
            own: dict[str, Any] = {"kind": "launch", "kernel": step.kernel, "variant": step.variant}
            own |= {"grid": step.grid, "work_group": step.work_group}
        else:
            own = {"kind": "host", "executor": step.executor}
        yield {**own, "depth": depth, "ops": step.origins, "arguments": _arguments(step.arguments)}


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
