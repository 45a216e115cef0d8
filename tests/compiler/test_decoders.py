"""Language models: one copy of the weights, kernels that read them as they are stored, and attention over a cache."""

from dataclasses import replace

import numpy as np
import pytest

import gpucache
from gpucache import Dim
from gpucache.build.binaries import with_binaries
from gpucache.compiler import pipeline
from gpucache_runtime import LaunchLimitError, find_device
from support.decoders import Decoder, by_hand, in_litert
from support.graphs import small_gpu
from support.litert import TOLERANCES, fault
from support.varying import Varying

DECODERS = {
    "int8": Decoder(transposed_values=False, masked=-3e38),
    "int4": Decoder(bits=4, block=32, width=192, heads=3, kv_heads=1, inner=256),
}


def families(model, key):
    (signature,) = (found for found in model.compiled.signatures if found.key == key)
    return {step.variant.split()[0] for step in signature.steps}


def converses(decoder, precision="fp32", **options):
    runs = list(decoder.conversation(3))
    with gpucache.load(decoder.file(), carry=True, precision=precision, **options) as model:
        for (key, feeds), wanted in zip(runs, by_hand(in_litert(decoder.file(dequantized=True)), runs), strict=True):
            model.session.fill_scratch(0xFF)
            got = model.signatures[key].run(feeds) | dict(model.carried)
            faults = {name: fault(got[name], x, tolerance=TOLERANCES[precision]) for name, x in wanted.items()}
            assert not any(faults.values()), (key, faults)
        return model


def weights_of(model):
    objects = (owned.descriptor for operation in model.compiled.operations() for owned in operation.arguments.objects)
    return sum(payload.size for payload in {descriptor.data for descriptor in objects})


@pytest.mark.parametrize("device", [find_device, small_gpu])
@pytest.mark.parametrize("name", DECODERS)
def test_quantized_weights_are_there_once_and_as_they_were_stored(name, device):
    decoder = DECODERS[name]
    model = converses(decoder, device=device())
    kind = "gpu" if model.device.info.limits.gpu or model.report.executor == "vulkan" else "cpu"
    assert families(model, "decode") >= {f"gemv_{kind}", f"attention_part_{kind}"}
    assert weights_of(model) <= len(decoder.file())


def test_kernels_are_written_again_for_a_driver_that_refuses_their_local_memory(monkeypatch):
    def build(model, workers, memo):
        if not refused:
            refused.append(model)
            raise LaunchLimitError("too much local memory", 128, for_local_memory=True)
        return with_binaries(model, workers, memo)

    refused = []
    monkeypatch.setattr(pipeline, "with_binaries", build)
    model = converses(replace(DECODERS["int4"], layers=1), device=small_gpu())
    before, after = (
        {op.variant for op in each.operations() if "gemm" in op.variant} for each in (*refused, model.compiled)
    )
    assert before != after


def test_on_a_gpu_a_step_has_its_norms_and_gates_inside_its_products():
    with gpucache.load(Decoder().file(), carry=True, signature="decode", device=small_gpu()) as model:
        launched = [operation.variant.split()[0] for operation in model.compiled.operations()]
    assert launched.count("gemv_gpu") == 4 * Decoder().layers + 1
    assert launched.count("reduce_rows") == 1  # For the mask.
    updates = [x for x in model.compiled.operations() if "DYNAMIC_UPDATE_SLICE" in " ".join(x.origins)]
    assert sum(ref.written for ref in updates[-1].arguments.refs) == 2  # Keys and values.


@pytest.mark.parametrize("device", [find_device, small_gpu])
def test_float_weights_are_packed_alike_for_a_prefill_and_a_step(device):
    decoder = Decoder(bits=32)
    model = converses(decoder, "mixed", device=device())
    embedding = 4 * decoder.words * decoder.width  # A lookup cannot read the packed copy.
    assert weights_of(model) <= len(decoder.file()) / 2 + embedding


@pytest.mark.parametrize("device", [find_device, small_gpu])
def test_a_range_of_rows_has_the_weights_once(device):
    rows, rng = Dim("rows", 40), np.random.default_rng(0)
    values, scales = rng.integers(-127, 128, (70, 256), np.int8), np.float32(rng.uniform(0.01, 0.02, 70))
    ops = Varying({rows: (1,)})
    ops.case("FULLY_CONNECTED", ops.input(rows, 256), ops.constant(values, (scales, 0)), None)
    with ops.load(device=device()) as model:
        for count in (40, 1, 7, 9):
            x = ops.random(count, 256)
            assert not fault(*model.run(x).values(), x @ (values * scales[:, None]).T)
        assert weights_of(model) <= values.nbytes + 2 * scales.nbytes


@pytest.mark.gpu
@pytest.mark.parametrize("tune", ["off", "quick"])
@pytest.mark.parametrize(("bits", "block"), [(8, 0), (8, 64), (4, 0), (4, 32)])
def test_a_prefill_feeds_the_matrix_units_from_the_same_weights(bits, block, tune, device, features):
    if "mma" not in features:
        pytest.skip("no matrix units")
    decoder = Decoder(width=256, inner=704, prefill=150, cache=320, bits=bits, block=block)
    model = converses(decoder, "mixed", device=device, tune=tune)
    assert families(model, "prefill_150") & {"gemm_mma", "gemm_wgmma"}
    assert weights_of(model) <= len(decoder.file())
