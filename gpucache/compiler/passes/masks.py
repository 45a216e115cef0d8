"""Counts the keys at the end that a mask hides from each query, so that attention need not read them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gpucache.compiler.expressions import Array, Coordinates, Expr, tree, where
from gpucache.compiler.ir import Builder, Value
from gpucache.compiler.ir.primitives import Elementwise
from gpucache.compiler.ir.strides import Runs
from gpucache.compiler.sizes import Size

HIDING = -1e30
"""A score this low has no weight at all beside an ordinary one. One of -1e4 may have, and is not skipped."""


class Mask(NamedTuple):
    values: Value
    shows: Callable[[Expr], Expr]
    """Whether one of the values leaves its key visible."""


def mask_of(score: Elementwise, operands: list[Value]) -> Mask | None:
    """If the score's last step adds an operand, or chooses by one between the score and a number that hides it.

    `operands` are the values of its operands after the first. Only one may be a tensor: a second mask could hide all
    the keys that this one shows, and those that this one hides would then have weight.
    """
    if sum(x.size != 1 for x in operands) != 1:
        return None
    values: dict[Expr, Value] = dict(zip(score.operands[1:], operands, strict=True))

    def hides(term: Expr) -> bool:
        data = values[term].data if term in values else None
        return data is not None and bool((data < HIDING).all())

    match score.body:
        case tree.Call(name="+", args=terms):
            tensors = [values[term] for term in terms if term in values and values[term].size != 1]
            return Mask(tensors[0], _is_not_hiding) if tensors else None
        case tree.Select(args=(tree.Call(name="!=", args=(flag, tree.Constant(value=0))), x, y)) if flag in values:
            if hides(x) or hides(y):
                return Mask(values[flag], _is_set if hides(y) else _is_clear)
    return None


def count_hidden(b: Builder, mask: Mask, keys: Size) -> Value:
    """For each of the mask's rows of that many keys. One that hides them all counts none, as they then weigh alike."""
    rows = b.reshape(mask.values, (mask.values.size // keys, keys))
    following = b.compute(partial(_keys_after, mask.shows), np.int32, rows.shape, mask=rows)
    return b.elementwise(lambda x: where(x < keys, x, 0), np.int32, {"x": b.reduce("min", following, [1])})


def in_rows(axes: list[Runs], keys: Size) -> list[Runs]:
    """The runs of a view's first two axes, counted in rows of that many keys, and one element for its third."""
    return [*([(size, stride // keys) for size, stride in axis] for axis in axes[:2]), []]


def _keys_after(shows: Callable[[Expr], Expr], at: Coordinates, mask: Array) -> Expr:
    """Of a key that is hidden, all."""
    keys = mask.shape[1]
    return where(shows(mask[at]), keys - 1 - at[1], keys)


def _is_not_hiding(x: Expr) -> Expr:
    return ~(x < HIDING)


def _is_set(x: Expr) -> Expr:
    return x != 0


def _is_clear(x: Expr) -> Expr:
    return x == 0
