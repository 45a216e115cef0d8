"""Branches, loops and calls. The variables that they assign travel through them as extra results."""

import math
from collections.abc import Hashable, Sequence, Set

from gpucache.compiler.ir.graph import Block, Value, While
from gpucache.compiler.nn import require
from gpucache.compiler.nn.branches import Case, either
from gpucache.compiler.nn.loops import LoopSizes, changed_axes
from gpucache.errors import UnsupportedError
from gpucache.frontends.tflite.lowering import lowers
from gpucache.frontends.tflite.lowering.op import Op
from gpucache.frontends.tflite.lowering.state import TensorValue

UNROLL_OPS = 2048
"""A loop whose count is known is unrolled up to this many ops, or further if only that settles its shapes."""


def _arguments(op: Op, first: int = 0) -> list[TensorValue]:
    return [op.frame.get(op.index(n)) for n in range(first, len(op.operator.inputs))]


def _condition(results: Sequence[TensorValue]) -> Value:
    flag = results[0]
    require(isinstance(flag, Value) and flag.dtype.kind == "b" and flag.size == 1, "its condition must be one bool")
    assert isinstance(flag, Value)
    return flag


def _tensors(first: TensorValue, second: TensorValue) -> tuple[Value, Value]:
    if not (isinstance(first, Value) and isinstance(second, Value)):
        raise UnsupportedError("it chooses between variables at run time")
    return first, second


@lowers("STABLEHLO_COMPOSITE", note="through its decomposition")
def composite(op: Op) -> list[TensorValue]:
    return op.call(op.options.decompositionSubgraphIndex, _arguments(op))


@lowers("IF", note="decided on the host")
def if_(op: Op) -> list[TensorValue]:
    b, context, flag, arguments = op.b, op.context, _condition([op[0]]), _arguments(op, 1)
    subgraphs = op.options.thenSubgraphIndex, op.options.elseSubgraphIndex
    if flag.data is not None:
        return op.call(subgraphs[0 if flag.data.item() else 1], arguments)
    blocks, results, changes = (Block(), Block()), [], []
    for block, index in zip(blocks, subgraphs, strict=True):
        with b.inside(block), context.state.branch() as changed:
            results.append(op.call(index, arguments))
        changes.append(changed)
    keys = list(changes[0] | changes[1])
    for result, changed in zip(results, changes, strict=True):
        result += [changed.get(key) or context.state.read(key) for key in keys]
    pairs = {n: _tensors(*pair) for n, pair in enumerate(zip(*results, strict=True)) if pair[0] != pair[1]}
    then, otherwise = (Case(blocks[side], [pair[side] for pair in pairs.values()]) for side in (0, 1))
    chosen = dict(zip(pairs, either(b, flag, then, otherwise), strict=True))
    return _assigned(op, [chosen.get(n, shared) for n, shared in enumerate(results[0])], keys)


def _assigned(op: Op, results: Sequence[TensorValue], keys: Sequence[Hashable]) -> list[TensorValue]:
    """The op's own results. Those after them are the new values of the variables `keys`."""
    count = len(results) - len(keys)
    for key, value in zip(keys, results[count:], strict=True):
        assert isinstance(value, Value)
        op.context.state.write(key, value)
    return list(results[:count])


@lowers("WHILE", note="decided on the host, or unrolled if the count is known")
def while_(op: Op) -> list[TensorValue]:
    context, arguments = op.context, _arguments(op)
    with context.attempt() as attempt:
        if (results := _unrolled(op, arguments, UNROLL_OPS)) is not None:
            return attempt.accept(results)
        counted = context.steps - attempt.start > UNROLL_OPS
    if counted:
        with context.attempt(strict=True) as attempt:
            return attempt.accept(_loop(op, arguments, [], set()))
        with context.attempt() as attempt:
            if (results := _unrolled(op, arguments, math.inf)) is not None:
                return attempt.accept(results)
    return _loop(op, arguments, [], set())


def _unrolled(op: Op, values: list[TensorValue], budget: float) -> list[TensorValue] | None:
    """None if the condition is not a constant, or the budget of ops runs out."""
    context = op.context
    limit = context.steps + budget
    while context.steps <= limit:
        flag = _condition(op.call(op.options.condSubgraphIndex, values)).data
        if flag is None or not flag.item():
            return None if flag is None else values
        values = op.call(op.options.bodySubgraphIndex, values)
    return None


def _loop(op: Op, arguments: list[TensorValue], keys: list[Hashable], free: Set[tuple[int, int]]) -> list[TensorValue]:
    """The body is known to assign the variables `keys`, and to change the sizes of the `free` (argument, axis) pairs.

    If it turns out to do more, it is lowered again.
    """
    b, context, state = op.b, op.context, op.context.state
    graph = context.model.subgraphs[op.options.bodySubgraphIndex]
    changing = [before != after for before, after in zip(graph.inputs, graph.outputs, strict=True)] + [True] * len(keys)
    initial = [*arguments, *map(state.read, keys)]
    with context.attempt() as attempt:
        sizes, listed = LoopSizes(b, free), enumerate(zip(initial, changing, strict=True))
        starts = sizes.adopt({n: x for n, (x, changes) in listed if changes and isinstance(x, Value)})
        variables = {n: b.placeholder(x.dtype, x.shape) for n, x in starts.items()}
        current = [variables.get(n, x) for n, x in enumerate(initial)]
        test, body = Block(), Block()
        with state.branch():
            values = _assigned(op, current, keys)
            with b.inside(test), state.branch() as tested:
                flag = _condition(op.call(op.options.condSubgraphIndex, values))
            with b.inside(body), state.branch() as changed:
                following = [*op.call(op.options.bodySubgraphIndex, values), *map(state.read, keys)]
        if tested:
            raise UnsupportedError("its condition assigns a variable")
        turns = enumerate(zip(current, following, strict=True))
        nexts = {n: _tensors(variable, after)[1] for n, (variable, after) in turns if variable != after}
        resized = changed_axes(variables, nexts)
        if changed.keys() <= set(keys) and resized <= free:
            with b.inside(body):
                body.moves = [(variables[n], after) for n, after in sizes.hand_on(variables, nexts).items()]
            condition = b.placeholder(flag.dtype, flag.shape)
            test.moves.append((condition, flag))
            b.add(While(test, condition, body), list(starts.values()), list(variables.values()))
            return attempt.accept(_assigned(op, current, keys))
    return _loop(op, arguments, list(dict.fromkeys([*keys, *changed])), free | resized)
