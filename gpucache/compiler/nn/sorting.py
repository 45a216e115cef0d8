"""Sorts, and finds the largest or smallest element. Of equal ones the first wins, and NaN never does."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gpucache.compiler.expressions import Array, Coordinates, Expr, branch, for_loop, functions as fn, where, while_loop
from gpucache.compiler.ir import Builder, Value
from gpucache.compiler.ir.primitives import Sort
from gpucache.compiler.nn import arrays
from gpucache.compiler.sizes import Size, at_most, ceil_div, high, smaller, typical

CHUNK = 128
"""How many candidates one work item compares."""


def bisect(low: Expr, high: Expr, holds: Callable[[Expr], Expr], longest: Size) -> Expr:
    """The first place in range(low, high) from which a condition holds, or else `high`."""

    def halve(low: Expr, high: Expr) -> tuple[Expr, Expr]:
        middle = low + (high - low) // 2
        found = holds(middle)
        return where(found, low, middle + 1), where(found, middle, high)

    return while_loop(lambda low, high: low < high, halve, low, high, turns=typical(longest).bit_length())[0]


def beats(item: Expr, rival: Expr, largest: bool) -> Expr:
    """Whether `item` ranks before `rival`. NaN ranks after every number, from whichever end."""
    ahead = item > rival if largest else item < rival
    return ahead | ((rival != rival) & (item == item)) if item.dtype.kind == "f" else ahead


def argsort(b: Builder, keys: Value, count: Size, *, descending: bool = False) -> Value:
    """The first `count` indices of each row of `keys` in sorted order."""
    rows, length = keys.shape
    if keys.data is not None or keys.size == 0 or count == 0:  # The parallel form can be folded.
        return arrays.part(b, parallel_sort(b, keys, count, descending), 1, 0, count)
    halves = b.add(Sort(count, descending), [keys], [b.placeholder(np.int32, (rows, 2, length))]).output
    return b.view(halves, (rows, count), (2 * length, 1))


def parallel_sort(b: Builder, keys: Value, count: Size, descending: bool = False) -> Value:
    """Indices in the shape of the keys, of which only each row's first `count` mean anything.

    Every pass is the same kernel. It merges neighbouring runs, and each element finds its source by bisection.
    """
    length = keys.shape[1]
    order = b.broadcast(arrays.iota(b, length), keys.shape)
    for power in range(max(high(length) - 1, 0).bit_length()):
        run = b.constant(1 << power, np.int32)
        order = b.compute(partial(_merged, count, descending), np.int32, keys.shape, keys=keys, order=order, run=run)
    return order


def _merged(count: Size, descending: bool, at: Coordinates, keys: Array, order: Array, run: Array) -> Expr:
    """`order` is sorted in runs of the length `run`. Only the first `count` of a merged pair are worked out."""
    (row, column), length, size = at, keys.shape[1], run[()]
    place = (column.astype(np.uint32) % (2 * size.astype(np.uint32))).astype(np.int32)
    start, kept = column - place, fn.minimum(size, count)
    firsts, seconds = fn.minimum(kept, length - start), fn.clamp(length - start - size, 0, kept)

    def second_wins(taken: Expr, rest: Expr) -> Expr:
        """Between the next of each run, once that many are taken from them."""
        first, second = order[row, start + taken], order[row, start + size + rest]
        return beats(keys[row, second], keys[row, first], descending)

    def source() -> Expr:
        low, high = fn.maximum(place - seconds, 0), fn.minimum(place, firsts)
        taken = bisect(low, high, lambda n: second_wins(n, place - n - 1), length)
        rest = place - taken
        both_left = (taken < firsts) & (rest < seconds)
        from_second = branch(both_left, lambda: second_wins(taken, rest), lambda: rest < seconds)
        return order[row, start + where(from_second, size + rest, taken)]

    return branch((place < count) & (place < firsts + seconds), source, lambda: 0)


def arg_best(b: Builder, x: Value, largest: bool) -> Value:
    """The index of the winner along the middle of three axes, by a tournament."""
    outer, length, inner = x.shape
    b.check.at_most(1, length, "its axis is empty")
    operands = {"x": x}
    while True:
        length = 1 if at_most(length, CHUNK) else ceil_div(length, CHUNK)
        operands["winners"] = b.compute(partial(_winner, largest), np.int32, (outer, length, inner), **operands)
        if length == 1:
            return operands["winners"]


def _winner(largest: bool, at: Coordinates, x: Array, winners: Array | None = None) -> Expr:
    """Of one chunk of the last round's `winners`, or of x in the first round."""
    (row, chunk, column), length = at, (winners or x).shape[1]

    def candidate(n: Expr) -> tuple[Expr, ...]:
        index = winners[row, n, column] if winners else n
        return index, x[row, index, column]

    def challenge(n: Expr, best: tuple[Expr, ...]) -> tuple[Expr, ...]:
        index, item = candidate(n)
        won = beats(item, best[1], largest)
        return where(won, index, best[0]), where(won, item, best[1])

    first = chunk * CHUNK
    end, turns = fn.minimum(first + CHUNK, length), smaller(length, CHUNK) - 1
    return for_loop(first + 1, end, challenge, candidate(first), turns=turns)[0]
