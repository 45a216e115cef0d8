"""What the recurrent ops share: they are unrolled over time, in one direction or both."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpucache.compiler.ir import Value
from gpucache.compiler.nn import arrays, elementwise as e, require
from gpucache.compiler.nn.filters import Filter
from gpucache.compiler.nn.products import Accumulator
from gpucache.compiler.sizes import Size
from gpucache.frontends.tflite.lowering import Op
from gpucache.frontends.tflite.rules.common.weights import filter_of

MAX_STEPS = 1 << 14


def time_axis(op: Op) -> int:
    return 0 if getattr(op.options, "timeMajor", True) else 1


def as_sequence(op: Op, x: Value) -> Value:
    """An input of two axes is one step."""
    require(x.rank in (2, 3), "its input must have two or three axes")
    return x if x.rank == 3 else op.b.reshape(x, (x.shape[0], 1, x.shape[1]) if time_axis(op) else (1, *x.shape))


def batch_of(op: Op, sequence: Value) -> Size:
    return sequence.shape[1 - time_axis(op)]


def unroll(op: Op, sequence: Value, hidden: Value, step: Callable[[Value], Value], backward: bool) -> Value:
    """Call `step` on each [batch, features] of a sequence, and return the results in the shape of the op's input.

    Each result is like the state `hidden`.
    """
    b, axis = op.b, time_axis(op)
    require(sequence.shape[axis] <= MAX_STEPS, f"a sequence may have at most {MAX_STEPS} steps")
    if not sequence.shape[axis]:
        return arrays.zeros(b, (*op[0].shape[:-1], hidden.shape[1]), hidden.dtype)
    direction, results = -1 if backward else 1, []
    for time in range(sequence.shape[axis])[::direction]:
        features = arrays.cut(b, sequence, axis, time, time + 1)
        result = step(b.reshape(features, (batch_of(op, sequence), sequence.shape[2])))
        results.append(as_sequence(op, result))
    joined = b.concat(results[::direction], axis)
    return b.reshape(joined, (*op[0].shape[:-1], joined.shape[2]))


def stacked(op: Op, inputs: Sequence[int]) -> Filter:
    """The weights in those of the inputs that are present, as one filter."""
    return Filter.stack(op.b, [filter_of(op, n) for n in inputs if op.has(n)])


def projected(op: Op, weights: Sequence[int], backward: bool, aux: int, aux_weights: Sequence[int]) -> Value:
    """The input times its weights, for all steps at once.

    A bidirectional op may have an auxiliary input. With weights it adds to both directions, and without it is
    the input of the backward one.
    """
    accumulator, weighted = Accumulator(op.b), any(op.has(n) and op[n].size for n in aux_weights)
    source = aux if backward and op.has(aux) and op[aux].size and not weighted else 0
    total = accumulator.dense(as_sequence(op, op.real(source)), stacked(op, weights))
    if not weighted:
        return total
    return e.add(op.b, total, accumulator.dense(as_sequence(op, op.real(aux)), stacked(op, aux_weights)))


def both_ways(op: Op, forward: Value, backward: Value) -> list[Value]:
    return [op.b.concat([forward, backward], forward.rank - 1)] if op.options.mergeOutputs else [forward, backward]


def single_ratio(first: ArrayLike, second: ArrayLike, divisor: ArrayLike) -> NDArray[Any]:
    """first * second / divisor in float32, as LiteRT works out the scales of recurrent ops."""
    return np.asarray(first, np.float32) * np.asarray(second, np.float32) / np.asarray(divisor, np.float32)
