"""Values, nodes, blocks, and the control flow that nests blocks.

The graph is functional: a node never changes a value. Lasting memory (outputs, state and the variables of control
flow) is written only by a block's moves, which take effect together when the block ends.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpucache.compiler.ir.primitives import Basic
from gpucache.compiler.sizes import Shape, Size, product
from gpucache_schema import Catalog, TensorDescriptor

COMPLEX = np.dtype(np.uint64)
"""A complex64 travels as one element that holds both floats, so that ops which only move data need not know."""


@dataclass(eq=False)
class Value:
    """A tensor: a constant if it has `data`, a result if it has a `node`, and otherwise an input or a variable."""

    dtype: np.dtype[Any]
    shape: Shape
    data: NDArray[Any] | None = field(default=None, repr=False)
    node: Node | None = field(default=None, repr=False)
    name: str = ""

    @property
    def size(self) -> Size:
        return product(self.shape)

    @property
    def rank(self) -> int:
        return len(self.shape)


@dataclass(frozen=True)
class If:
    """Runs one of two blocks, by its only input: one bool. Each block's moves fill the node's outputs."""

    then_block: Block
    else_block: Block


@dataclass(frozen=True)
class While:
    """The node's outputs are the loop's variables. They start as its inputs; both blocks read them.

    The moves of `test` fill `condition`, one bool. The moves of `body` give the variables their next values.
    """

    test: Block
    condition: Value
    body: Block


Primitive: TypeAlias = Basic | If | While


@dataclass(eq=False)
class Node:
    op: Primitive
    inputs: list[Value]
    outputs: list[Value]
    origin: str = ""
    """The op of the model that it came from, such as "CONV_2D #3"."""
    replaces: Sequence[Node] = field(default=(), repr=False)
    """Those whose work a pass has given to it."""

    @property
    def output(self) -> Value:
        return self.outputs[0]

    @property
    def blocks(self) -> tuple[Block, ...]:
        if isinstance(self.op, If):
            return self.op.then_block, self.op.else_block
        return (self.op.test, self.op.body) if isinstance(self.op, While) else ()


@dataclass(eq=False)
class Block:
    """Nodes in an order in which they can run. They may read the values of the blocks around them."""

    nodes: list[Node] = field(default_factory=list)
    moves: list[tuple[Value, Value]] = field(default_factory=list)
    """(destination, source) pairs of one type and size."""

    def walk(self) -> Iterator[Block]:
        """This block and all inside it."""
        yield self
        for node in self.nodes:
            for block in node.blocks:
                yield from block.walk()


@dataclass(eq=False)
class Terminal:
    """An input or output of a function. The fields after `value` become those of a Port."""

    value: Value
    """Has no node and no data, and belongs to this terminal alone. The body's moves fill an output's."""
    name: str
    index: int
    descriptor: TensorDescriptor
    """Where the value's shape varies, this has the one that the model's file declares."""
    tensor_name: str = ""


@dataclass(eq=False)
class Function:
    """One signature."""

    key: str
    subgraph: int
    inputs: list[Terminal]
    outputs: list[Terminal]
    body: Block
    carried: list[Terminal] = field(default_factory=list)
    """Their values are those of variables."""


NO_PLACE = (-1, -1)


@dataclass(eq=False)
class Variable:
    """State that all functions share: they read `value`, and their moves write it."""

    value: Value
    initial: NDArray[Any] | None = None
    """None for zeros."""
    place: tuple[int, int] | None = None
    """The subgraph and index of a variable tensor, or NO_PLACE for a carried one. Those can be reset.

    None for a resource variable.
    """


@dataclass(eq=False)
class Graph:
    functions: list[Function]
    variables: list[Variable] = field(default_factory=list)
    setup: Block = field(default_factory=Block)
    """Runs once, before any function."""
    catalog: Catalog | None = None
    labels: bytes | None = None
    architecture: str = ""
    """A digest of the model without its weights."""
    catalog_shapes: dict[int, Shape] = field(default_factory=dict)
    """Those that vary, by the tensor's position in the catalog."""

    def blocks(self) -> Iterator[Block]:
        for root in (self.setup, *(function.body for function in self.functions)):
            yield from root.walk()
