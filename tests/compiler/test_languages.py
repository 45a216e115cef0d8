"""The portable kernels in the languages other than OpenCL C, which their compilers must accept."""

import numpy as np
import pytest

from gpucache import UnsupportedError
from gpucache.compiler.ir.tracing import verbatim
from gpucache_runtime.drivers.cuda.compiler import cubin
from gpucache_runtime.drivers.vulkan import slang
from gpucache_runtime.targets import find_target
from gpucache_schema import Language
from support import cubins, families, formulas
from support.graphs import Cases, first, small_gpu
from support.nvidia import needs_nvrtc, skip_unless_nvrtc_knows
from support.varying import attention, every_family
from support.vulkan import needs_slang

PORTABLE = {"pointwise", "reduce_rows", "reduce_columns", "gemm_gpu", "attention_gpu", "stencil"}
PORTABLE |= {"gemv_gpu", "attention_part_gpu"}
SETTINGS = pytest.mark.parametrize(("storage", "precision"), [("auto", "fp32"), ("auto", "mixed"), ("buffer", "fp32")])


def everything(language, storage, precision, device):
    c, rng = Cases(), np.random.default_rng(0)
    for family in (
        *families.FAMILIES,
        families.large_products,
        families.stencils,
        families.odd_rows,
        families.decoding,
    ):
        family(c)
    if (storage, precision) == ("auto", "fp32"):
        formulas.add_all(c)
    model = c.source_only(
        device,
        lambda options: options[rng.integers(len(options))],
        language=language,
        storage=storage,
        precision=precision,
    )
    if storage == "auto":
        assert {operation.variant.split()[0] for operation in model.operations()} == PORTABLE
    return c, model


def lacking(model, binary):
    return {operation.kernel for operation in model.operations() if operation.kernel.encode() not in binary}


@pytest.mark.slow
@needs_nvrtc
@SETTINGS
def test_nvrtc_compiles_every_portable_family(storage, precision):
    _, model = everything(Language.CUDA_C, storage, precision, small_gpu())
    binary = cubin(model.programs[0], find_target("sm_75").info)
    assert binary.startswith(b"\x7fELF")
    assert not lacking(model, binary)


@pytest.mark.parametrize("architecture", cubins.REGISTERS_OF_A_BLOCK)
def test_any_variant_in_half_precision_keeps_to_the_limits_of_its_architecture(architecture):
    skip_unless_nvrtc_knows(architecture)
    c, rng, device = Cases(), np.random.default_rng(0), find_target(architecture)
    for family in (families.large_products, families.large_attention, families.reductions, families.decoding):
        family(c)
    features = device.compiler.features(device.adapter)
    model = c.source_only(device, lambda options: options[rng.integers(len(options))], features, precision="fp16")
    assert any(operation.variant.startswith("gemm_mma") for operation in model.operations()) == ("mma" in features)
    cubins.check_limits(model, [cubin(program, device.info) for program in model.programs], architecture)


def check_shaders(model):
    shaders = slang.shaders_of(model.programs[0], model.device.limits).shaders
    assert {shader.kernel for shader in shaders} == {operation.kernel for operation in model.operations()}
    assert all(shader.code.startswith((0x07230203).to_bytes(4, "little")) for shader in shaders)


@pytest.mark.slow
@needs_slang
@SETTINGS
def test_slang_compiles_every_portable_family(storage, precision):
    check_shaders(everything(Language.SLANG, storage, precision, small_gpu())[1])


@pytest.mark.slow
@needs_nvrtc
@needs_slang
def test_kernels_for_ranges_compile_in_both_languages():
    device, ops = find_target("sm_90"), every_family()
    model = ops.source_only(device, first, device.compiler.features(device.adapter), precision="fp16")
    assert any(operation.variant.startswith("gemm_mma") for operation in model.operations())
    cubins.check_limits(model, [cubin(program, device.info) for program in model.programs], "sm_90")
    check_shaders(attention().source_only(small_gpu(), language=Language.SLANG))


def test_a_users_opencl_is_refused_in_another_language():
    c = Cases()
    x, data = c.input((4,))
    c.expect("y", c.b.elementwise(verbatim("2 * x", "", x.dtype), x.dtype, {"x": x}), 2 * data)
    with pytest.raises(UnsupportedError, match="OpenCL C"):
        c.source_only(small_gpu(), language=Language.SLANG)
