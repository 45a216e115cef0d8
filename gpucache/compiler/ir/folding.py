"""Computes at once what depends on constants alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucache.compiler.expressions.evaluator import Evaluator, Known, TooManyTurns
from gpucache.compiler.expressions.tree import INT, Verbatim
from gpucache.compiler.ir.graph import Node, Primitive, Value
from gpucache.compiler.ir.primitives import Compute, Concat, Elementwise, Pad, Reduce, Update, View, identity
from gpucache.compiler.ir.uses import sizes_in
from gpucache.compiler.sizes import is_fixed, typical

ALWAYS_FOLDED = 64
"""Results of this few elements, such as shapes, are folded whatever the budget."""
CHUNK = 1 << 16
"""Expressions are evaluated for this many elements at a time, so that their steps take little memory."""
MAX_TURNS = 1 << 10
"""Of the loops in an expression. Longer ones are left to the device."""
UFUNCS: dict[str, np.ufunc] = {"sum": np.add, "prod": np.multiply, "max": np.fmax, "min": np.fmin}


class ConstantFolder:
    def __init__(self, budget: int) -> None:
        self.budget = budget
        """How many more bytes folding may allocate. After that the device computes constants too."""

    def fold(self, op: Primitive, inputs: Sequence[Value], out: Value) -> Value | None:
        """`out` as a constant, or None if the device has to compute it."""
        if out.size == 0:
            return Value(out.dtype, out.shape, np.empty(tuple(map(typical, out.shape)), out.dtype))
        arrays = [x.data for x in inputs if x.data is not None]
        if len(arrays) < len(inputs) or not is_fixed(tuple(sizes_in(Node(op, list(inputs), [out])))):
            return None
        if not self._affords(inputs, out):
            return None
        try:
            with np.errstate(all="ignore"):
                result = _evaluate(op, arrays, out)
        except TooManyTurns:
            return None
        if result is None:
            return None
        if not any(np.may_share_memory(result, array) for array in arrays):
            self.budget -= result.nbytes
        return Value(out.dtype, out.shape, np.broadcast_to(result, tuple(map(int, out.shape))))

    def _affords(self, inputs: Sequence[Value], out: Value) -> bool:
        """A constant may grow by as much as padded weights do. Anything larger is left to the device."""
        if out.size > 4 * sum(x.size for x in inputs) + (1 << 16):
            return False
        return out.size <= ALWAYS_FOLDED or out.size * out.dtype.itemsize <= self.budget


def _evaluate(op: Primitive, arrays: list[NDArray[Any]], out: Value) -> NDArray[Any] | None:
    """None for products, and for users' code."""
    shape = tuple(map(int, out.shape))
    match op:
        case View(strides, offset):
            flat = np.ascontiguousarray(arrays[0]).reshape(-1)[offset:]
            return np.lib.stride_tricks.as_strided(flat, shape, [int(stride) * flat.itemsize for stride in strides])
        case Pad(widths):
            return np.pad(arrays[0], np.array(widths), constant_values=arrays[1])
        case Concat():
            return np.concatenate(arrays, -1)
        case Update():
            updated = arrays[0].copy()
            updated[arrays[2]] = arrays[1]
            return updated
        case Reduce(kind):
            return UFUNCS[kind].reduce(arrays[0], 1, out.dtype, keepdims=True, initial=identity(kind, out.dtype))
        case Elementwise(body=Verbatim()) | Compute(body=Verbatim()):
            return None
        case Elementwise():
            return _elementwise(op, arrays, out)
        case Compute():
            return _compute(op, arrays, out)
    return None


def _elementwise(op: Elementwise, arrays: list[NDArray[Any]], out: Value) -> NDArray[Any]:
    result = np.empty(out.shape, out.dtype)
    modes: Any = [["writeonly"]] + [["readonly"]] * len(arrays)
    with np.nditer([result, *arrays], ["external_loop", "buffered"], modes, buffersize=CHUNK) as chunks:
        for part, *elements in chunks:
            known: Known = {x: array.astype(x.dtype) for x, array in zip(op.operands, elements, strict=True)}
            part[...] = Evaluator({}, MAX_TURNS).value(op.body, known)
    return result


def _compute(op: Compute, arrays: list[NDArray[Any]], out: Value) -> NDArray[Any]:
    result, operands = np.empty(out.size, out.dtype), dict(zip(op.operands, arrays, strict=True))
    for start in range(0, out.size, CHUNK):
        places = np.unravel_index(np.arange(start, min(start + CHUNK, result.size)), out.shape or (1,))
        known: Known = {x: place.astype(INT) for x, place in zip(op.coordinates, places, strict=False)}
        result[start : start + CHUNK] = Evaluator(operands, MAX_TURNS).value(op.body, known)
    return result.reshape(out.shape)
