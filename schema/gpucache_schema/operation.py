"""Arguments, operations and programs. fbs/operation.fbs explains the fields."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np

from gpucache_schema.errors import Error
from gpucache_schema.payload import Payload
from gpucache_schema.tensor import TensorDescriptor

SINCE_FORMAT_2 = {"format": 2}
"""Marks a field that readers of format 1 would miss."""


@dataclass(frozen=True)
class IntScalar:
    name: str
    value: int
    wide: bool = False
    size: int = field(default=-1, metadata=SINCE_FORMAT_2)

    def __post_init__(self) -> None:
        bound = 1 << (63 if self.wide else 31)
        if not hasattr(self.value, "__index__") or not -bound <= self.value < bound:
            raise Error(f"the argument {self.name!r} takes a {64 if self.wide else 32}-bit integer, not {self.value!r}")
        object.__setattr__(self, "value", operator.index(self.value))


@dataclass(frozen=True)
class FloatScalar:
    name: str
    value: float
    half: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "value", float((np.float16 if self.half else np.float32)(self.value)))


@dataclass(frozen=True)
class TensorRef:
    name: str
    tensor: int
    written: bool = False


@dataclass(frozen=True)
class DataObject:
    name: str
    descriptor: TensorDescriptor


@dataclass(frozen=True)
class Arguments:
    """A kernel's parameters are its refs, objects, ints and floats, in that order."""

    refs: tuple[TensorRef, ...] = ()
    objects: tuple[DataObject, ...] = ()
    ints: tuple[IntScalar, ...] = ()
    floats: tuple[FloatScalar, ...] = ()

    def scalars(self) -> dict[str, float]:
        return {scalar.name: scalar.value for scalar in self.ints + self.floats}

    def with_scalars(self, /, **values: float) -> Arguments:
        """A copy with the named scalars changed. The kernel that takes it needs no compiling."""
        if unknown := values.keys() - self.scalars().keys():
            raise Error(f"no scalar is named {', '.join(sorted(unknown))}; there are {sorted(self.scalars())}")
        ints = tuple(replace(s, value=values.get(s.name, s.value)) for s in self.ints)  # type: ignore[arg-type]
        floats = tuple(replace(s, value=values.get(s.name, s.value)) for s in self.floats)
        return replace(self, ints=ints, floats=floats)


@dataclass(frozen=True)
class Operation:
    kernel: str
    arguments: Arguments
    grid: tuple[int, ...]
    work_group: tuple[int, ...]
    program: int = 0
    variant: str = ""
    origins: tuple[str, ...] = ()
    flops: int = 0
    traffic: int = 0
    local_memory: int = field(default=0, metadata=SINCE_FORMAT_2)
    groups: int = field(default=-1, metadata=SINCE_FORMAT_2)
    routine: int = field(default=0, metadata=SINCE_FORMAT_2)

    @property
    def is_sized(self) -> bool:
        """Whether a size of each run gives its number of work groups."""
        return self.groups >= 0

    def has_work(self, values: Sequence[int]) -> bool:
        """Whether it has any work groups, given the values of the model's sizes."""
        return self.groups < 0 or values[self.groups] > 0

    def sizes(self) -> list[int]:
        """Those of the model's that it needs. Empty if it is always launched in the same way."""
        return [size for size in (self.groups, *(scalar.size for scalar in self.arguments.ints)) if size >= 0]


class Language(IntEnum):
    OPENCL_C = 0
    CUDA_C = 1
    SLANG = 2


class BinaryFormat(IntEnum):
    NONE = 0
    PLAIN = 1
    SPECIALISED = 2
    CUBIN = 3
    CUDA_CUBIN = 4
    SPIRV = 5
    PIPELINES = 6


@dataclass(frozen=True)
class Program:
    source: str = field(repr=False)
    options: str = ""
    format: BinaryFormat = BinaryFormat.NONE
    binary: Payload | None = None
    language: Language = field(default=Language.OPENCL_C, metadata=SINCE_FORMAT_2)
    overlaps: bool = field(default=False, metadata=SINCE_FORMAT_2)

    def without_binary(self) -> Program:
        return replace(self, format=BinaryFormat.NONE, binary=None)
