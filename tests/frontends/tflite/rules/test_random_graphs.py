"""Seeded graphs of ranks 0 to 6, of fixed sizes and of ranges."""

import pytest

from support.random_graphs import random_graph


@pytest.mark.parametrize(("seed", "ranges"), [(0, False), (1, True)])
def test_random_graph(seed, ranges):
    ops = random_graph(seed, ranges=ranges)
    ops.check()
    assert ops.check(compile=False).hit
