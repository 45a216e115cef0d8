"""For the tests of the CUDA driver: a model that the stand-in can run, and processes in which parts are missing."""

import sys

import numpy as np
import pytest

import gpucache
from gpucache_runtime.drivers.cuda import nvrtc

COUNT = 1024
X = np.arange(COUNT, dtype=np.float32).reshape(2, -1)
UUID = "GPU-a0a0a0a0-a0a0-a0a0-a0a0-a0a0a0a0a0a0"
"""Of the stand-in's first card."""

needs_nvrtc = pytest.mark.skipif(not any(nvrtc.installed()), reason="needs the cuda extra")


def skip_unless_nvrtc_knows(architecture):
    """The cuda extra's knows all that the tests name. That of CUDA 13, which PyTorch brings, lacks the oldest."""
    if not any(int(architecture.removeprefix("sm_")) in compiler.capabilities for compiler in nvrtc.installed()):
        pytest.skip(f"needs an NVRTC for {architecture}")


def absolute(shape=X.shape):
    """y = |x|, which is also what the stand-in gives if x is not negative."""
    from gpucache.frontends.tflite.file.writer import ModelWriter  # `hits_alone` must not find the compiler imported.

    writer = ModelWriter()
    return writer.finish({"y": writer.op("ABS", [writer.input("x", shape)], shape)})


def hits_alone(source):
    hide_nvrtc()
    with gpucache.load(source, compile=False) as model:
        np.testing.assert_array_equal(model.run(X)["y"], X)
        assert model.device.driver.name == model.report.executor == "cuda"
        assert not model.report.driver_compiled
    assert not [name for name in sys.modules if name.startswith(("pyopencl", "gpucache.compiler"))]


def hands_over_pyopencl_memory():
    import pyopencl as cl
    import pyopencl.array as cl_array

    gpucache.precompile(absolute(), tune="off")
    context = cl.Context([gpucache.DeviceTensor.of(X).device.handle])
    for options in ({}, {"executor": "opencl"}, {"device": "opencl"}, {"device": cl.CommandQueue(context)}):
        with gpucache.load(absolute(), compile=False, **options) as model:
            queue, seen = model.device.queue, np.empty_like(X)
            y = cl_array.zeros(queue, X.shape, X.dtype)
            model.enqueue(cl_array.to_device(queue, X), outputs=y)
            np.testing.assert_array_equal(y.get(), X)
            own = model.enqueue(X)["y"].memory
            model.enqueue(X + 1)
            cl.enqueue_copy(queue, seen, own)
            np.testing.assert_array_equal(seen, X + 1)
            x = gpucache.DeviceTensor.of(X, device=model.device)
            model.bind(inputs={"x": x})
            cl.enqueue_copy(queue, x.memory, X + 2)
            np.testing.assert_array_equal(model.run()["y"], X + 2)
            assert model.session.executor == "cuda"


def hide_nvrtc():
    nvrtc.installed = lambda: iter(())


def hide_opencl():
    from gpucache_runtime.drivers.opencl.driver import OpenCLDriver

    OpenCLDriver.adapters = lambda _: []


def pair_with_opencl():
    """Pass the machine's OpenCL devices off as the stand-in's first card."""
    from gpucache_runtime.drivers.opencl.adapter import OpenCLAdapter

    OpenCLAdapter.uuid = UUID
