"""Polynomials over symbols give what Python's integers give."""

import operator

import pytest
from hypothesis import given, settings, strategies as st

from gpucache.compiler.schedule.size_table import SizeTable
from gpucache.compiler.sizes import Aim, Symbol, Symbolic, Undecided, ceil_div, factor, high, larger, low, smaller
from gpucache.compiler.sizes.assumptions import assume_multiple
from gpucache_schema.sizes import Evaluation, first_values

BATCH, TOKENS = Symbol(0, "batch", 0, 32), Symbol(1, "tokens", 1, 512)
batch, tokens = BATCH.size, TOKENS.size


def quotient(x, y):
    return larger(x, 0) // larger(y, 1)


def formulas():
    """Trees of (function, left, right), over the symbols and numbers."""

    def joined(parts):
        any_two = st.sampled_from([operator.add, operator.sub, operator.mul, larger, smaller, quotient])
        by_number = st.sampled_from([operator.floordiv, operator.mod])
        return st.tuples(any_two, parts, parts) | st.tuples(by_number, parts, st.sampled_from([-3, 2, 3, 4, 8]))

    leaves = st.sampled_from([BATCH, TOKENS]) | st.integers(-9, 9)
    return joined(st.recursive(leaves, joined, max_leaves=3))


def value(formula, symbols):
    if isinstance(formula, tuple):
        return formula[0](value(formula[1], symbols), value(formula[2], symbols))
    return symbols.get(formula, formula)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(formulas(), st.integers(0, 32), st.integers(1, 512))
def test_values_bounds_and_the_runtimes_table_agree_with_integers(formula, b, t):
    size, aim = value(formula, {BATCH: batch, TOKENS: tokens}), Aim({BATCH: b, TOKENS: t})
    expected = value(formula, aim.values)
    assert low(size) <= aim.exactly(size) == expected <= high(size)

    table = SizeTable()
    index, places = table.index(size), {table.symbol(symbol): n for symbol, n in aim.values.items()}
    values = [places.get(n, first) for n, first in enumerate(first_values(table.rows))]
    Evaluation(table.rows, [index]).run(values)
    assert values[index] == expected

    if isinstance(size, Symbolic) and (assumption := assume_multiple(size, 4)):
        assert factor(assumption.apply(size)) % 4 == 0
        assert aim.exactly(assumption.holds) in (0, 1)
        assert not aim.exactly(assumption.holds) or aim.exactly(assumption.apply(size)) == expected


def test_what_converters_write_cancels():
    assert batch * tokens * 384 // (tokens * 12) == batch * 32
    assert ceil_div(ceil_div(tokens, 2), 2) == ceil_div(tokens, 4)
    assert (low(tokens % 4), high(tokens % 4), high(smaller(tokens, 100))) == (0, 3, 100)


def test_a_comparison_is_answered_only_if_the_bounds_settle_it():
    assert 0 < tokens < 513
    with pytest.raises(Undecided):
        _ = tokens < 100
