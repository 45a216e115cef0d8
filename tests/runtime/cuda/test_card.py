"""The CUDA driver on a real card, with PyTorch, CuPy and pyopencl beside it."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpucache
from gpucache import DeviceTensor, InputError
from gpucache_runtime import find_device
from gpucache_runtime.targets import export_target
from support.caching import scaling, weights
from support.nvidia import X, absolute, hands_over_pyopencl_memory, hide_nvrtc, hits_alone, needs_nvrtc
from support.processes import in_new_process

pytestmark = needs_nvrtc
SLOW = 200_000_000
"""Clock cycles for which a stream is kept busy, so that work which does not wait for it gives a wrong result."""


@pytest.fixture
def model(cuda):
    with gpucache.load(absolute(), device=cuda) as loaded:
        yield loaded


@pytest.fixture
def torch(cuda):
    return pytest.importorskip("torch")


def test_what_a_target_made_hits_with_neither_opencl_nor_a_compiler(cuda, net, tmp_path):
    (exported := tmp_path / "card.json").write_text(export_target(cuda))
    gpucache.precompile(absolute(), target=exported)
    in_new_process(hits_alone, net)
    gpucache.precompile(absolute(), target=cuda.info.identity.device_version, output=tmp_path / "a.gpum", cache=False)
    in_new_process(hits_alone, str(tmp_path / "a.gpum"))


def sees(uuids):
    assert [device.adapter.uuid for device in gpucache.devices() if device.driver.name == "cuda"] == uuids


def test_cuda_visible_devices_is_honoured(cuda):
    in_new_process(sees, [cuda.adapter.uuid], CUDA_VISIBLE_DEVICES=cuda.adapter.uuid)
    in_new_process(sees, [], CUDA_VISIBLE_DEVICES="")


def compiles_through_opencl():
    import torch

    hide_nvrtc()
    with gpucache.load(absolute()) as model:
        assert (model.device.driver.name, model.report.executor) == ("opencl", "cuda")
        assert_array_equal(torch.from_dlpack(model.enqueue(torch.tensor(-X).cuda())["y"]).cpu(), X)


def test_without_nvrtc_a_miss_goes_by_way_of_opencl(torch):
    in_new_process(compiles_through_opencl)
    with gpucache.load(absolute(), device="cuda", compile=False) as model:
        assert_array_equal(model.run(-X)["y"], X)


def test_both_drivers_describe_a_card_alike(cuda):
    other = next(cuda.fallbacks())
    assert other.through(cuda.driver) is cuda is find_device(cuda.adapter.uuid)
    assert other.index < cuda.index
    assert (cuda.handle, cuda.context) == (other.handle, other.context)
    assert cuda.info.identity.device_name == other.info.identity.device_name
    for limit in ("compute_units", "work_group_size", "local_memory", "global_memory"):
        assert getattr(cuda.info.limits, limit) == getattr(other.info.limits, limit)


def test_pytorch_on_a_side_stream(model, torch):
    source, stream = torch.tensor(-X).cuda(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for turn in range(3):
            x = torch.zeros_like(source)
            torch.cuda._sleep(SLOW)
            x += source - turn
            result = model.enqueue(x)["y"]
            assert not (turn and stream.query())  # The first turn loads kernels, which waits.
            del x
            with torch.cuda.stream(torch.cuda.Stream()):
                y = torch.from_dlpack(result)
                assert y.data_ptr() == result.__cuda_array_interface__["data"][0]
                assert_array_equal(y.cpu(), X + turn)


def test_a_tensor_that_was_dropped_is_not_reused_before_it_is_read(model, torch):
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(SLOW)
        model.enqueue(torch.zeros(X.shape, device="cuda"))  # The device's queue now lags behind.
    with torch.cuda.stream(torch.cuda.Stream()):
        result = model.enqueue(torch.full(X.shape, -2.0, device="cuda"))["y"]
        model.bind(inputs={"x": None})
        torch.full(X.shape, 7.0, device="cuda")
    assert_array_equal(result.download(), np.full(X.shape, 2))


def test_runs_in_flight_keep_their_own_tensors(model, torch):
    xs = [torch.tensor(-X - n).cuda() for n in range(8)]
    ys = torch.zeros(8 * X.size + 1, device="cuda")[1:].view(8, *X.shape)  # Too poorly aligned to be used in place.
    aligned = torch.zeros_like(ys)
    torch.cuda._sleep(SLOW)
    for outputs in (ys, aligned):
        for x, y in zip(xs, outputs, strict=True):
            model.enqueue(x, outputs=y)
        assert_array_equal(outputs.cpu(), [X + n for n in range(8)])


def test_wrong_tensors_are_input_errors(model, torch):
    x = torch.tensor(X).cuda()
    for wrong, message in [
        (x.half(), "float16"),
        (x.bfloat16(), "bfloat16"),
        (x[:1], r"\[1, 512\]"),
        (x.T.contiguous().T, "row-major"),
        (x.clone().requires_grad_(), "does not lend"),
    ]:
        with pytest.raises(InputError, match=message):
            model.enqueue(wrong)
    assert_array_equal(model.enqueue(-x.cpu())["y"].download(), X)


@pytest.mark.parametrize("dtype", [np.float16, np.int8, np.int64, np.bool_])
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_a_lent_tensor_outlives_its_lender(torch, cuda, dtype, shape):
    array = np.ones(shape, dtype)
    lent = torch.from_dlpack(DeviceTensor.of(array, device=cuda))
    gc.collect()
    DeviceTensor.of(np.zeros(shape, dtype), device=cuda)
    assert_array_equal(lent.cpu().numpy(), array, strict=True)


class Interface:
    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


def test_the_cuda_array_interface_orders_streams_both_ways(model, torch):
    cupy = pytest.importorskip("cupy")
    stream = cupy.cuda.Stream(non_blocking=True)
    with stream:
        x, source = cupy.zeros(X.shape, X.dtype), cupy.asarray(-X)
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            torch.cuda._sleep(SLOW)
        x[...] = source
        result = model.enqueue(Interface(x))["y"]
        x.fill(0)
        assert_array_equal(cupy.asarray(Interface(result)).get(), X)


def test_an_entry_for_cuda_serves_those_who_use_pyopencl(cuda):
    in_new_process(hands_over_pyopencl_memory)


def test_an_arena_serves_models_of_both_drivers(cuda):
    arena, ones = gpucache.Arena(), np.ones((1, 1024), np.float32)
    for storage in ("auto", "texture_2d"):
        with gpucache.load(scaling(2), device=cuda, storage=storage, arena=arena) as model:
            assert_array_equal(model.run(ones)["y"][0], weights(2))


def test_large_inputs_from_several_threads_and_in_flight(cuda):
    x = -np.arange(9_000_001, dtype=np.float32)

    def work(n):
        with gpucache.load(absolute(x.shape), device=cuda) as model:
            assert_array_equal(model.run(x - n)["y"], n - x)
            outputs, reused = [DeviceTensor.of(x, device=cuda) for _ in range(3)], x.copy()
            for output in outputs:
                reused -= 1
                model.enqueue(reused, outputs=output)
            for turn, output in enumerate(outputs, 1):
                assert_array_equal(output.download(), turn - x)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
