"""Cuts the ranges of a function's inputs into bands. Each band gets the fusions and the variants that suit it."""

import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

from gpucache.compiler.sizes import Aim, Size, Symbol, high, larger, low, product
from gpucache.compiler.target import Target


class Spacing(NamedTuple):
    ratio: int
    """Between the measures that neighbouring bands aim at, unless that would take more than the `most` bands."""
    most: int


GPU_SPACING, CPU_SPACING = Spacing(4, 8), Spacing(8, 4)


class Band(NamedTuple):
    aim: Aim
    low: int
    high: int


def measure_of(symbols: Iterable[Symbol]) -> Size:
    """What the work roughly follows."""
    return product(larger(symbol.size, 1) for symbol in symbols)


def bands(symbols: set[Symbol], target: Target) -> list[Band]:
    """Together they cover all values of the measure. They aim at even steps from the least sizes to the largest."""
    measure, (ratio, most) = measure_of(symbols), GPU_SPACING if target.gpu else CPU_SPACING
    steps = min(round(math.log(high(measure) / low(measure), ratio)), most - 1)
    shares = [step / steps for step in range(steps + 1)] if steps else [1.0]
    aims = [_aim(symbols, (high(measure) / low(measure)) ** share) for share in shares]
    if typical := {symbol: symbol.typical for symbol in symbols if symbol.typical}:
        nearest = min(aims, key=lambda aim: sum(abs(math.log(aim(s.size) / value)) for s, value in typical.items()))
        aims[aims.index(nearest)] = Aim({**nearest.values, **typical})
    points = sorted({aim(measure): aim for aim in aims}.items())
    ends = [math.isqrt(first * second) for (first, _), (second, _) in itertools.pairwise(points)]
    limits = itertools.pairwise([0, *ends, high(measure)])
    return [Band(aim, before + 1, last) for (_, aim), (before, last) in zip(points, limits, strict=True)]


def _aim(symbols: set[Symbol], growth: float) -> Aim:
    """With a measure about `growth` times the least. Each size is a power of two where its bounds allow that.

    The last symbol grows first. It comes after the batch, and a long sequence is more work than many short ones.
    """
    values = {}
    for symbol in sorted(symbols, key=lambda symbol: -symbol.number):
        least = max(symbol.low, 1)
        values[symbol] = min(max(1 << round(math.log2(max(least * growth, 1))), least), symbol.high)
        growth *= least / values[symbol]
    return Aim(values)
