"""The memory plan."""

from dataclasses import replace
from itertools import combinations

from hypothesis import given, settings, strategies as st

from gpucache.compiler.schedule import memory
from gpucache.compiler.schedule.jobs import Slot
from gpucache.compiler.schedule.size_table import SizeTable
from gpucache_schema import Arguments, DataType, DeviceLimits, Lifetime, Loop, Operation, TensorDescriptor, TensorRef

LIMITS = DeviceLimits(True, 1, 1, 256, 1 << 14, 1 << 30, 1 << 28, 256)


def using(*tensors):
    return Operation("k", Arguments(tuple(TensorRef(f"t{n}", n) for n in tensors)), (1, 1, 1), (1, 1, 1))


def slots(sizes):
    return [Slot(n, TensorDescriptor(DataType.UINT8, (size,)), Lifetime.SCRATCH) for n, size in enumerate(sizes)]


def overlap(a, b):
    return a.arena == b.arena and a.offset < b.offset + b.size and b.offset < a.offset + a.size


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.integers(1, 3000), st.integers(0, 9), st.integers(0, 4)), min_size=1, max_size=14))
def test_tensors_that_are_live_together_never_overlap(tensors):
    steps = [using(*(n for n, (_, at, span) in enumerate(tensors) if now in (at, at + span))) for now in range(14)]
    plan = memory.plan(slots(size for size, _, _ in tensors), steps, replace(LIMITS, allocation_size=6400), SizeTable())
    assert max(plan.arenas) <= 6400
    for (a, (_, a_at, a_span)), (b, (_, b_at, b_span)) in combinations(zip(plan.regions, tensors, strict=True), 2):
        assert not (overlap(a, b) and a_at <= b_at + b_span and b_at <= a_at + a_span)
    assert all(r.offset % 256 == 0 and r.offset + r.size <= plan.arenas[r.arena] for r in plan.regions)


def test_a_chain_takes_two_tensors_of_memory():
    assert memory.plan(slots([1024] * 9), [using(n, n + 1) for n in range(8)], LIMITS, SizeTable()).arenas == (2048,)


def test_what_a_loop_reads_lives_until_it_ends():
    steps = [using(0), Loop((using(0, 1),), 1, (using(2), using(3)))]
    before, _, first, second = memory.plan(slots([512] * 4), steps, LIMITS, SizeTable()).regions
    assert not overlap(before, first) and not overlap(before, second)
    assert overlap(first, second)
