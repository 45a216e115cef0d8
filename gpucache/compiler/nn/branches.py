"""Joins the results of blocks of which only one runs. They may differ in shape."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpucache.compiler.ir import Block, Builder, Value
from gpucache.compiler.ir.graph import If
from gpucache.compiler.nn import counts, elementwise as e
from gpucache.compiler.sizes import Shape, high, low


class Case(NamedTuple):
    block: Block
    results: Sequence[Value]


def either(b: Builder, flag: Value, then: Case, otherwise: Case) -> list[Value]:
    """The results of the case that `flag`, one bool, chooses."""
    merged = []
    for pair in zip(then.results, otherwise.results, strict=True):
        if pair[0] is pair[1]:
            merged.append(pair[0])
            continue
        shape = _joint_shape(b, (then.block, otherwise.block), pair)
        merged.append(Value(pair[0].dtype, shape))
        for case, result in zip((then, otherwise), pair, strict=True):
            with b.inside(case.block):
                case.block.moves.append((merged[-1], b.conform(result, shape, "a branch's result does not fit")))
    b.add(If(then.block, otherwise.block), [flag], [output for output, _ in then.block.moves])
    return merged


def switch(b: Builder, choice: Value, cases: Sequence[Case], first: int = 0) -> Sequence[Value]:
    """The results of the case whose number, counted from `first`, is the scalar `choice`."""
    if len(cases) == 1:
        b.block.nodes += cases[0].block.nodes
        return cases[0].results

    def some(start: int, stop: int) -> Case:
        with b.inside(Block()) as block:
            return Case(block, switch(b, choice, cases[start:stop], first + start))

    half = len(cases) // 2
    flag = e.apply(b, lambda x, limit: x < limit, np.bool_, x=choice, limit=first + half)
    return either(b, flag, some(0, half), some(half, len(cases)))


def check_kind(first: Value, second: Value) -> None:
    """That they can take each other's place, whatever their sizes."""
    if (first.dtype, first.rank) != (second.dtype, second.rank):
        kinds = " or ".join(f"{x.dtype}{list(x.shape)}" for x in (first, second))
        raise counts.DataDependent(f"a result's type or number of axes depends on data: it is {kinds}")


def _joint_shape(b: Builder, blocks: Sequence[Block], results: Sequence[Value]) -> Shape:
    """On each axis where they differ it has a new count, to which each block gives its own size."""
    check_kind(*results)
    shape = []
    for sizes in zip(*(x.shape for x in results), strict=True):
        if sizes[0] == sizes[1]:
            shape.append(sizes[0])
            continue
        symbol = counts.new_count(b, max(min(map(low, sizes)), 0), max(map(high, sizes)))
        for block, size in zip(blocks, sizes, strict=True):
            with b.inside(block):
                counts.read_count(b, symbol, counts.scalar_of(b, size))
        shape.append(symbol.size)
    return tuple(shape)
