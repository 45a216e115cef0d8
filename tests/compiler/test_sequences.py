"""On a CPU, long runs of small launches become one."""

import numpy as np
import pytest

import gpucache
from gpucache.compiler.codegen import sequences
from gpucache_runtime import find_device
from support.litert import Ops, subgraph


@pytest.fixture(autouse=True)
def on_a_cpu():
    if find_device().info.limits.gpu:
        pytest.skip("needs a CPU")


def chain(ops, x, length, width=8):
    """Each link is a launch, with its own weights and its own scalar."""
    for link in range(length):
        weights = ops.random(width, width) / np.float32(width**0.5)
        x = ops.op("TANH", ops.op("ADD", ops.op("FULLY_CONNECTED", x, weights, None), np.float32(link / 100)))
    return x


def variants(ops):
    with gpucache.load(ops.finish()) as model:
        return [operation.variant for operation in model.compiled.operations()]


def test_a_long_run_is_one_launch_and_a_short_one_stays():
    for length, launches in ((sequences.MIN_LAUNCHES - 1, sequences.MIN_LAUNCHES - 1), (60, 1)):
        ops = Ops()
        ops.output(chain(ops, ops.input(2, 8), length))
        ops.check(runs=2)
        assert len(variants(ops)) == launches


def test_state_wide_integers_and_large_weights():
    ops = Ops()
    state = ops.variable(2, 40)
    x = ops.op("RNN", ops.input(2, 3), ops.random(40, 3), ops.random(40, 40) / 9, ops.random(40), state)
    ops.output(chain(ops, x, 50, 40))
    ops.case("ADD", ops.input(5, dtype=np.int64), np.int64(-(1 << 50)))
    ops.check(runs=3)
    assert len(variants(ops)) == 1


def test_a_run_with_more_buffers_than_a_kernel_takes_is_cut():
    ops = Ops()
    x = ops.input(2, 8)
    for _ in range(190):
        x = ops.op("ADD", chain(ops, x, 1), ops.input(2, 8))
    ops.output(x)
    ops.check()
    assert [variant.split()[0] for variant in variants(ops)] == ["sequence"] * 2


def test_each_branch_has_its_own():
    ops = Ops()
    first, second = (subgraph(ops, lambda o, x, n=n: [chain(o, x, n)], np.float32) for n in (50, 51))
    for flag in (True, False):
        ops.case("IF", ops.feed([flag]), ops.input(2, 8), like=1, thenSubgraphIndex=first, elseSubgraphIndex=second)
    ops.check()
    assert [x for x in variants(ops) if "sequence" in x] == ["sequence launches=50", "sequence launches=51"] * 2


def test_the_callers_memory_and_a_shared_arena():
    ops = Ops()
    ops.output(chain(ops, ops.input(2, 8), 50))
    (x,), arena = ops.feeds.values(), gpucache.Arena()
    with gpucache.load(ops.finish()) as plain, gpucache.load(ops.finish(), arena=arena) as sharing:
        (wanted,) = plain.run(x).values()
        (got,) = sharing.enqueue(gpucache.DeviceTensor.of(x, device=sharing.device)).values()
        np.testing.assert_array_equal(got.download(), wanted)
