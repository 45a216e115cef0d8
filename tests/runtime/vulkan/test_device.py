"""What is particular to Vulkan, on the best device that it has. The ops' tests run there with GPUCACHE_DEVICE."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpucache
from gpucache_runtime import DeviceError, find_device
from gpucache_runtime.drivers.registry import drivers
from gpucache_runtime.drivers.vulkan.card import card_of
from gpucache_schema import push_constants
from gpucache_schema.payload import CHUNK_SIZE
from support.caching import factor, scaling
from support.litert import Ops
from support.nvidia import X, absolute
from support.vulkan import needs_slang

pytestmark = needs_slang


@pytest.fixture(autouse=True)
def device(monkeypatch):
    monkeypatch.setenv("GPUCACHE_DEVICE", "vulkan")
    try:
        return find_device()
    except DeviceError:
        pytest.skip("needs a Vulkan device")


def calls(monkeypatch, device, name):
    """The list that gets the arguments of each further call of a Vulkan function."""
    api, seen = card_of(device.adapter.handle).device.api, []
    function = getattr(api, name)
    monkeypatch.setattr(api, name, lambda *arguments: (seen.append(arguments), function(*arguments))[1])
    return seen


def branches():
    """Two products of one input, and the softmax of a third of theirs."""
    ops = Ops()
    x = ops.input(8, 32)
    left, right = (ops.op("FULLY_CONNECTED", x, ops.random(width, 32), None) for width in (16, 24))
    ops.case("SOFTMAX", ops.op("BATCH_MATMUL", left, right, adjX=True), beta=0.01)
    return ops


def test_a_run_submits_one_command_buffer_that_was_recorded_before(device, monkeypatch):
    ops = branches()
    with gpucache.load(ops.finish(), tune="off") as model:
        first = model.run(**ops.feeds)
        recorded, submitted = (
            calls(monkeypatch, device, f"vk{name}") for name in ("BeginCommandBuffer", "QueueSubmit")
        )
        for run in range(1, 4):
            assert_array_equal(*model.run(**ops.feeds).values(), *first.values())
            assert (len(recorded), len(submitted), submitted[-1][2].commandBufferCount) == (0, run, 1)


def test_independent_kernels_have_no_barrier_between_them(device, monkeypatch):
    ops = branches()
    with gpucache.load(ops.finish(), tune="off") as model:
        barriers, kernels = (calls(monkeypatch, device, f"vkCmd{name}") for name in ("PipelineBarrier", "Dispatch"))
        model.session.replay(model.signature)
        # One before the two products, one before each further kernel, and one for the host.
        assert len(barriers) == 1 + (len(kernels) - 2) + 1


def test_a_grid_beyond_the_limit_takes_several_dispatches(device, monkeypatch):
    monkeypatch.setattr(card_of(device.adapter.handle), "max_groups", 3)
    dispatches, ops = calls(monkeypatch, device, "vkCmdDispatch"), Ops()
    ops.case("NEG", ops.input(20_001))
    ops.check(tune="off")
    assert len(dispatches) > 1
    assert max(groups for _, groups, *_ in dispatches) == 3


def test_a_kernel_takes_more_tensors_than_push_constants_hold():
    ops = Ops()
    ops.case("ADD_N", *(ops.input(3, 8) for _ in range(20)))
    ops.check(runs=2, tune="off")
    with gpucache.load(ops.finish(), tune="off") as model:
        assert not all(push_constants.hold(operation.arguments) for operation in model.compiled.operations())


@pytest.mark.parametrize("count", [1, 7, 10 * CHUNK_SIZE + 3])
def test_a_tensor_of_any_size_comes_back(count):
    x = np.random.default_rng(0).integers(0, 256, count, np.uint8)
    assert_array_equal(gpucache.DeviceTensor.of(x).download(), x)


def test_device_tensors_pass_from_model_to_model():
    with gpucache.load(scaling(2, 512), shapes=X.shape) as first, gpucache.load(absolute()) as second:
        want, y = np.abs(first.run(-X)["y"]), gpucache.DeviceTensor.of(np.zeros_like(X))
        second.enqueue(first.enqueue(gpucache.DeviceTensor.of(-X))["y"], outputs=y)
        assert_array_equal(y.download(), want)
        second.bind(inputs={"x": y})
        y.upload(-X)
        assert_array_equal(second.run()["y"], X)
    assert_array_equal(y.download(), -X)
    assert_array_equal(np.from_dlpack(y, device="cpu"), -X)
    with pytest.raises(BufferError, match="cannot be lent; take a copy"):
        y.__dlpack__()


def test_threads_share_the_one_queue():
    models, found = [gpucache.load(scaling(n)) for n in range(4)], set()
    threads = [threading.Thread(target=lambda m=m: found.add(frozenset(factor(m) for _ in range(50)))) for m in models]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert found == {frozenset([n]) for n in range(4)}


def test_kernels_are_tuned_and_profiled():
    ops, steps = branches(), []
    assert ops.check(tune="quick", progress=lambda what, *_: steps.append(what)).tune == "quick"
    assert "tuning" in steps
    with gpucache.load(ops.finish(), compile=False) as model:
        timed = model.session.profile(model.signature, list(ops.feeds.values()))
        assert [operation for operation, _ in timed] == list(model.compiled.operations())
        assert all(seconds > 0 for _, seconds in timed)


def test_what_only_opencl_has_is_a_clear_error(device):
    with pytest.raises(gpucache.UnsupportedError, match="cannot have image storages; use an OpenCL device"):
        gpucache.load(absolute(), storage="texture_2d")
    with pytest.raises(gpucache.UnsupportedError, match="cannot have a CustomOp, whose code is OpenCL C"):
        gpucache.CustomOp(elementwise="2 * src").run(X)
    if twin := device.through(drivers()["opencl"]):
        assert gpucache.DeviceTensor.of(X, storage="texture_2d").device is twin
    else:
        with pytest.raises(DeviceError, match="images need an OpenCL driver"):
            gpucache.DeviceTensor.of(X, storage="texture_2d")
