"""The few largest elements of long rows, in about the time of one pass over them."""

import math

import numpy as np

from gpucache.compiler.expressions import Array, Coordinates, Expr, where
from gpucache.compiler.ir import Builder, Value
from gpucache.compiler.nn import arrays, elementwise as e
from gpucache.compiler.nn.gather import take
from gpucache.compiler.nn.sorting import arg_best, argsort
from gpucache.compiler.sizes import Size, high, typical
from gpucache_schema.sizes import MAX_ELEMENTS

MAX_COUNTED = 1024
"""Longer rows are merged, which takes many launches but fewer comparisons."""
FEW_PAIRS = 1 << 17
"""Comparing this many takes no longer than the launches that would spare some of them."""


def largest(b: Builder, rows: Value, count: Size) -> Value:
    """The indices of each row's largest elements, in order. Of equal ones the first wins, and NaN never does."""
    if count == 1:
        return b.reshape(arg_best(b, arrays.around(b, rows, 1), largest=True), (rows.shape[0], 1))
    if not (isinstance(count, int) and isinstance(rows.shape[1], int)) or rows.size == 0 or count == 0:
        return argsort(b, rows, count, descending=True)
    return _largest(b, rows, count)


def _largest(b: Builder, rows: Value, count: int) -> Value:
    """They all lie in the `count` chunks whose maxima are largest, or in the rest after the last whole chunk."""
    height, length = rows.shape[0], int(rows.shape[1])
    chunk = 1 << round(math.log2(length / count) / 2)
    if length < 4 * count or typical(height) * length * length <= FEW_PAIRS:
        countable = length <= MAX_COUNTED and high(height) * length * length <= MAX_ELEMENTS
        return _by_counting(b, rows, count) if countable else argsort(b, rows, count, descending=True)
    chunks, rest = divmod(length, chunk)
    whole = b.reshape(arrays.part(b, rows, 1, 0, chunks * chunk), (height, chunks, chunk))
    best = _largest(b, b.reshape(b.reduce("max", _ordinals(b, whole), [2]), (height, chunks)), count)
    rising = take(b, best, _largest(b, e.apply(b, lambda x: -x, x=best), count), 1, 1)

    def place(candidate: Expr, row: Expr, rising: Array) -> Expr:
        number = candidate // chunk
        return where(number < count, rising[row, where(number < count, number, 0)], chunks) * chunk + candidate % chunk

    def candidate(at: Coordinates, rows: Array, rising: Array) -> Expr:
        return rows[at[0], place(at[1], at[0], rising)]

    def winner(at: Coordinates, winners: Array, rising: Array) -> Expr:
        return place(winners[at], at[0], rising)

    candidates = b.compute(candidate, rows.dtype, (height, count * chunk + rest), rows=rows, rising=rising)
    winners = _largest(b, _ordinals(b, candidates), count)  # As ordinals they are not rounded to halves.
    return b.compute(winner, np.int32, (height, count), winners=winners, rising=rising)


def _by_counting(b: Builder, rows: Value, count: int) -> Value:
    """An element's rank is the number of those that come before it."""
    height, length = rows.shape
    keys, places = _ordinals(b, rows), arrays.iota(b, length)

    def precedes(key: Expr, place: Expr, own_key: Expr, own_place: Expr) -> Expr:
        return where((key > own_key) | ((key == own_key) & (place < own_place)), 1, 0)

    def own_if_wanted(rank: Expr, wanted: Expr, place: Expr) -> Expr:
        return where(rank == wanted, place, 0)

    others = {"key": b.reshape(keys, (height, 1, length)), "place": places}
    own = {"own_key": b.reshape(keys, (height, length, 1)), "own_place": b.reshape(places, (length, 1))}
    ranks = b.reshape(b.reduce("sum", e.apply(b, precedes, np.int32, **others, **own), [2]), (height, 1, length))
    wanted = b.reshape(arrays.iota(b, count), (count, 1))
    found = e.apply(b, own_if_wanted, rank=ranks, wanted=wanted, place=places)
    return b.reshape(b.reduce("sum", found, [2]), (height, count))


def _ordinals(b: Builder, x: Value) -> Value:
    """Integers in the order of the elements. Both zeros give the same, and NaN the least."""
    if x.dtype.kind != "f":
        return x
    dtype = np.int64 if x.dtype == np.float64 else np.int32

    def ordinal(x: Expr) -> Expr:
        magnitude = abs(x).view(dtype)
        return where(x == x, where(x < 0, -magnitude, magnitude), -np.iinfo(dtype).max)

    return e.apply(b, ordinal, dtype, x=x)
