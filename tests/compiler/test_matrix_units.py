"""The kernels for NVIDIA's matrix units. Without such a card they are only built."""

from itertools import count
from operator import add, mul

import numpy as np
import pytest

from gpucache import Dim
from gpucache.compiler.ir.primitives import Weights, Window
from gpucache.compiler.nn.elementwise import sigmoid
from gpucache.compiler.variants.weights import Swizzle
from gpucache_runtime import find_device
from gpucache_runtime.drivers.cuda.compiler import cubin
from gpucache_runtime.targets import find_target
from support import cubins, families
from support.graphs import Cases, first, small_gpu
from support.nvidia import needs_nvrtc, skip_unless_nvrtc_knows
from support.varying import Varying

HOPPER = {
    "one block each": lambda v: v.split == v.teams == v.warpgroups == 1,
    "teams": lambda v: v.teams == 2,
    "warpgroups": lambda v: v.warpgroups == 2 and v.split == 1,
    "clusters": lambda v: v.split > 1,
}


def stored_products(c):
    """Of halves that a kernel wrote, and of bytes. They have more blocks than a card has compute units, or few."""
    for name, shape, outputs, window, size in (
        ("many rows", (1, 131, 150, 72), 136, Window(), (131, 150)),
        ("many windows", (3, 83, 80, 24), 70, Window((3, 2), (1, 2), (2, 1), (2, 1)), (83, 40)),
        ("many columns", (1, 1, 130, 64), 9001, Window(), (1, 130)),
        ("deep", (1, 9, 15, 128), 200, Window((3, 3), before=(1, 1)), (9, 15)),
    ):
        x, data = c.input(shape)
        x, data, weights = c.map(families.relu, x), np.maximum(data, 0), c.random((outputs, *window.size, shape[3]))
        c.expect(f"{name}: source", x, data)
        c.expect(name, c.b.conv(x, Weights(weights), window, size), families.convolve(data, weights, window, size))
    families.integer_conv_case(c, "bytes", (1, 140, 130, 144), 100, Window(), (140, 130))
    families.integer_conv_case(c, "deep bytes", (1, 14, 13, 208), 96, Window((2, 2)), (13, 12))


def for_hopper(kind, seed, device):
    c, turns = Cases(), count(seed)
    stored_products(c)

    def pick(options):
        suited = [v for v in options if v.file == "gemm_wgmma.cu" and HOPPER[kind](v)] or options[:1]
        return suited[7 * next(turns) % len(suited)]

    model = c.source_only(device, pick, device.compiler.features(device.adapter), precision="mixed")
    assert sum(operation.variant.startswith("gemm_wgmma") for operation in model.operations()) >= 3
    return c, model


@pytest.fixture
def hopper():
    device = find_device()
    if "wgmma" not in device.compiler.features(device.adapter):
        pytest.skip("needs a Hopper GPU")
    return device


@pytest.mark.slow
@needs_nvrtc
@pytest.mark.parametrize("kind", HOPPER)
def test_hoppers_products_keep_to_its_limits(kind):
    device = find_target("sm_90")
    _, model = for_hopper(kind, 0, device)
    cubins.check_limits(model, [cubin(program, device.info) for program in model.programs], "sm_90")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", HOPPER)
def test_hoppers_products_are_right(kind, seed, hopper):
    c, model = for_hopper(kind, seed, hopper)
    c.check(model, tolerance=3e-3)


@pytest.mark.parametrize("choice", range(2))
def test_hoppers_attention_is_right(choice, hopper):
    c = Cases()
    families.attention_case(c, "whole", 2, 128, 256, 64, 64, (2, 1, 1, 256), stored=True)
    families.attention_case(c, "ragged", 3, 197, 197, 128, 64, (197, 197), stored=True)
    families.attention_case(c, "gathered", 1, 70, 45, 64, 128, (2, 1, 70, 1))
    families.attention_case(c, "deep", 1, 130, 300, 256, 256, (2, 1, 1, 300), stored=True)

    def pick(options):
        suited = [v for v in options if getattr(v, "warpgroups", False)] or options[:1]
        return suited[choice % len(suited)]

    model = c.source_only(hopper, pick, hopper.compiler.features(hopper.adapter), precision="mixed")
    assert sum("warpgroups=True" in operation.variant for operation in model.operations()) == 4
    c.check(model, tolerance=3e-3)


def bottlenecks(c):
    """With windows of both sizes and strides, a first convolution over a window, and images that no tile divides."""
    for name, shape, growing, channels, window, size, outputs in (
        ("residual", (2, 19, 17, 24), Window(), 96, Window((3, 3), before=(1, 1)), (19, 17), 24),
        ("strided", (1, 31, 30, 16), Window(), 48, Window((3, 3), (2, 2), before=(1, 0)), (16, 15), 35),
        ("large", (3, 9, 9, 40), Window(), 16, Window((5, 5), (1, 2), before=(2, 2)), (9, 5), 80),
        ("stem", (1, 16, 18, 4), Window((3, 3), before=(1, 1)), 32, Window((3, 3)), (14, 16), 16),
    ):
        x, data = c.input(shape)
        grow, shrink = c.random((channels, *growing.size, shape[3])) / 4, c.random((outputs, 1, 1, channels))
        filters, bias = c.random((*window.size, channels)), c.random(channels)
        y = c.map(
            lambda a, b: families.relu(a + b), c.b.conv(x, Weights(grow), growing, shape[1:3]), c.b.constant(bias)
        )
        y = c.b.depthwise(y, c.b.constant(filters), window, size)
        y = c.b.dense(c.map(mul, y, c.map(sigmoid, y)), Weights(shrink))
        wide = np.maximum(families.convolve(data, grow, growing, shape[1:3]) + bias, 0)
        wide = np.einsum("byxijc,ijc->byxc", families.windows(wide, window, size), filters)
        expected = wide / (1 + np.exp(-wide)) @ shrink[:, 0, 0].T
        c.expect(name, *((c.map(add, y, x), expected + data) if name == "residual" else (y, expected)))


