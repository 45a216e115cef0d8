"""Expressions that between them use every node, operator and function, in scalars and in vectors."""

import numpy as np

from gpucache.compiler.expressions import branch, constant, for_loop, functions as fn, where, while_loop

OF_FLOATS = {
    "arithmetic": lambda x, y: -(x - (y - 2)) * (x + y) / (abs(y) + 1) - -x,
    "extremes": lambda x, y: fn.clamp(x, -1, y) + fn.minimum(x, np.inf) + fn.maximum(y, np.nan),
    "rounding": lambda x, y: fn.ceil(x) + 4 * fn.floor(y) + fn.rint(fn.floor(x * 4) / 2) + fn.round(fn.ceil(y * 4) / 2),
    "powers": lambda x, y: fn.exp(x) + fn.expm1(y) + fn.log(abs(x)) + fn.sqrt(abs(y)) + fn.pow(abs(x), y),
    "angles": lambda x, y: fn.sin(x) + fn.cos(y) + fn.sinpi(x) + fn.cospi(y),
    "others": lambda x, y: fn.tanh(x) + fn.atan2(x, y) + fn.hypot(x, y) + fn.copysign(x, y) + fn.fmod(x, 0.75),
    "logic": lambda x, y: where((x > 0) & ~(y >= x) | (x <= -1), fn.fma(x, y, 3), (x < y) + (x != y) * 2 + (x == y)),
    "bits": lambda x, y: (x.view(np.int32) & 0x7FFFFFFF | y.view(np.int32) & -(2**31)).view(np.float32),
}
OF_INTEGERS = {
    "division": lambda x, y: x // (abs(y) + 1) * 1000 + x % 7,
    "shifts": lambda x, y: (x >> (y & 7)) ^ (1 << (y & 15)) ^ (x.view(np.uint32) >> 20).view(np.int32),
    "wide": lambda x, y: where(x.astype(np.int64) * 2**33 > y, (x.astype(np.int64) * 2**33 + y) >> 30, y),
    "zeros": lambda x, y: fn.leading_zeros(x) + fn.maximum(x, y) - fn.minimum(x, 5),
}


def first_or_last_row(at, x):
    return branch(at[0] < 2, lambda: x[0, at[1]], lambda: -x[3, at[1]])


def window_sum(at, x):
    def step(k, total):
        return total + x.get((at[0] + k, at[1]), (0,), 0.5)

    return for_loop(-1, 2, step, constant(0, np.float32), turns=3, unrolled=True)


def halvings(at, x):
    """Neighbours take different numbers of turns."""
    return while_loop(lambda y, _: y > 0.01, lambda y, n: (y / 2, n + 1), abs(x[at]), constant(0), turns=8)[1]


def add_all(c):
    """Each formula on inputs, with the result that folding gives for constants."""
    for length in (16, 3):
        for formulas, dtype in ((OF_FLOATS, np.float32), (OF_INTEGERS, np.int32)):
            (x, left), (y, right) = c.input((4, length), dtype), c.input((4, length), dtype)
            for name, formula in formulas.items():
                folded = c.map(formula, c.b.constant(left), c.b.constant(right), dtype=dtype)
                c.expect(f"{name} {length}", c.map(formula, x, y, dtype=dtype), folded.data)
        x, data = c.input((4, length))
        for formula in (first_or_last_row, window_sum, halvings):
            computed, folded = (c.b.compute(formula, np.float32, x.shape, x=y) for y in (x, c.b.constant(data)))
            c.expect(f"{formula.__name__} {length}", computed, folded.data)
