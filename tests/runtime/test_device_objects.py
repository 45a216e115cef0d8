import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpucache.api.model import Model
from gpucache_runtime import Arena, DeviceError, DeviceTensor, InputError, Session
from gpucache_runtime.drivers.opencl import backend, launches, transfers
from gpucache_schema import DataType, Layout, Storage, TensorDescriptor, decode, encode
from support.handmade import DENSE, HOST, SHAPE, TEXTURE, WEIGHTS

import pyopencl as cl  # isort: skip
import pyopencl.array as cl_array  # isort: skip

X = np.arange(1, 257, dtype=np.float32).reshape(SHAPE)
AFFINE = 3 * (2 * X + WEIGHTS) + 1


def model(compiled, key=None, device=None, **options):
    return Model(Session(compiled, device, host=HOST, **options), None, key)


@pytest.fixture(scope="module")
def queue(card):
    """The caller's own."""
    context = cl.Context([card.handle])
    yield cl.CommandQueue(context)


@pytest.mark.parametrize("storage", Storage)
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8, np.uint16, np.int32, np.bool_])
def test_a_tensor_keeps_its_data_in_every_storage(storage, dtype):
    shape = (2, 3, 2, 5, 3 if storage is Storage.SINGLE_TEXTURE_2D else 6)
    first, second = np.random.default_rng(0).integers(0, 2 if dtype is np.bool_ else 100, (2, *shape)).astype(dtype)
    descriptor = TensorDescriptor(DataType.of(dtype), shape, Layout.PHWC4, storage)
    assert not DeviceTensor(descriptor).download().any()
    tensor = DeviceTensor(decode(encode(descriptor.with_array(first))))
    assert isinstance(tensor.memory, cl.Image) == (storage is not Storage.BUFFER)
    assert_array_equal(tensor.download(), first, strict=True)
    tensor.upload(second)
    assert tensor.to_descriptor() == descriptor.with_array(second)


def test_an_empty_tensor_works():
    assert DeviceTensor(TensorDescriptor(DataType.INT8, (0, 3))).download().shape == (0, 3)


@pytest.mark.parametrize(
    ("descriptor", "message"),
    [
        (TensorDescriptor(DataType.FLOAT32, (4,), Layout.DENSE, Storage.TEXTURE_2D), "PHWC4"),
        (TensorDescriptor(DataType.INT64, (4,), Layout.PHWC4, Storage.TEXTURE_2D), "cannot hold int64"),
        (TensorDescriptor(DataType.INT8, (1, 1 << 20, 4), Layout.PHWC4, Storage.TEXTURE_2D), "has no texture_2d"),
    ],
)
def test_an_impossible_tensor_is_refused(descriptor, message):
    with pytest.raises((InputError, DeviceError), match=message):
        DeviceTensor(descriptor)


def test_the_callers_buffers_and_arrays_are_used_in_place(buffers, queue):
    both = cl_array.to_device(queue, np.stack([X * 0, X]))
    raw = cl.Buffer(queue.context, cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR, hostbuf=X)
    with model(buffers, "affine", queue) as net:
        assert net.session.executor == "opencl"
        for x in (raw, both[1], X):
            y = cl_array.zeros(queue, SHAPE, np.float32)
            net.enqueue(x, outputs=y)
            assert_array_equal(y.get(), AFFINE)


def test_bound_memory_serves_every_run_until_it_is_unbound(buffers):
    x, y = DeviceTensor(DENSE.with_array(X)), DeviceTensor(DENSE)
    with model(buffers, "branch") as net:
        before = net.session.nbytes
        net.bind(inputs={"x": x}, outputs={"y": y})
        assert net.session.nbytes == before - 2 * X.nbytes
        assert net.enqueue()["y"] is y
        assert_array_equal(y.download(), 2 * X)
        assert_array_equal(net.run(X + 20)["y"], -X - 20)
        assert_array_equal(x.download(), X)
        x.upload(X + 1)
        assert_array_equal(net.run()["y"], 2 * X + 2)
        net.bind(inputs={"x": None}, outputs={"y": None})
        net.run(x=X)
        assert_array_equal(y.download(), 2 * X + 2)


def test_an_image_in_the_models_storage_skips_the_converter(textures):
    x, y = DeviceTensor(TEXTURE.with_array(X)), DeviceTensor(TEXTURE)
    with model(textures) as net:
        assert [op.kernel for op, _ in net.session.profile("twice", [X], 1)] == ["pack", "twice", "unpack"]
        net.bind(outputs={"y": y.memory})
        assert [op.kernel for op, _ in net.session.profile("twice", [x], 1)] == ["twice"]
        assert_array_equal(y.download(), 2 * X)
        assert_array_equal(net.run(X + 1)["y"], 2 * X + 2)


def test_chained_models_send_nothing_through_the_host(buffers, textures, card, monkeypatch):
    x = DeviceTensor(DENSE.with_array(X), device=card)
    with model(buffers, "affine", executor="opencl") as first, model(textures) as second:
        with monkeypatch.context() as patch:
            for module in (backend, transfers):
                for name in ("to_host", "to_device"):
                    patch.setattr(module, name, lambda *args, **kwargs: pytest.fail("data crossed to the host"))
            y = second.enqueue(first.enqueue(x)["y"])["y"]
            second.wait()
        assert_array_equal(y.download(), 2 * AFFINE)


