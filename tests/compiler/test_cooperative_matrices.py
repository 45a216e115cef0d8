"""Products on Vulkan's cooperative matrices, which a recent lavapipe has too."""

import numpy as np
import pytest

from gpucache import Dim
from gpucache.compiler.ir.primitives import Window
from gpucache_runtime import find_device
from gpucache_runtime.drivers.registry import drivers
from support import families
from support.graphs import Cases
from support.varying import Varying


@pytest.fixture
def vulkan():
    device = find_device().through(drivers()["vulkan"])
    if not (device and device.info.limits.matrix_shape) or device.compiler.obstacle(device.adapter):
        pytest.skip("needs a default device with cooperative matrices, and Slang")
    return device


def cooperative(model):
    return sum(operation.variant.startswith("gemm_cooperative") for operation in model.operations())


@pytest.mark.parametrize("seed", range(2))
def test_any_variant_is_right(vulkan, seed):
    c, rng = Cases(), np.random.default_rng(seed)
    families.conv_case(c, "3x3", (2, 9, 11, 24), 40, Window((3, 3), before=(1, 1)), (9, 11))
    families.conv_case(c, "ragged", (1, 7, 19, 268), 131, Window(), (7, 19))
    families.matmul_case(c, "batches", (3,), 40, 36, 44)
    families.matmul_case(c, "scores", (2,), 70, 64, 33, transposed=True)
    families.stored_case(c, "bytes as stored", 45, 70, 160, 8)
    families.stored_case(c, "nibbles as stored", 33, 41, 192, 4, 64)

    def pick(options):
        suited = [variant for variant in options if variant.file == "gemm_cooperative.slang"] or options[:1]
        return suited[rng.integers(len(suited))]

    model = c.source_only(vulkan, pick, precision="mixed")
    assert cooperative(model) == 6
    c.check(model, vulkan, tolerance=3e-3)


def test_they_serve_a_range_of_rows_but_never_fp32(vulkan):
    rows = Dim("rows", 150)
    ops = Varying({rows: (150, 1, 37)})
    ops.case("FULLY_CONNECTED", ops.input(rows, 72), ops.random(50, 72), ops.random(50))
    ops.check(device=vulkan, precision="mixed")
    assert cooperative(ops.source_only(vulkan, precision="mixed"))
    assert not cooperative(ops.source_only(vulkan))
