"""The compiled model and its steps. fbs/model.fbs explains the fields."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import TypeAlias

from gpucache_schema.device import DeviceInfo
from gpucache_schema.operation import SINCE_FORMAT_2, Arguments, Operation, Program
from gpucache_schema.payload import Payload
from gpucache_schema.sizes import Count, Range, Require, Size
from gpucache_schema.tensor import TensorDescriptor


class Lifetime(IntEnum):
    SCRATCH = 0
    PORT = 1
    STATE = 2


@dataclass(frozen=True)
class Region:
    lifetime: Lifetime
    size: int
    arena: int = -1
    offset: int = 0
    grows: bool = field(default=False, metadata=SINCE_FORMAT_2)


@dataclass(frozen=True)
class Tensor:
    descriptor: TensorDescriptor
    region: int
    name: str = ""
    resettable: bool = False
    subgraph: int = -1
    index: int = -1
    sizes: tuple[int, ...] = field(default=(), metadata=SINCE_FORMAT_2)


@dataclass(frozen=True)
class Branch:
    condition: int
    then_steps: tuple[Step, ...]
    else_steps: tuple[Step, ...]


@dataclass(frozen=True)
class Loop:
    test: tuple[Step, ...]
    condition: int
    body: tuple[Step, ...]


@dataclass(frozen=True)
class HostStep:
    executor: str
    arguments: Arguments
    origins: tuple[str, ...] = ()


@dataclass(frozen=True)
class Band:
    size: int
    low: int
    high: int
    steps: tuple[Step, ...]


Step: TypeAlias = Operation | Branch | Loop | HostStep | Band | Count | Require


def nested(step: Step) -> tuple[tuple[Step, ...], ...]:
    """The lists of steps that lie directly inside it."""
    if isinstance(step, Branch):
        return step.then_steps, step.else_steps
    if isinstance(step, Loop):
        return step.test, step.body
    return (step.steps,) if isinstance(step, Band) else ()


def walk(steps: Iterable[Step]) -> Iterator[Step]:
    """Every step, those inside branches, loops and bands included."""
    for step in steps:
        yield step
        for inner in nested(step):
            yield from walk(inner)


def map_steps(steps: Iterable[Step], change: Callable[[Step], Iterable[Step]]) -> tuple[Step, ...]:
    """Each step, the inner ones first, is replaced by those that `change` gives for it."""
    changed: list[Step] = []
    for step in steps:
        if isinstance(step, Branch):
            step = Branch(step.condition, map_steps(step.then_steps, change), map_steps(step.else_steps, change))
        elif isinstance(step, Loop):
            step = Loop(map_steps(step.test, change), step.condition, map_steps(step.body, change))
        elif isinstance(step, Band):
            step = replace(step, steps=map_steps(step.steps, change))
        changed += change(step)
    return tuple(changed)


@dataclass(frozen=True)
class Port:
    name: str
    index: int
    descriptor: TensorDescriptor
    tensor: int
    stored: int = -1
    converter: Operation | None = None
    tensor_name: str = ""
    declared: tuple[int, ...] = field(default=(), metadata=SINCE_FORMAT_2)


@dataclass(frozen=True)
class Signature:
    key: str
    subgraph: int
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    steps: tuple[Step, ...]
    carried: tuple[Port, ...] = field(default=(), metadata=SINCE_FORMAT_2)

    def all_steps(self) -> tuple[Step, ...]:
        """The steps of a run from dense inputs to dense outputs: with the ports' converters around them."""
        before, after = ([p.converter for p in ports if p.converter] for ports in (self.inputs, self.outputs))
        return (*before, *self.steps, *after)


@dataclass(frozen=True)
class InputShape:
    name: str
    shape: tuple[int, ...]
    ranges: tuple[Range, ...] = field(default=(), metadata=SINCE_FORMAT_2)


@dataclass(frozen=True)
class Carry:
    output: str = ""
    input: str = ""


@dataclass(frozen=True)
class Recipe:
    model: str = ""
    shapes: tuple[InputShape, ...] = ()
    signature: str = ""
    precision: str = "fp32"
    storage: str = "auto"
    fallback: bool = False
    custom_ops: str = ""
    kept: tuple[int, ...] = ()
    compiler: str = ""
    architecture: str = ""
    tune: str = "off"
    carry: tuple[Carry, ...] = field(default=(), metadata=SINCE_FORMAT_2)


@dataclass(frozen=True)
class SourceTensor:
    name: str
    subgraph: int
    index: int
    descriptor: TensorDescriptor
    shape_signature: tuple[int, ...]
    sizes: tuple[int, ...] = field(default=(), metadata=SINCE_FORMAT_2)


@dataclass(frozen=True)
class Catalog:
    tensors: tuple[SourceTensor, ...]


@dataclass(frozen=True, repr=False)
class CompiledModel:
    device: DeviceInfo
    recipe: Recipe
    programs: tuple[Program, ...]
    tensors: tuple[Tensor, ...]
    regions: tuple[Region, ...]
    arenas: tuple[int, ...]
    signatures: tuple[Signature, ...]
    setup: tuple[Step, ...] = ()
    catalog: Payload | None = None
    labels: Payload | None = None
    padding: int = field(default=0, metadata=SINCE_FORMAT_2)
    object_alignment: int = field(default=0, metadata=SINCE_FORMAT_2)
    sizes: tuple[Size, ...] = field(default=(), metadata=SINCE_FORMAT_2)

    def steps(self) -> Iterator[Step]:
        """Every step of the set-up and of each signature, converters and nested steps included."""
        yield from walk(self.setup)
        for signature in self.signatures:
            yield from walk(signature.all_steps())

    def operations(self) -> Iterator[Operation]:
        return (step for step in self.steps() if isinstance(step, Operation))

    def map_operations(self, change: Callable[[Operation], Operation]) -> CompiledModel:
        """A copy in which `change` was applied to every operation."""

        def steps(old: tuple[Step, ...]) -> tuple[Step, ...]:
            return map_steps(old, lambda step: [change(step) if isinstance(step, Operation) else step])

        def ports(old: tuple[Port, ...]) -> tuple[Port, ...]:
            return tuple(replace(port, converter=port.converter and change(port.converter)) for port in old)

        signatures = (
            replace(old, inputs=ports(old.inputs), steps=steps(old.steps), outputs=ports(old.outputs))
            for old in self.signatures
        )
        return replace(self, setup=steps(self.setup), signatures=tuple(signatures))