def test_enqueue_does_not_wait(buffers, queue):
    gate = cl.UserEvent(queue.context)
    with model(buffers, "affine", queue) as net:
        cl.enqueue_barrier(queue, wait_for=[gate])
        x = X.copy()
        try:
            y = net.enqueue(x)["y"]
            x[...] = 0
        finally:
            gate.set_status(cl.command_execution_status.COMPLETE)
    assert_array_equal(y.download(), AFFINE)


def test_a_launch_whose_event_failed_is_an_error_and_not_a_stale_result(buffers, queue, monkeypatch):
    failed = cl.UserEvent(queue.context)
    failed.set_status(cl.status_code.OUT_OF_RESOURCES)
    with model(buffers, "affine", queue) as net:
        monkeypatch.setattr(launches, "enqueue_with_event", lambda call: failed)
        with pytest.raises(DeviceError, match=r"a kernel failed on the device \(OUT_OF_RESOURCES\)"):
            net.run(X)


def test_state_survives_the_first_opencl_object(buffers):
    """On NVIDIA the session moves from CUDA to OpenCL here."""
    with model(buffers, "sum") as net:
        net.run(X)
        assert_array_equal(net.run(DeviceTensor(DENSE.with_array(X)).memory)["y"], WEIGHTS + 2 * X + 5)
        assert net.session.executor == "opencl"
        assert_array_equal(net.session.run("affine", [X])[0], AFFINE)


def test_memory_that_does_not_fit_is_refused(buffers, textures, queue, card):
    def buffer(size, flags=cl.mem_flags.READ_WRITE, context=queue.context):
        return cl.Buffer(context, flags, size)

    good, small = buffer(X.nbytes), TensorDescriptor(DataType.FLOAT32, (1, 4, 8, 4), Layout.PHWC4, Storage.TEXTURE_2D)
    cases = [
        (buffer(100), None, "the input 'x' takes a buffer of 1024 bytes .* one of 100"),
        (buffer(X.nbytes, context=card.context), None, "another OpenCL context"),
        (DeviceTensor(DENSE, device=card), None, "another OpenCL context"),
        (cl_array.empty(queue, SHAPE, np.int32), None, "given a dense int32"),
        (cl_array.empty(queue, SHAPE, np.float32, order="F"), None, "row-major"),
        (DeviceTensor(TEXTURE, device=queue), None, "gpucache.convert"),
        (DeviceTensor(TEXTURE, device=queue).memory, None, "is a buffer, but was given an image"),
        (good, buffer(X.nbytes, cl.mem_flags.READ_ONLY), "may not write"),
        (good, good, "would overwrite the input"),
        (good, X, "takes a device tensor"),
    ]
    with model(buffers, "affine", queue) as net, model(textures, None, queue) as textured:
        for x, y, message in cases:
            with pytest.raises(InputError, match=message):
                net.enqueue(x, outputs=y)
        with pytest.raises(InputError, match="would overwrite the input"):
            net.enqueue(net.enqueue(X)["y"])
        with pytest.raises(InputError, match=r"with \[8, 8\] texels"):
            textured.run(DeviceTensor(small, device=queue).memory)
        assert_array_equal(net.run(X)["y"], AFFINE)


def test_models_share_an_arena_that_grows(buffers, queue):
    arena, larger = Arena(), replace(buffers, arenas=(1 << 16,))
    with model(buffers, "affine", arena=arena) as one, model(larger, "host", arena=arena) as two, model(larger) as own:
        assert own.session.nbytes - two.session.nbytes == arena.nbytes == 1 << 16
        assert_array_equal(two.run(X)["y"], 1 - 6 * X)
        assert_array_equal(one.run(X)["y"], AFFINE)
        assert one.device.backend().read(arena.blocks[0], X.nbytes) == (2 * X + WEIGHTS).tobytes()
    with pytest.raises(InputError, match="another device or queue"):
        model(buffers, None, queue, arena=arena)


def test_inputs_are_taken_in_order_by_name_or_as_a_dict(buffers):
    with model(buffers) as net:
        for outputs in (net.run(X), net.run(x=X), net.run({"x": X})):
            assert_array_equal(outputs["y"], AFFINE)
        for call, message in [(lambda: net.run(z=X), "no input 'z'"), (lambda: net.run(X, x=X), "twice")]:
            with pytest.raises(InputError, match=message):
                call()


def test_numpy_sees_a_device_tensor_as_its_contents():
    array = np.float32([[1, 9, 3], [4, 5, 6]])
    tensor = DeviceTensor.of(array)
    assert (np.argmax(tensor), tensor.shape, tensor.dtype) == (1, (2, 3), np.float32)
    assert_array_equal(np.asarray(tensor, np.float64), array.astype(np.float64), strict=True)
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(tensor, copy=False)


@pytest.mark.parametrize("compiled", ["buffers", "textures"])
def test_a_thread_keeps_its_result_while_others_run(compiled, request):
    threads = 4
    all_enqueued = threading.Barrier(threads, timeout=60)

    def work(n):
        results = []
        for turn in range(5):
            [result] = shared.enqueue(X + n + turn).values()
            all_enqueued.wait()
            results.append(result.download())
            shared.run(-X)
        return results

    with model(request.getfixturevalue(compiled)) as shared, ThreadPoolExecutor(threads) as pool:
        wanted = [next(iter(shared.run(X + n).values())) for n in range(threads + 5)]
        assert_array_equal(list(pool.map(work, range(threads))), [wanted[n : n + 5] for n in range(threads)])
