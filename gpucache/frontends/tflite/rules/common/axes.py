"""Lets an op take its axes from a tensor that is computed at run time."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from gpucache.compiler.ir import Block, Value
from gpucache.compiler.nn import counts, elementwise as e, require
from gpucache.compiler.nn.branches import Case, switch
from gpucache.errors import ModelError
from gpucache.frontends.tflite.lowering import Op
from gpucache.frontends.tflite.lowering.registry import Rule
from gpucache.frontends.tflite.lowering.state import TensorValue

MAX_CHOICES = 24
"""As many as four axes have orders."""


def any_axes(given: int, of: int = 0, more: int = 0) -> Callable[[Rule], Rule]:
    """Input `given` holds distinct axes of input `of`, or of a tensor with `more` axes than that.

    If they are no constants, the op is lowered for each choice of them, and the host decides which one runs.
    """

    def decorate(rule: Rule) -> Rule:
        @functools.wraps(rule)
        def lower(op: Op) -> Value | Sequence[TensorValue]:
            rank = op[of].rank + more
            return rule(op) if None not in op.known(given) or not rank else _each_choice(op, rule, given, rank)

        return lower

    return decorate


def _each_choice(op: Op, rule: Rule, given: int, rank: int) -> list[Value]:
    b, axes, values = op.b, op[given], op.frame.values
    if math.perm(rank, int(axes.size)) > MAX_CHOICES:
        raise counts.DataDependent(f"input {given} is computed at run time, and has more than {MAX_CHOICES} choices")
    cases = {}
    try:
        for choice in itertools.permutations(range(rank), int(axes.size)):
            values[op.index(given)] = b.reshape(b.constant(choice, axes.dtype), axes.shape)
            with b.inside(Block()) as block, suppress(ModelError):  # The run refuses axes that do not fit.
                results = rule(op)
                listed = [results] if isinstance(results, Value) else results
                cases[choice] = Case(block, [x for x in listed if isinstance(x, Value)])
    finally:
        values[op.index(given)] = axes
    require(cases, "no axes fit its input")
    wanted = b.reshape(e.cast(b, axes, np.int32), (1, axes.size))
    agrees = e.apply(b, lambda x, y: (x == y) | (x + rank == y), x=wanted, y=np.array(list(cases), np.int32))
    numbers = e.multiply(b, b.reduce("min", agrees, [1]), np.arange(1, len(cases) + 1, dtype=np.int32)[:, None])
    number = b.reshape(b.reduce("max", numbers, [0]), ())
    b.check.at_most(1, counts.count(b, number, most=len(cases)), f"input {given} holds axes that do not fit")
    return list(switch(b, number, list(cases.values()), first=1))