def fused_bottlenecks(device, features, seed, monkeypatch):
    monkeypatch.setattr("gpucache.compiler.passes.bottlenecks.MIN_ELEMENTS", 0)
    c, rng = Cases(), np.random.default_rng(seed)
    bottlenecks(c)
    model = c.source_only(device, lambda options: options[rng.integers(len(options))], features, precision="mixed")
    assert [operation.variant.split()[0] for operation in model.operations()] == ["bottleneck"] * 4
    return c, model


@needs_nvrtc
def test_a_bottleneck_is_one_launch_within_the_limits(monkeypatch):
    device = find_target("sm_87")
    _, model = fused_bottlenecks(device, device.compiler.features(device.adapter), 0, monkeypatch)
    cubins.check_limits(model, [cubin(program, device.info) for program in model.programs], "sm_87")


@pytest.mark.parametrize("seed", range(4))
def test_bottlenecks_are_right(seed, device, features, monkeypatch):
    if "mma" not in features:
        pytest.skip("no matrix units")
    c, model = fused_bottlenecks(device, features, seed, monkeypatch)
    c.check(model, tolerance=3e-3)


def test_a_range_of_batches_has_one_copy_of_each_weight(monkeypatch):
    """Though its bands have different kernels. With a card, each of those runs."""
    monkeypatch.setattr("gpucache.compiler.passes.bottlenecks.MIN_ELEMENTS", 0)
    batch, one = Dim("batch", 300), {"strideH": 1, "strideW": 1}
    ops = Varying({batch: (300, 1, 7, 65)})
    x = ops.op("CONV_2D", ops.input(batch, 5, 5, 8), ops.random(32, 1, 1, 8), ops.random(32), **one)
    x = ops.op("DEPTHWISE_CONV_2D", x, ops.random(1, 3, 3, 32), ops.random(32), **one)
    x = ops.op("CONV_2D", x, ops.random(24, 1, 1, 32), ops.random(24), **one)
    ops.case("FULLY_CONNECTED", x, ops.random(1000, 600), None)
    skip_unless_nvrtc_knows("sm_90")
    device = find_target("sm_90")
    model = ops.source_only(device, first, device.compiler.features(device.adapter), precision="mixed")
    assert {op.variant.split()[0] for op in model.operations()} >= {"bottleneck", "gemm_gpu", "gemm_wgmma"}
    weights = {owned.descriptor for op in model.operations() for owned in op.arguments.objects}
    assert sum(descriptor.nbytes for descriptor in weights) < 1.2 * 2 * 1000 * 600
    if "mma" in find_device().compiler.features(find_device().adapter):
        ops.check(precision="mixed")


@pytest.mark.parametrize("dtype", [np.float16, np.int8])
def test_kernels_find_each_weight_where_the_packing_put_it(dtype):
    values = Cases().random((45, 1, 1, 150), dtype)
    swizzle = Swizzle(Weights(values), np.dtype(dtype))
    n, k = np.indices((45, 150))
    places = eval(swizzle.position("n", "k"), {"n": n, "k": k, "DIV": np.floor_divide, "MOD": np.mod})
    np.testing.assert_array_equal(swizzle.packed().array().ravel()[places], values[:, 0, 0])


def test_a_photos_pixels_are_widened_for_matrix_units(monkeypatch):
    monkeypatch.setattr("gpucache.compiler.passes.few_channels.MIN_PRODUCTS", 0)
    monkeypatch.setattr("gpucache.compiler.variants.matrix_units.can_run", lambda *_: False)
    c, device = Cases(), small_gpu()
    for shape, window, size in (
        ((2, 13, 14, 3), Window((7, 7), (2, 2), before=(3, 3)), (7, 7)),
        ((1, 6, 9, 3), Window((3, 3), (1, 1), (2, 1), (2, 1)), (6, 9)),
        ((1, 8, 13, 5), Window((2, 4), (2, 4)), (4, 3)),
    ):
        (x, data), weights = c.input(shape), c.random((8, *window.size, shape[3]))
        c.expect(
            str(window), c.b.conv(x, Weights(weights), window, size), families.convolve(data, weights, window, size)
        )
    model = c.source_only(device, features=frozenset(["mma"]), precision="mixed")
    assert [operation.variant.split()[0] for operation in model.operations()] == ["pointwise", "gemm_gpu"] * 3
    c.check(model, device, tolerance=3e-3)
