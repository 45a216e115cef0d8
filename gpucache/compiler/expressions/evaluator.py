"""Computes an expression in NumPy, for many elements at once."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpucache.compiler.expressions import tree
from gpucache.compiler.expressions.analysis import captured
from gpucache.compiler.expressions.tree import Array, Expr

Known: TypeAlias = dict[Expr, Any]
"""The values of the nodes that have been computed. A loop's is its last state."""


def _wide(x: NDArray[Any]) -> NDArray[Any]:
    return x.astype(np.float64 if x.itemsize < 8 else np.longdouble)


def _round(x: NDArray[Any]) -> NDArray[Any]:
    return np.where(abs(x - np.trunc(x)) >= 0.5, np.trunc(x) + np.sign(x), np.trunc(x))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "%": np.fmod,
    "&": np.bitwise_and, "|": np.bitwise_or, "^": np.bitwise_xor, "not": np.logical_not, "negative": np.negative,
    "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal, "==": np.equal, "!=": np.not_equal,
    "min": np.minimum, "max": np.maximum, "fmin": np.fmin, "fmax": np.fmax, "fabs": np.fabs, "fmod": np.fmod,
    "ceil": np.ceil, "floor": np.floor, "rint": np.rint, "round": _round, "copysign": np.copysign,
    "exp": np.exp, "expm1": np.expm1, "log": np.log, "sqrt": np.sqrt, "hypot": np.hypot,
    "sin": np.sin, "cos": np.cos, "tanh": np.tanh, "atan2": np.arctan2,
    "sinpi": lambda x: np.sin(np.pi * _wide(x)),
    "cospi": lambda x: np.cos(np.pi * _wide(x)),
    "//": lambda x, y: (x - np.fmod(x, y)) // y,
    "<<": lambda x, y: x << (y & (8 * x.itemsize - 1)),
    ">>": lambda x, y: x >> (y & (8 * x.itemsize - 1)),
    "clz": lambda x: 32 - np.frexp(x.astype(np.uint32))[1],
    "fma": lambda x, y, z: _wide(x) * y + z,
    # NumPy takes one exponent of 0.5 for a square root, which differs at -0 and at minus infinity.
    "pow": lambda x, y: np.power(*(np.array(part, ndmin=1) for part in np.broadcast_arrays(x, y))),
}  # fmt: skip


class TooManyTurns(Exception):
    """The loops took longer than the caller was willing to wait."""


class Evaluator:
    def __init__(self, arrays: Mapping[Array, NDArray[Any]], turns: int) -> None:
        self._arrays, self._turns = arrays, turns

    def value(self, node: Expr, known: Known, active: Any = True) -> Any:
        """`known` holds the variables. Elements that are not `active` take no turns of loops, and give any value."""
        if node not in known:
            if isinstance(node, tree.Loop):
                known[node] = self._loop(node, known, active)
            else:
                known[node] = np.asarray(self._compute(node, known, active)).astype(node.dtype, copy=False)
        return known[node]

    def _compute(self, node: Expr, known: Known, active: Any) -> Any:
        if isinstance(node, tree.Branch):
            outer = {x: self.value(x, known, active) for x in captured(node)}
            condition, x, y = outer[node.args[0]], *node.args[1:]
            then, otherwise = self.value(x, outer, active & condition), self.value(y, outer, active & ~condition)
            return np.where(condition, then, otherwise)
        args = [self.value(arg, known, active) for arg in node.args]
        match node:
            case tree.Constant():
                return node.value
            case tree.Call():
                return FUNCTIONS[node.name](*args)
            case tree.Cast():
                return args[0]
            case tree.Bitcast():
                return args[0].view(node.dtype)
            case tree.Select():
                return np.where(*args)
            case tree.Load():
                return self._load(node, args)
            case tree.Result():
                return args[0][node.variable]
        raise NotImplementedError(f"a {type(node).__name__} has no value here")

    def _load(self, node: tree.Load, args: list[Any]) -> Any:
        """Elements that are not active may have any coordinates."""
        array = self._arrays[node.array]
        places = tuple(np.clip(place, 0, size - 1) for place, size in zip(args, array.shape, strict=False))
        elements = array[places].astype(node.dtype)
        for axis in node.checked:
            elements = np.where(places[axis] == args[axis], elements, args[-1])
        return elements

    def _loop(self, node: tree.Loop, known: Known, active: Any) -> Known:
        outer = {x: self.value(x, known, active) for x in captured(node)}
        state: Known = {variable: outer[x] for variable, x in zip(node.state, node.initial, strict=True)}
        while True:
            inner = outer | state
            active = active & self.value(node.test, inner, active)
            if not active.any():
                return state
            self._turns -= 1
            if self._turns < 0:
                raise TooManyTurns
            for variable, x in zip(node.state, node.following, strict=True):
                state[variable] = np.where(active, self.value(x, inner, active), state[variable])
