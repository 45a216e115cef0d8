"""Recognises a softmax, whether one op gave it or the model spells it out."""

from operator import mul, sub
from typing import NamedTuple

import numpy as np

from gpucache.compiler.expressions import analysis, functions as fn, tree
from gpucache.compiler.ir import Node, Value
from gpucache.compiler.ir.primitives import Elementwise, Reduce
from gpucache.compiler.ir.tracing import Formula
from gpucache.compiler.ir.uses import reduced_row, repeated_row, root
from gpucache.compiler.nn.division import float_quotient
from gpucache.compiler.sizes import Size


class Softmax(NamedTuple):
    """exp((scores - peak) * beta), over the sum of that in its row."""

    scores: Value
    beta: float
    nodes: list[Node]


def softmax_of(result: Value, length: Size) -> Softmax | None:
    """The softmax over rows of this length that gives the result, if its beta is positive."""
    try:
        return _Matcher(length).softmax(root(result))
    except _Mismatch:
        return None


class _Mismatch(Exception):
    pass


def _expect(holds: object) -> None:
    if not holds:
        raise _Mismatch


class _Matcher:
    """Walks back from a result, and collects the nodes that it passes."""

    def __init__(self, length: Size) -> None:
        self._length, self._nodes = length, list[Node]()

    def softmax(self, result: Value) -> Softmax:
        if _applies(result, float_quotient, 2):
            powers, divisor = self._inputs(result, float_quotient, 2)
            total = self._per_row(divisor)
        else:
            powers, factor = self._inputs(result, mul, 2)
            (total,) = self._inputs(self._per_row(factor), lambda x: 1 / x, 1)
        _expect(self._reduced(total, "sum") is powers)
        (shifted,), beta = self._inputs(powers, fn.exp, 1), 1.0
        if _applies(shifted, mul, 2):
            shifted, factor = self._inputs(shifted, mul, 2)
            beta = _number(factor)
        scores, peaks = self._inputs(shifted, sub, 2)
        _expect(0 < beta < np.inf and self._reduced(self._per_row(peaks), "max") is scores)
        return Softmax(scores, beta, self._nodes)

    def _maker(self, value: Value) -> Node:
        if value.node is None or value.dtype != np.float32:
            raise _Mismatch
        self._nodes.append(value.node)
        return value.node

    def _inputs(self, value: Value, formula: Formula, count: int) -> list[Value]:
        _expect(_applies(value, formula, count))
        return list(map(root, self._maker(value).inputs))

    def _per_row(self, value: Value) -> Value:
        """What the value repeats along each row."""
        node = self._maker(value)
        _expect(repeated_row(node) == self._length)
        return root(node.inputs[0])

    def _reduced(self, value: Value, kind: str) -> Value:
        node = self._maker(value)
        _expect(isinstance(node.op, Reduce) and node.op.kind == kind and reduced_row(node) == self._length)
        return root(node.inputs[0])


def _applies(value: Value, formula: Formula, count: int) -> bool:
    """Whether each of the value's elements is the formula of that many operands."""
    op = value.node and value.node.op
    if not isinstance(op, Elementwise) or [x.dtype for x in op.operands] != [tree.FLOAT] * count:
        return False
    return analysis.is_same(tree.typed(formula(*op.operands), tree.FLOAT), op.body)


def _number(value: Value) -> float:
    if value.data is None or value.size != 1:
        raise _Mismatch
    return float(value.data.item())
