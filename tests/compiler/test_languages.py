"""The portable kernels in the languages other than OpenCL C, which their compilers must accept."""

from dataclasses import replace

import numpy as np
import pytest

from gpucache import UnsupportedError
from gpucache.compiler.ir.tracing import verbatim
from gpucache_schema import BinaryFormat, Language, Payload
from support import compilers, families, formulas
from support.graphs import Cases, small_gpu

PORTABLE = {"pointwise", "reduce_rows", "reduce_columns", "gemm_gpu"}
SETTINGS = pytest.mark.parametrize(("storage", "precision"), [("auto", "fp32"), ("auto", "mixed"), ("buffer", "fp32")])


def everything(language, storage, precision, device):
    c, rng = Cases(), np.random.default_rng(0)
    for family in (*families.FAMILIES, families.large_products, families.odd_rows):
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


@SETTINGS
def test_nvrtc_compiles_every_portable_family(storage, precision):
    _, model = everything(Language.CUDA_C, storage, precision, small_gpu())
    cubin = compilers.cubin(model.programs[0], "sm_75")
    assert cubin.startswith(b"\x7fELF")
    assert not lacking(model, cubin)


@SETTINGS
def test_slang_compiles_every_portable_family(storage, precision):
    _, model = everything(Language.SLANG, storage, precision, small_gpu())
    module = compilers.spirv(model.programs[0])
    assert module.startswith((0x07230203).to_bytes(4, "little"))
    assert not lacking(model, module)


@pytest.mark.gpu
@SETTINGS
def test_the_kernels_in_cuda_c_compute_the_same(storage, precision, gpu):
    architecture = compilers.architecture(gpu)
    c, model = everything(Language.CUDA_C, storage, precision, gpu)
    binary = Payload.of(compilers.cubin(model.programs[0], architecture))
    program = replace(model.programs[0], format=BinaryFormat.CUDA_CUBIN, binary=binary)
    c.check(replace(model, programs=(program,)), gpu, 1e-5 if precision == "fp32" else 3e-3)


def test_a_users_opencl_is_refused_in_another_language():
    c = Cases()
    x, data = c.input((4,))
    c.expect("y", c.b.elementwise(verbatim("2 * x", "", x.dtype), x.dtype, {"x": x}), 2 * data)
    with pytest.raises(UnsupportedError, match="OpenCL C"):
        c.source_only(small_gpu(), language=Language.SLANG)
