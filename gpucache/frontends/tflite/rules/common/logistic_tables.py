"""The logistic and tanh functions of LiteRT's integer LSTM, for every int16.

A recurrence magnifies each step of difference, so these follow its 16-bit fixed-point arithmetic to the bit.
"""

import math
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpucache.frontends.tflite.rules.common.int16 import INPUTS

Fixed: TypeAlias = Any
"""Integers that stand for fractions of 2 ** 15, unless a comment gives them integer bits."""
ONE = 32767


@cache
def logistic_table() -> NDArray[np.int16]:
    """From three integer bits to none. Index it with the input plus 32768."""
    upper = np.minimum(2 * _reciprocal(_exp(-abs(INPUTS), 3)), ONE)
    return np.select([INPUTS > 0, INPUTS < 0], [upper, ONE - upper], 1 << 14).astype(np.int16)


@cache
def tanh_table(integer_bits: int) -> NDArray[np.int16]:
    upper = np.minimum(4 * (_reciprocal(_exp(-abs(INPUTS), integer_bits + 1)) - (1 << 13)), ONE)
    return (np.sign(INPUTS) * upper).astype(np.int16)


def _constant(real: float, integer_bits: int = 0) -> int:
    return round(real * 2 ** (15 - integer_bits))


def _times(a: Fixed, b: Fixed) -> Fixed:
    return (a * b + (1 << 14)) >> 15


def _halved(a: Fixed, times: int) -> Fixed:
    return (a + (1 << times - 1) - (a < 0)) >> times


def _exp(a: Fixed, integer_bits: int) -> Fixed:
    """Of a <= 0: a Taylor series about -1/8 for the part above -1/4, times a constant for each bit of the rest."""
    fraction_bits = 15 - integer_bits
    quarter = 1 << fraction_bits - 2
    part = (a & quarter - 1) - quarter
    x = (part << integer_bits) + _constant(1 / 8)
    square = _times(x, x)
    series = x + _halved(_times(_halved(_times(square, square), 2) + _times(square, x), _constant(1 / 3)) + square, 1)
    centre = _constant(math.exp(-1 / 8))
    result = np.minimum(centre + _times(centre, series), ONE)
    for power in range(-2, integer_bits):
        has_bit = (part - a) >> (fraction_bits + power) & 1
        result = np.where(has_bit, _times(result, _constant(math.exp(-(2**power)))), result)
    return np.where(a == 0, ONE, result)


def _reciprocal(a: Fixed) -> Fixed:
    """2 / (1 + a) with two integer bits, by three Newton steps."""
    half = (a + ONE + 1) >> 1
    x = _constant(48 / 17, 2) + _times(half, _constant(-32 / 17, 2))
    for _ in range(3):
        x = x + 4 * _times(x, (1 << 13) - _times(half, x))
    return x
