"""How many kernels a graph becomes, and that fusing changes no result."""

from operator import add, mul, sub

import numpy as np
import pytest

from gpucache.compiler.expressions import branch
from gpucache.compiler.expressions.functions import exp, sqrt
from gpucache.compiler.ir.primitives import Weights, Window
from support.families import convolve, relu
from support.graphs import Cases, opencl_device


def launches(c, **recipe):
    model = c.source_only(**recipe)
    c.check(model, tolerance=1e-5 if not recipe else 2e-3)
    return list(model.operations())


def test_padding_scale_and_bias_fold_into_a_convolution():
    c = Cases()
    x, data = c.input((1, 6, 6, 4))
    weights, (bias, scale, shift) = c.random((8, 3, 3, 4)), c.random((3, 8))
    y = c.b.pad(x, ((0, 0), (0, 1), (1, 1), (0, 0)), c.b.constant(np.float32(0)))
    y = c.b.conv(y, Weights(weights), Window((3, 3), (2, 2)), (3, 3))
    for operator, constant in ((add, bias), (mul, scale), (add, shift)):
        y = c.map(operator, y, c.b.constant(constant))
    sums = convolve(data, weights, Window((3, 3), (2, 2), before=(0, 1)), (3, 3))
    c.expect("y", c.b.reshape(y, (9, 8)), (sums + bias) * scale + shift)
    (launch,) = launches(c)
    assert len(launch.arguments.objects) == 2


def test_an_inverted_residual_block_is_two_launches():
    c = Cases()
    x, data = c.input((1, 5, 5, 8))
    grow, filters, shrink = c.random((16, 1, 1, 8)), c.random((1, 1, 16)), c.random((8, 1, 1, 16))
    y = c.map(relu, c.b.dense(x, Weights(grow)))
    y = c.map(relu, c.b.depthwise(y, c.b.constant(filters), Window(), (5, 5)))
    y = c.map(add, c.b.dense(y, Weights(shrink)), x)
    c.expect("y", y, np.maximum(np.maximum(data @ grow[:, 0, 0].T, 0) * filters, 0) @ shrink[:, 0, 0].T + data)
    assert len(launches(c)) == 2


def normalise(c, x):
    share = c.b.constant(np.float32(1 / x.shape[-1]))
    centred = c.map(sub, x, c.map(mul, c.b.reduce("sum", x, (x.rank - 1,)), share))
    squares = c.b.reduce("sum", c.map(lambda a: a * a, centred), (x.rank - 1,))
    return c.map(mul, centred, c.map(lambda a, b: 1 / sqrt(a * b), squares, share))


def test_a_layer_norm_between_products_is_one_launch():
    c = Cases()
    x, data = c.input((6, 40))
    weights = c.random((40, 1, 1, 40))
    y = normalise(c, c.map(add, c.b.dense(x, Weights(weights)), x))
    inner = data.astype(np.float64) @ weights[:, 0, 0].T + data
    expected = (inner - inner.mean(1, keepdims=True)) / inner.std(1, keepdims=True) @ weights[:, 0, 0].T
    c.expect("y", c.b.dense(y, Weights(weights)), expected)
    assert [launch.variant.split("_")[0] for launch in launches(c)] == ["gemm", "reduce", "gemm"]


def test_a_chain_of_index_maps_is_one_launch():
    c = Cases()
    x, data = c.input((4, 6, 5))
    y = c.b.transpose(c.b.reshape(c.b.transpose(x, (2, 0, 1)), (3, 8, 5)), (1, 2, 0))
    y = c.b.pad(c.b.slice(y, (slice(7, 0, -3),)), ((1, 1), (0, 0), (0, 2)), c.b.constant(np.float32(0)))
    expected = data.transpose(2, 0, 1).reshape(3, 8, 5).transpose(1, 2, 0)[7:0:-3]
    c.expect("y", y, np.pad(expected, ((1, 1), (0, 0), (0, 2))))
    assert len(launches(c)) == 1


def test_slices_at_different_offsets_share_a_kernel():
    c = Cases()
    x, data = c.input((5, 8))
    for row in range(1, 5):
        c.expect(f"row {row}", c.map(lambda a: a * a, c.b.slice(x, (slice(row, row + 1),))), data[row] ** 2)
    assert len({launch.kernel for launch in launches(c)}) == 1


def test_a_long_chain_is_cut_into_kernels_of_bounded_size():
    c = Cases()
    y, data = c.input((8,))
    for _ in range(300):
        y = c.map(add, y, c.b.constant(np.ones(8, np.float32)))
    c.expect("y", y, data + 300)
    found = launches(c)
    assert 1 < len(found) < 12
    assert len({launch.kernel for launch in found}) <= 2


@pytest.mark.parametrize("precision", ["mixed", "fp16"])
def test_reductions_and_normalisations_stay_in_float(precision):
    c = Cases()
    x, _ = c.input((1, 112, 112, 4), data=np.full((1, 112, 112, 4), 8))
    total = c.b.reduce("sum", x, (1, 2))
    c.expect("mean", c.map(lambda a: a / 12544, total), np.full(4, 8))
    c.expect("stored sum", c.map(lambda a: a * 0.5, total), np.full(4, 4 * 12544))
    x, _ = c.input((1, 4, 768), data=np.full((1, 4, 768), 300))
    squares = c.map(lambda a: a * a, x)
    scale = c.map(lambda a: 1 / sqrt(a / 768), c.b.reduce("sum", squares, (2,)))
    c.expect("rms norm", c.map(mul, x, scale), np.ones(x.shape))
    c.expect("stored squares", c.b.reduce("max", squares, (1,)), np.full(768, 90000))
    launches(c, precision=precision)


def test_a_chain_of_links_that_are_each_read_twice_does_not_double_with_each():
    def rolled(at, src):
        return branch(at[0] < 3, lambda: src[at[0] + 5], lambda: src[at[0] - 3])

    c = Cases()
    y, data = c.input((8,))
    for _ in range(30):
        y = c.b.compute(rolled, np.float32, (8,), src=y)
    c.expect("y", y, np.roll(data, 90))
    assert len(launches(c)) == 10


def test_a_cpu_looks_up_a_costly_function_of_bytes():
    c = Cases()
    x, data = c.input((5, 77), np.int8)
    y = c.map(lambda x: exp(x.astype(np.float32) / 30), x)
    c.expect("y", c.map(lambda x: x + 0.25, y, dtype=np.uint8), np.floor(np.exp(data / 30) + 0.25))
    (launch,) = launches(c)
    tables = [owned.descriptor.shape for owned in launch.arguments.objects]
    assert tables == ([] if opencl_device().info.limits.gpu else [(256,)])
