"""Variable tensors and resource variables. The graph is functional, so their current values are tracked by key."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from gpucache.compiler.ir import Builder
from gpucache.compiler.ir.graph import NO_PLACE, Value, Variable
from gpucache.compiler.sizes import Size, is_fixed
from gpucache.errors import UnsupportedError


@dataclass(frozen=True)
class Resource:
    """What a handle tensor holds: the name of a resource variable. It exists only while compiling."""

    container: bytes
    name: bytes


@dataclass(frozen=True)
class CarriedKey:
    """Of the variable that holds a carried tensor."""

    name: str


TensorValue: TypeAlias = Value | Resource
"""What a tensor holds."""


class State:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.variables: dict[Hashable, Variable] = {}
        self.written: dict[Hashable, Value] = {}
        """What the function has assigned so far."""
        self.initial: dict[Hashable, Value] = {}
        """What the model's set-up has assigned."""

    def declare(
        self,
        key: Resource | CarriedKey | tuple[int, int],
        dtype: np.dtype[Any],
        shape: Sequence[Size],
        name: str,
        fill: int = 0,
    ) -> None:
        """The first use of a variable settles its type and shape. A tensor's key is its subgraph and its index."""
        if key not in self.variables:
            fixed = tuple(map(int, shape))
            value = self.builder.placeholder(dtype, fixed, name)
            initial = np.broadcast_to(np.asarray(fill).astype(dtype), fixed) if fill else None
            place = None if isinstance(key, Resource) else NO_PLACE if isinstance(key, CarriedKey) else key
            self.variables[key] = Variable(value, initial, place)

    def read(self, key: Hashable) -> Value:
        return self.written.get(key) or self.variables[key].value

    def write(self, key: Hashable, value: Value) -> None:
        old = self.variables[key].value
        if not is_fixed(value.shape):
            value = self.builder.conform(value, old.shape, f"a variable keeps its shape, {list(old.shape)}")
        if (old.dtype, old.shape) != (value.dtype, value.shape):
            before, after = (f"{x.dtype}{list(x.shape)}" for x in (old, value))
            raise UnsupportedError(f"it changes a variable from {before} to {after}")
        self.written[key] = value

    @contextmanager
    def branch(self) -> Iterator[dict[Hashable, Value]]:
        """Undo the assignments made inside. The yielded dictionary holds them afterwards."""
        before, changes = self.written, dict[Hashable, Value]()
        self.written = dict(before)
        try:
            yield changes
            changes.update({key: value for key, value in self.written.items() if before.get(key) is not value})
        finally:
            self.written = before

    @contextmanager
    def setting_up(self) -> Iterator[None]:
        """Assignments inside belong to the set-up, not to the function."""
        function, self.written = self.written, self.initial
        try:
            yield
        finally:
            self.initial, self.written = self.written, function

    def moves(self, written: dict[Hashable, Value]) -> list[tuple[Value, Value]]:
        """The moves that end a function or the set-up."""
        moves = [(self.variables[key].value, value) for key, value in written.items()]
        return [(variable, value) for variable, value in moves if variable is not value]
