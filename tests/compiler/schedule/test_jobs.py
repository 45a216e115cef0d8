"""Jobs that have several outputs, and jobs that write into an input."""

from operator import add, mul

import numpy as np
import pytest

from gpucache.compiler.ir.graph import Variable
from gpucache.compiler.ir.primitives import Weights
from gpucache.compiler.nn.scatter import update_slice
from gpucache_runtime import Session
from gpucache_schema import Lifetime
from support.families import relu
from support.graphs import Cases, small_gpu

KINDS = pytest.mark.parametrize("forced", [False, True], ids=["own", "small_gpu"])


def outputs_of_each_launch(model):
    return [sum(ref.written for ref in launch.arguments.refs) for launch in model.operations()]


def skip_connections(c, channels):
    """Two layers that each read the activation of a sum, while the next sum reads the sum itself."""
    x, expected = c.input((7, channels))
    for _ in range(2):
        weights, scale = c.random((channels, 1, 1, channels)), c.random(channels)
        active = c.map(lambda a, b: relu(a * b), x, c.b.constant(scale))
        x = c.map(add, c.b.dense(active, Weights(weights)), c.map(mul, x, active))
        activation = np.maximum(expected * scale, 0).astype(np.float64)
        expected = activation @ weights[:, 0, 0].T + expected * activation
    c.expect("y", x, expected)


@KINDS
@pytest.mark.parametrize("channels", [32, 21])
def test_a_product_stores_its_result_and_what_follows_from_it(channels, forced):
    c, device = Cases(), small_gpu() if forced else None
    skip_connections(c, channels)
    model = c.source_only(device)
    assert outputs_of_each_launch(model) == [1, 2, 1]
    c.check(model, device)


@pytest.mark.slow
def test_a_kernel_with_several_outputs_is_tuned():
    c = Cases()
    skip_connections(c, 32)
    c.check(c.compile(tune="quick"))


@KINDS
def test_a_normalisation_has_followers_of_other_types(forced):
    c, device = Cases(), small_gpu() if forced else None
    x, data = c.input((3, 20))
    shifted = c.map(lambda a, b: a - b, x, c.b.reduce("max", x, (1,)))
    rounded = c.map(lambda a: a * 10, shifted, dtype=np.int16)
    expected = data - data.max(1, keepdims=True)
    c.expect("shifted", shifted, expected)
    c.expect("rounded", rounded, np.trunc(expected * 10))
    c.expect("largest", c.map(lambda a: a == 0, rounded, dtype=bool), np.trunc(expected * 10) == 0)
    model = c.source_only(device)
    assert outputs_of_each_launch(model) == [3]
    c.check(model, device)


def test_a_job_that_reads_other_positions_keeps_its_launch():
    c = Cases()
    x, data = c.input((8, 8))
    y = c.map(relu, x)
    c.expect("y", y, np.maximum(data, 0))
    c.expect("symmetric", c.map(add, y, c.b.transpose(y, (1, 0))), np.maximum(data, 0) + np.maximum(data, 0).T)
    model = c.source_only()
    assert outputs_of_each_launch(model) == [1, 1]
    c.check(model)


def test_a_follower_sees_a_half_as_a_later_kernel_would():
    c = Cases()
    x, _ = c.input((4, 8), data=np.full((4, 8), 2049))
    y = c.map(relu, x)
    c.expect("moved", c.b.transpose(y, (1, 0)), np.full((8, 4), 2048))
    c.expect("less", c.map(lambda a: a - 2047, y), np.ones((4, 8)))
    model = c.source_only(precision="mixed")
    assert 2 in outputs_of_each_launch(model)
    c.check(model, tolerance=0)


def cache_and_row(c):
    cache = c.b.placeholder(np.float32, (4, 256, 8))
    c.variables.append(Variable(cache))
    (row, new), (start, _) = c.input((4, 1, 8)), c.input((3,), np.int32, [0, 0, 0])
    return cache, row, start, new


@KINDS
def test_rows_are_written_straight_into_state(forced):
    c, device = Cases(), small_gpu() if forced else None
    cache, row, start, new = cache_and_row(c)
    doubled = update_slice(c.b, cache, c.map(add, row, row), c.input((3,), np.int32)[0])
    updated = update_slice(c.b, doubled, row, start)
    c.b.block.moves.append((cache, updated))
    c.expect("sums", c.b.reduce("sum", updated, (1,)), new)
    model = c.source_only(device)
    assert not model.arenas
    assert [launch.traffic < 1000 for launch in model.operations()] == [True, True, False]
    with Session(model, device) as session:
        for position in range(3):
            (sums,) = session.run("", [new, np.int32([0, position, 0]), np.int32([0, position + 100, 0])])
            np.testing.assert_allclose(sums, 3 * (position + 1) * new, rtol=1e-5)


def test_state_that_is_read_later_keeps_its_old_rows_until_then():
    c = Cases()
    cache, row, start, new = cache_and_row(c)
    updated = update_slice(c.b, cache, row, start)
    c.b.block.moves.append((cache, updated))
    c.expect("change", c.b.reduce("sum", c.map(lambda a, b: a - b, updated, cache), (1,)), new)
    c.check(c.source_only())


@pytest.mark.parametrize("read_again", [False, True])
def test_a_scratch_tensor_is_overwritten_only_if_it_is_spent(read_again):
    c = Cases()
    (x, data), (row, new) = c.input((64, 32)), c.input((1, 32))
    old, expected = c.map(relu, x), np.maximum(data, 0)
    updated = update_slice(c.b, old, row, c.b.constant([5, 0], np.int32))
    c.expect("new", c.b.reduce("sum", updated, (0,)), expected.sum(0) - expected[5] + new)
    if read_again:
        c.expect("old", c.b.reduce("sum", old, (0,)), expected.sum(0))
    model = c.source_only()
    scratch = [region for region in model.regions if region.lifetime is Lifetime.SCRATCH]
    assert (len(scratch), model.arenas) == (1 + read_again, ((1 + read_again) * data.nbytes,))
    c.check(model)


def test_an_update_is_tuned():
    c, device = Cases(), small_gpu()
    (x, data), (rows, new), (start, _) = c.input((64, 32)), c.input((8, 32)), c.input((2,), np.int32, [56, 0])
    c.expect("y", update_slice(c.b, x, rows, start), np.concatenate([data[:56], new]))
    c.check(c.compile(device, tune="quick"), device)


def test_many_copies_of_one_result_stay_within_a_kernels_parameters():
    c = Cases()
    x, data = c.input((4,))
    y = c.map(relu, x)
    for n in range(150):
        c.expect(f"copy {n}", y, np.maximum(data, 0))
    assert max(outputs_of_each_launch(c.source_only())) < 1024 // 8
