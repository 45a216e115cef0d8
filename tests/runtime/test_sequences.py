"""On a CPU, operations that follow each other run in one launch."""

import os
import subprocess
import sys

import numpy as np
import pytest

import gpucache
from gpucache_runtime import Session, find_device
from gpucache_runtime.drivers.opencl import sequences
from gpucache_runtime.drivers.opencl.launches import Enqueuer
from gpucache_schema.dispatcher import BUFFERS
from support.litert import Ops, subgraph


@pytest.fixture(autouse=True)
def on_a_cpu():
    if find_device().info.limits.gpu:
        pytest.skip("needs a CPU")


@pytest.fixture
def enqueued(monkeypatch):
    """The number of launches in each batch that the driver is given."""
    counts, enqueue = [], Enqueuer.enqueue
    monkeypatch.setattr(Enqueuer, "enqueue", lambda self, calls: (counts.append(len(calls)), enqueue(self, calls)))
    return counts


def chain(ops, x, length, width=8):
    """Each link is an operation, with its own weights and its own scalar."""
    for link in range(length):
        weights = ops.random(width, width) / np.float32(width**0.5)
        x = ops.op("TANH", ops.op("ADD", ops.op("FULLY_CONNECTED", x, weights, None), np.float32(link / 100)))
    return x


def test_operations_are_one_launch_and_are_still_profiled_one_by_one(enqueued):
    ops = Ops()
    ops.output(chain(ops, ops.input(2, 8), 60))
    ops.check(runs=2)
    with gpucache.load(ops.finish()) as model:
        model.run(*ops.feeds.values())
        assert enqueued[-1] == 1
        timings = model.session.profile(model.signature, list(ops.feeds.values()), 1)
    assert len(timings) == 60 and all(seconds > 0 for _, seconds in timings)


def test_state_wide_integers_and_large_weights():
    ops = Ops()
    state = ops.variable(2, 40)
    x = ops.op("RNN", ops.input(2, 3), ops.random(40, 3), ops.random(40, 40) / 9, ops.random(40), state)
    ops.output(chain(ops, x, 50, 40))
    ops.case("ADD", ops.input(5, dtype=np.int64), np.int64(-(1 << 50)))
    ops.check(runs=3)


def test_a_sequence_ends_when_it_has_all_the_buffers_that_it_can_take(enqueued):
    ops = Ops()
    x = ops.input(2, 8)
    for _ in range(2 * BUFFERS):
        x = ops.op("ADD", chain(ops, x, 1), ops.input(2, 8))
    ops.output(x)
    ops.check()
    assert enqueued[-1] == 3


def test_a_sequence_ends_after_much_work(enqueued, monkeypatch):
    monkeypatch.setattr(sequences, "WORK_PER_CORE", 1)
    ops = Ops()
    ops.output(chain(ops, ops.input(2, 8), 5))
    ops.check()
    assert enqueued[-1] == 5


def test_each_branch_has_its_own():
    ops = Ops()
    first, second = (subgraph(ops, lambda o, x, n=n: [chain(o, x, n)], np.float32) for n in (5, 6))
    for flag in (True, False):
        ops.case("IF", ops.feed([flag]), ops.input(2, 8), like=1, thenSubgraphIndex=first, elseSubgraphIndex=second)
    ops.check()


def test_the_callers_memory_and_a_shared_arena():
    ops = Ops()
    ops.output(chain(ops, ops.input(2, 8), 5))
    (x,), arena = ops.feeds.values(), gpucache.Arena()
    with gpucache.load(ops.finish()) as plain, gpucache.load(ops.finish(), arena=arena) as sharing:
        tensors = [gpucache.DeviceTensor.of(x * n, device=sharing.device) for n in range(3)]
        for n, tensor in enumerate(tensors):
            (got,), (wanted,) = sharing.enqueue(tensor).values(), plain.run(x * n).values()
            np.testing.assert_array_equal(got.download(), wanted)


@pytest.mark.parametrize("threads", [1, 3, 64])
def test_any_number_of_threads_gives_the_same(threads, monkeypatch):
    """More than the driver has cores for, too. Those start when the others have left."""
    ops = Ops()
    ops.output(chain(ops, ops.input(700, 96), 6, 96))
    with gpucache.load(ops.finish()) as model:
        feeds = list(ops.feeds.values())
        (wanted,) = model.run(*feeds).values()
        assert min(operation.grid[0] for operation in model.compiled.operations()) > 1 or os.cpu_count() == 1
        dispatch = sequences.dispatch
        monkeypatch.setattr(sequences, "dispatch", lambda _: dispatch(threads))
        with Session(model.compiled, model.device) as session:
            for _ in range(20):
                session.fill_scratch(0xFF)
                np.testing.assert_array_equal(session.run(model.signature, feeds)[0], wanted)


def test_threads_are_pinned_only_in_a_process_that_has_all_cores():
    if not find_device().adapter.is_pocl_cpu or os.sched_getaffinity(0) != set(range(max(os.cpu_count(), 2))):
        pytest.skip("needs PoCL, and all of several cores")
    script = """import os, sys, gpucache_runtime
os.sched_setaffinity(0, eval(sys.argv[1]))
gpucache_runtime.find_device().queue
masks = [os.sched_getaffinity(int(task)) for task in os.listdir("/proc/self/task")]
print(sorted({core for mask in masks if len(mask) == 1 for core in mask}), os.environ.get("POCL_AFFINITY"))"""
    for cores in (list(range(os.cpu_count())), [1]):
        done = subprocess.run([sys.executable, "-c", script, str(cores)], capture_output=True, text=True, check=True)
        assert done.stdout.strip() == f"{cores} None"
