"""Ops that are one expression each."""

import math
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from gpucache.compiler.expressions import Array, Coordinates, Expr, constant, functions as fn, where
from gpucache.compiler.ir import Value
from gpucache.compiler.ir.tracing import Formula
from gpucache.compiler.nn import arrays, division, elementwise as e, require
from gpucache.compiler.nn.sorting import bisect
from gpucache.errors import UnsupportedError
from gpucache.frontends.tflite.lowering import Op, lowers
from gpucache.frontends.tflite.rules.common import int16
from gpucache.frontends.tflite.rules.common.options import NONE, activate


@dataclass(frozen=True)
class Row:
    """An op's formulas over x, or over x and y. Quantized operands are dequantized first."""

    floats: Formula | None = None
    integers: Formula | None = None
    """For booleans too."""


def _any_type(formula: Formula) -> Row:
    return Row(formula, formula)


UNARY = {
    "ABS": _any_type(lambda x: abs(x)),
    "CEIL": Row(fn.ceil),
    "COS": Row(fn.cos),
    "ELU": Row(lambda x: where(x < 0, fn.expm1(x), x)),
    "EXP": Row(fn.exp),
    "FLOOR": Row(fn.floor),
    "HARD_SWISH": Row(lambda x: x * fn.clamp(x + 3, 0, 6) * (1 / 6)),
    "LOG": Row(fn.log),
    "LOGICAL_NOT": Row(integers=lambda x: x ^ 1),
    "LOGISTIC": Row(e.sigmoid),
    "NEG": _any_type(lambda x: -x),
    "ROUND": Row(fn.rint),
    "RSQRT": Row(lambda x: 1 / fn.sqrt(x)),
    "SIGN": _any_type(lambda x: where(x > 0, 1, where(x < 0, -1, where(x == 0, 0, x)))),
    "SIN": Row(fn.sin),
    "SQRT": Row(fn.sqrt),
    "SQUARE": _any_type(lambda x: x * x),
    "TANH": Row(fn.tanh),
}
BINARY = {
    "ATAN2": Row(fn.atan2),
    "BITWISE_XOR": Row(integers=lambda x, y: x ^ y),
    "DIV": Row(division.float_quotient, division.integer_quotient),
    "FLOOR_DIV": Row(division.float_floor_quotient, division.integer_floor_quotient),
    "FLOOR_MOD": _any_type(division.modulo),
    "LOGICAL_AND": Row(integers=lambda x, y: x & y),
    "LOGICAL_OR": Row(integers=lambda x, y: x | y),
    "MAXIMUM": _any_type(lambda x, y: where(x > y, x, y)),
    "MINIMUM": _any_type(lambda x, y: where(x < y, x, y)),
    "PRELU": Row(lambda x, y: where(x < 0, x * y, x)),
    "SQUARED_DIFFERENCE": _any_type(lambda x, y: (x - y) * (x - y)),
}
TABULATED: dict[str, int16.Function] = {
    "EXP": np.exp,
    "LOG": lambda x: np.log(x.clip(0)),
    "RSQRT": lambda x: x.clip(0) ** -0.5,
    "TANH": np.tanh,
}
CLAMPS = {"RELU": (0, math.inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1), "RELU_0_TO_1": (0, 1)}
LOG_TAIL = (
    -1.61844914e-6, 2.33850946e-5, -1.11799489e-4, -1.32880954e-4, 4.93996938e-3, -0.0364135278, -0.318291994,
    -0.797885908, math.log(0.5),
)  # fmt: skip
"""The highest power first."""


@lowers(*UNARY, *BINARY)
def from_table(op: Op) -> Value:
    if op.name in TABULATED and int16.applies(op):
        return int16.tabulated(op, TABULATED[op.name])
    return _apply(op, UNARY[op.name], "x") if op.name in UNARY else _apply(op, BINARY[op.name], "xy")


def _apply(op: Op, row: Row, names: str) -> Value:
    operands = {name: op.number(n) for n, name in enumerate(names)}
    dtype = operands["x"].dtype
    require(all(x.dtype == dtype for x in operands.values()), "its inputs differ in type")
    formula = row.floats if dtype.kind == "f" else row.integers
    if formula is None:
        raise UnsupportedError(f"on {dtype}")
    result = op.b.elementwise(formula, dtype, operands)
    return activate(op.b, result, getattr(op.options, "fusedActivationFunction", NONE))


@lowers("RIGHT_SHIFT")
def right_shift(op: Op) -> Value:
    bits = 8 * op[0].dtype.itemsize
    return _apply(op, Row(integers=lambda x, y: x >> fn.clamp(y, 0, bits - 1)), "xy")


@lowers(*CLAMPS)
def clamp(op: Op) -> Value:
    return e.clamp(op.b, op.number(0), *CLAMPS[op.name])


@lowers("LEAKY_RELU")
def leaky_relu(op: Op) -> Value:
    return e.apply(op.b, lambda x, alpha: where(x > 0, x, x * alpha), x=op.real(0), alpha=op.options.alpha)


@lowers("GELU")
def gelu(op: Op) -> Value:
    if int16.applies(op):
        return int16.tabulated(op, partial(int16.gelu, approximate=op.options.approximate))
    return e.apply(op.b, _gelu_by_tanh if op.options.approximate else _gelu, x=op.real(0))


def _gelu_by_tanh(x: Expr) -> Expr:
    return x / (1 + fn.exp(x * (-1.5957691216 - 0.0713548163 * x * x)))


def _gelu(x: Expr) -> Expr:
    """The logarithm of the normal distribution's tail is a polynomial, fitted so that the tail is good to 1e-7.

    CPU drivers do not vectorise their own erfc, and a GPU's takes several times as long.
    """
    size, (first, *rest) = abs(x), LOG_TAIL
    tail = fn.exp(reduce(lambda total, term: total * size + term, rest, constant(first, x.dtype)))
    return x * where(x < 0, tail, 1 - tail)


@lowers("ADD_N")
def add_n(op: Op) -> Value:
    """In LiteRT a sum of floats stops at the largest finite one."""
    terms = (op.number(n) for n in range(len(op.operator.inputs)))
    return reduce(lambda total, term: e.finite(op.b, e.add(op.b, total, term)), terms)


@lowers("SELECT", "SELECT_V2")
def select(op: Op) -> Value:
    condition, x, y = op[0], op[1], op[2]
    require(condition.dtype.kind == "b" and x.dtype == y.dtype, "it needs a bool and two inputs of one type")
    if op.name == "SELECT" and condition.rank == 1 and x.rank > 1:
        condition = op.b.reshape(condition, condition.shape + (1,) * (x.rank - 1))
    return e.apply(op.b, lambda x, y, chosen: where(chosen, x, y), x=x, y=y, chosen=condition)


@lowers("BUCKETIZE")
def bucketize(op: Op) -> Value:
    x, boundaries = op.number(0), op.options.boundaries
    if boundaries is None or not len(boundaries):
        return arrays.zeros(op.b, x.shape, np.int32)

    def bucket(at: Coordinates, x: Array, boundaries: Array) -> Expr:
        element, (count,) = x[at], boundaries.shape
        return bisect(constant(0), constant(count), lambda n: element < boundaries[n], count)

    return op.b.compute(bucket, np.int32, x.shape, x=x, boundaries=op.b.constant(boundaries, np.float32))
