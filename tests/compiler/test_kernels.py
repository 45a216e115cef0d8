"""Every kernel family under every storage and precision, and the variants that the tuner may choose."""

from dataclasses import replace

import numpy as np
import pytest

from gpucache.compiler.ir.primitives import Weights
from gpucache.compiler.variants.stencil import PATCHES, Stencil
from gpucache_runtime import Device
from gpucache_runtime.device import devices_of
from gpucache_runtime.drivers.registry import drivers
from gpucache_schema import DataType, Layout, Lifetime, Storage
from gpucache_schema.tensor import Slices
from support import families
from support.graphs import Cases, opencl_device, small_gpu

STORAGES = ["auto", *(storage.name.lower() for storage in Storage)]
BUFFERS = ("auto", "buffer")
RARE = ("single_texture_2d", "texture_3d", "texture_array")
IMAGES_ON_A_CPU = {
    "image_buffer": "mixed",
    "texture_2d": "fp32",
    "single_texture_2d": "mixed",
    "texture_3d": "fp32",
    "texture_array": "mixed",
}
"""A CPU's drivers build kernels with images slowly, so there each storage gets one precision and a GPU's variants."""
LARGE = families.large_products, families.large_attention, families.odd_rows, families.decoding
TOLERANCES = {"fp32": 1e-5, "mixed": 3e-3, "fp16": 1e-2}


def skip_without(device, storage):
    if storage not in BUFFERS and not any(device.info.limits.image_2d_size):
        pytest.skip("needs images")


def cases(*builders):
    c = Cases()
    for build in builders:
        build(c)
    return c


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("storage", [pytest.param(x, marks=pytest.mark.slow) if x in RARE else x for x in STORAGES])
def test_every_family_under_every_storage_and_precision(storage, precision, device, features):
    skip_without(device, storage)
    if storage not in BUFFERS and not device.info.limits.gpu:
        if precision != IMAGES_ON_A_CPU[storage]:
            pytest.skip("needs a GPU")
        device = small_gpu(device)
    c = cases(*families.FAMILIES)
    model = c.source_only(device, features=features, storage=storage, precision=precision)
    c.check(model, device, TOLERANCES[precision])

    ports = model.signatures[0].inputs + model.signatures[0].outputs
    for index, tensor in enumerate(model.tensors):
        held = tensor.descriptor
        updated = tensor.name == "update" and held.dtype.numpy.kind == "f"
        if storage == "auto" or updated or index in {port.tensor for port in ports}:
            assert (held.layout, held.storage) == (Layout.DENSE, Storage.BUFFER)
        else:
            too_deep = storage == "single_texture_2d" and Slices.of(held.shape).channels > 4
            assert (held.layout, held.storage.name.lower()) == (Layout.PHWC4, "buffer" if too_deep else storage)
    inner = {t.descriptor.dtype for t in model.tensors if model.regions[t.region].lifetime is Lifetime.SCRATCH}
    assert (DataType.FLOAT16 in inner) == (precision != "fp32")


@pytest.mark.parametrize(("storage", "precision"), [("auto", "fp32"), ("texture_2d", "mixed")])
def test_gpu_variants_under_small_limits(storage, precision, device, features):
    skip_without(device, storage)
    c, device = cases(*families.FAMILIES), small_gpu(device)
    model = c.source_only(device, features=features, storage=storage, precision=precision)
    assert any(op.variant.startswith("gemm_gpu") for op in model.operations())
    c.check(model, device, TOLERANCES[precision])


@pytest.mark.parametrize("forced", [False, True], ids=["own", "small_gpu"])
@pytest.mark.parametrize(("seed", "precision"), [(0, "fp32"), pytest.param(1, "mixed", marks=pytest.mark.slow)])
def test_any_variant_is_right(seed, precision, forced, device, features):
    c, device, rng = cases(*LARGE), small_gpu(device) if forced else device, np.random.default_rng(seed)
    model = c.source_only(device, lambda options: options[rng.integers(len(options))], features, precision=precision)
    c.check(model, device, TOLERANCES[precision])


@pytest.mark.slow
def test_cpu_variants_with_images():
    if opencl_device().info.limits.gpu:
        pytest.skip("needs a CPU")
    c = cases(*families.FAMILIES)
    c.check(c.source_only(storage="texture_2d", precision="mixed"), tolerance=TOLERANCES["mixed"])


@pytest.mark.slow
@pytest.mark.parametrize(("vector_width", "cores"), [(4, 1), (16, 48)])
def test_cpu_variants_for_other_processors(vector_width, cores):
    """On a real CPU: a GPU would reserve these kernels' large private arrays for each thread that it can hold."""
    real = next((device for device in devices_of(drivers()["opencl"]) if not device.info.limits.gpu), None)
    if not real:
        pytest.skip("needs a CPU")
    c = cases(*LARGE)
    limits = replace(real.info.limits, vector_width=vector_width, compute_units=cores, local_memory=32 << 10)
    device = Device(real.handle, replace(real.info, limits=limits))
    c.check(c.source_only(device), device)


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["mixed", "fp16"])
@pytest.mark.parametrize("seed", range(3))
def test_matrix_units_are_used_and_right(seed, precision, device, features):
    if "mma" not in features:
        pytest.skip("no matrix units")
    c, rng = cases(families.large_products), np.random.default_rng(seed)
    model = c.source_only(device, lambda options: options[rng.integers(len(options))], features, precision=precision)
    assert sum(op.variant.startswith(("gemm_mma", "gemm_wgmma")) for op in model.operations()) >= 7
    c.check(model, tolerance=TOLERANCES[precision])


@pytest.mark.parametrize("patch", PATCHES)
def test_a_stencil_computes_patches_of_pixels(patch, device):
    c, device = cases(families.stencils), small_gpu(device)
    model = c.source_only(device, lambda options: Stencil(*patch) if Stencil(*patch) in options else options[0])
    assert [operation.variant.split()[0] for operation in model.operations()] == ["stencil"] * 3
    c.check(model, device)


def test_a_row_too_long_for_local_memory():
    c = Cases()
    x, data = c.input((2, 70_001))
    weights = c.random((3, 1, 1, 70_001))
    c.expect("long", c.b.dense(x, Weights(weights)), data.astype(np.float64) @ weights[:, 0, 0].T)
    c.check(c.source_only(), tolerance=1e-4)


def test_a_tensor_past_the_image_limits_takes_a_buffer():
    c = Cases()
    x, data = c.input((1, 1, opencl_device().info.limits.image_2d_size[0] + 1, 2))
    c.expect("wide", c.map(lambda a: a + a, x), data + data)
    model = c.source_only(storage="texture_2d")
    assert {tensor.descriptor.storage for tensor in model.tensors} == {Storage.BUFFER}
    c.check(model)
