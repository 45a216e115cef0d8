"""Follows integers back through the graph, to write them as sizes. Converters compute with shapes in tensors."""

import math
import operator
from collections.abc import Callable, Mapping
from functools import reduce

import numpy as np

from gpucache.compiler.expressions import tree
from gpucache.compiler.expressions.tree import BOOL, INT, LONG, Array, Expr
from gpucache.compiler.ir.graph import Node, Value
from gpucache.compiler.ir.primitives import Compute, Concat, Elementwise, Reduce, View
from gpucache.compiler.sizes import Size, at_most, is_fixed, larger, smaller

MAX_STEPS = 256
"""Of elements that are looked at for one size. What takes more is left to the device."""
MAX_DEPTH = 24


class _Unknown(Exception):
    """The element depends on data, or on arithmetic that sizes lack."""


def _less(x: Size, y: Size) -> Size:
    return smaller(larger(y - x, 0), 1)


def _quotient(x: Size, y: Size) -> Size:
    """C rounds toward zero, and sizes round down."""
    if not (at_most(0, x) and at_most(1, y)):
        raise _Unknown
    return x // y


def _logic(function: Callable[[Size, Size], Size]) -> Callable[[Size, Size], Size]:
    def of_bits(x: Size, y: Size) -> Size:
        if not all(at_most(0, bit) and at_most(bit, 1) for bit in (x, y)):
            raise _Unknown
        return function(x, y)

    return of_bits


FUNCTIONS: dict[str, Callable[..., Size]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": _quotient,
    "%": lambda x, y: x - _quotient(x, y) * y,
    "negative": operator.neg,
    "min": smaller,
    "max": larger,
    "<": _less,
    ">": lambda x, y: _less(y, x),
    "<=": lambda x, y: 1 - _less(y, x),
    ">=": lambda x, y: 1 - _less(x, y),
    "!=": lambda x, y: _less(x, y) + _less(y, x),
    "==": lambda x, y: 1 - _less(x, y) - _less(y, x),
    "not": lambda x: 1 - x,
    "&": _logic(operator.mul),
    "|": _logic(larger),
}
"""A condition is 1 or 0."""
REDUCTIONS = {"sum": "+", "prod": "*", "min": "min", "max": "max"}


def origin(value: Value, index: int) -> tuple[Value, int]:
    """The value and the flat index that an element was only moved from."""
    while (node := value.node) and is_fixed(shape := value.shape):
        place = _coordinates(index, shape)
        if isinstance(node.op, View) and is_fixed((*node.op.strides, node.op.offset)):
            value, index = node.inputs[0], int(node.op.offset + sum(map(operator.mul, place, node.op.strides)))
        elif isinstance(node.op, Concat) and is_fixed(lengths := tuple(x.shape[-1] for x in node.inputs)):
            part, column = 0, place[-1]
            while column >= lengths[part]:
                part, column = part + 1, column - lengths[part]
            value, index = node.inputs[part], index // shape[-1] * lengths[part] + column
        else:
            break
    return value, index


def as_size(value: Value, index: int, counted: Callable[[Value, int], Size | None]) -> Size | None:
    """The element at a flat index, if it follows from constants, shapes, and the elements that are `counted`."""
    try:
        return _Tracer(counted).element(value, index, 0)
    except _Unknown:
        return None


class _Tracer:
    def __init__(self, counted: Callable[[Value, int], Size | None]) -> None:
        self._counted = counted
        self._known: dict[tuple[Value, int], Size] = {}

    def element(self, value: Value, index: int, depth: int) -> Size:
        value, index = key = origin(value, index)
        if value.data is not None and value.dtype.kind in "biu":
            return int(value.data.flat[index])
        if (count := self._counted(value, index)) is not None:
            return count
        if key not in self._known:
            if not value.node or value.dtype not in (BOOL, INT, LONG) or depth > MAX_DEPTH:
                raise _Unknown
            self._known[key] = self._result(value.node, index, depth + 1)
        if len(self._known) > MAX_STEPS:
            raise _Unknown
        return self._known[key]

    def _result(self, node: Node, index: int, depth: int) -> Size:
        match node.op:
            case Elementwise(body, operands):
                elements = [self.element(x, index if x.rank else 0, depth) for x in node.inputs]
                return self._expression(body, dict(zip(operands, elements, strict=True)), {}, depth)
            case Compute(body, coordinates, shape, operands) if is_fixed(shape):
                place: dict[Expr, Size] = dict(zip(coordinates, _coordinates(index, shape), strict=True))
                return self._expression(body, place, dict(zip(operands, node.inputs, strict=True)), depth)
            case Reduce(kind) if is_fixed(shape := node.inputs[0].shape) and shape[1] <= MAX_STEPS:
                (row, column), (_, length, inner) = divmod(index, shape[2]), shape
                places = range(row * length * inner + column, (row + 1) * length * inner, inner)
                return reduce(FUNCTIONS[REDUCTIONS[kind]], (self.element(node.inputs[0], n, depth) for n in places))
        raise _Unknown

    def _expression(self, node: Expr, known: dict[Expr, Size], arrays: Mapping[Array, Value], depth: int) -> Size:
        if node in known:
            return known[node]
        if node.dtype not in (BOOL, INT, LONG) or isinstance(node, tree.Scope):
            raise _Unknown
        args = tuple(self._expression(arg, known, arrays, depth) for arg in node.args)
        match node:
            case tree.Constant():
                known[node] = int(node.value)
            case tree.RunTimeSize():
                known[node] = node.size
            case tree.Cast():
                known[node] = args[0]
            case tree.Select():
                known[node] = args[2] + args[0] * (args[1] - args[2])
            case tree.Call() if node.name in FUNCTIONS:
                known[node] = FUNCTIONS[node.name](*args)
            case tree.Load(array=array, checked=()) if is_fixed(args) and is_fixed(shape := array.shape):
                index = sum(place * math.prod(shape[axis + 1 :]) for axis, place in enumerate(args))
                known[node] = self.element(arrays[array], index, depth)
            case _:
                raise _Unknown
        return known[node]


def _coordinates(index: int, shape: tuple[int, ...]) -> list[int]:
    return [int(place) for place in np.unravel_index(index, shape)]
