"""The same calls on LiteRT's CompiledModel and on ours give the same values, or errors of the same type."""

import dataclasses
import inspect

import ai_edge_litert.compiled_model as litert
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpucache
import gpucache.compiled_model as ours
from gpucache.frontends.tflite.file.model import Signature
from gpucache.frontends.tflite.file.writer import ModelWriter
from support.litert import Ops

KEY = "serving_default"
X = np.arange(6, dtype=np.float32) - 2


def small():
    """Its inputs are not in the order of their names, and `z` has an open axis."""
    w = ModelWriter()
    z, a = w.input("z", (2, 3), shape_signature=(-1, 3)), w.input("a", (1, 3))
    q = w.input("q", (2,), np.int8, (0.5, 1))
    return w.finish({"y": w.op("SUB", [z, a], (2, 3)), "d": w.op("DEQUANTIZE", [q], (2,), np.float32)})


class Script:
    """One library's model, with a buffer for each port."""

    def __init__(self, library, data, number=0):
        self.lib, self.m = library, library.CompiledModel.from_buffer(data)
        self.i, self.o = self.m.create_input_buffers(number), self.m.create_output_buffers(number)

    def run(self, inputs=None, outputs=None):
        """The first output, as floats."""
        outputs = outputs or self.o
        self.m.run_by_index(0, inputs or self.i, outputs)
        return outputs[0].read(np.prod(outputs[0].get_tensor_details()["shape"]), np.float32)

    def host(self, array):
        return self.lib.TensorBuffer.create_from_host_memory(array)

    def grown(self, rows):
        other = self.lib.CompiledModel.from_buffer(small())
        other.resize_input_tensor(0, [rows, 3])
        z = other.create_input_buffer_by_name(KEY, "z")
        z.write(np.arange(3 * rows, dtype=np.float32))
        return [z, *self.i[1:]], other.create_output_buffers(0)


def outcome(call, script):
    try:
        result = call(script)
    except (RuntimeError, ValueError) as error:
        assert script.lib is litert or isinstance(error, gpucache.Error)
        return RuntimeError if isinstance(error, RuntimeError) else ValueError
    return (result.dtype, result.tolist()) if isinstance(result, np.ndarray) else result


def by_name(s, inputs, outputs):
    return s.m.run_by_name(KEY, dict(zip(inputs, s.i, strict=False)), dict(zip(outputs, s.o, strict=False)))


CALLS = {
    "describing": [
        lambda s: (s.m.get_signature_list(), s.m.get_signature_by_index(0), s.m.get_num_signatures()),
        lambda s: [s.m.get_signature_index(key) for key in (KEY, "", "other")],
        lambda s: (s.m.get_input_tensor_details(KEY), s.m.get_output_tensor_details("")),
        lambda s: (s.m.get_input_buffer_requirements(2), s.m.get_output_buffer_requirements(0)),
        lambda s: [buffer.get_tensor_details() for buffer in s.i + s.o],
        lambda s: s.m.get_input_tensor_details("other"),
        lambda s: s.m.get_input_buffer_requirements(3),
        lambda s: s.m.get_output_buffer_requirements(0, 1),
        lambda s: s.m.create_input_buffers(1),
        lambda s: s.m.create_input_buffer_by_name(KEY, "y"),
        lambda s: s.m.create_output_buffer_by_name("other", "y"),
    ],
    "buffers": [
        lambda s: (s.i[0].write(X.reshape(3, 2).T), s.i[1].write(X[:3]), s.run())[-1],
        lambda s: (s.i[0].write(X[4:]), s.i[0].read(6, np.float32))[-1],
        lambda s: s.i[0].read(5, np.uint8),
        lambda s: s.i[0].read(0, "float32"),
        lambda s: s.i[0].read(7, np.float32),
        lambda s: s.i[0].read(-1, np.float32),
        lambda s: s.i[0].read(1, np.float64),
        lambda s: s.i[0].write(np.zeros(7, np.float32)),
        lambda s: s.i[0].write(np.zeros(3)),
        lambda s: s.i[0].write([1.0]),
        lambda s: s.host(X.reshape(2, 3)).get_tensor_details(),
        lambda s: s.host(X.reshape(2, 3).T),
        lambda s: (s.i[0].destroy(), s.i[0].read(1, np.float32)),
    ],
    "running": [
        lambda s: (s.i[0].write(X), s.i[1].write(X[3:]), s.i[2].write(np.int8([7, -9])), s.run())[-1],
        lambda s: s.o[1].read(2, np.float32),
        lambda s: s.run([s.o[0], *s.i[1:]], [s.i[0], s.o[1]]),
        lambda s: s.run(outputs=[s.i[0], s.o[1]]),
        lambda s: s.run(outputs=[s.host(np.ones(9, np.float32)), s.o[1]]),
        lambda s: (s.run([*s.i[:2], s.host(np.int8([3, 4]))]), s.o[1].read(2, np.float32))[-1],
        lambda s: (by_name(s, "zaq", "yd"), s.o[0].read(6, np.float32))[-1],
        lambda s: (by_name(s, "za", "yd"), s.o[1].read(2, np.float32))[-1],
        lambda s: by_name(s, "zaq", "y"),
        lambda s: s.m.run_by_name("other", {}, {}),
        lambda s: s.run(s.i[:1]),
        lambda s: s.run(s.i[::-1]),
        lambda s: s.run(outputs=s.o[:1]),
        lambda s: s.run(outputs=[s.host(np.ones(2, np.float32)), s.o[1]]),
    ],
    "resizing": [
        lambda s: s.m.resize_input_tensor(0, [4, 4]),
        lambda s: s.m.resize_input_tensor(0, [4]),
        lambda s: s.m.resize_input_tensor(1, [1, 3]),
        lambda s: s.m.resize_input_tensor(5, [1]),
        lambda s: s.m.resize_input_tensor(0, [], strict=False),
        lambda s: s.m.resize_input_tensor(0, [-4, 3], strict=False),
        lambda s: s.m.resize_input_tensor_by_name(KEY, "y", [4, 3]),
        lambda s: s.m.resize_input_tensor_by_name("other", "z", [4, 3]),
        lambda s: s.m.resize_input_tensor_by_name(KEY, "z", [4, 3]),
        lambda s: (s.m.get_input_tensor_details(KEY), s.m.get_output_tensor_details(KEY)),
        lambda s: s.m.get_output_buffer_requirements(0),
        lambda s: (s.i[1].write(X[:3]), s.run(*s.grown(5)))[-1],
        lambda s: s.m.get_output_tensor_details(KEY),
    ],
    "constructing": [
        lambda s: s.lib.CompiledModel.from_file("no such file.tflite"),
        lambda s: s.lib.CompiledModel.from_buffer(b"no model at all"),
        lambda s: s.lib.CompiledModel.from_buffer(small(), s.lib.HardwareAccelerator.NPU),
        lambda s: s.lib.CompiledModel.from_buffer(small(), s.lib.HardwareAccelerator.CPU, options=s.lib.Options()),
        lambda s: s.lib.Environment.create("here", runtime_path="there"),
        lambda s: s.lib.Environment.create(s.lib.EnvironmentOptions(), compiler_cache_dir="there"),
        lambda s: s.lib.Options(cpu_options=None).cpu_options.num_threads,
    ],
}


@pytest.mark.parametrize("kind", CALLS)
def test_a_sequence_of_calls(kind):
    theirs, mine = Script(litert, small()), Script(ours, small())
    for call in CALLS[kind]:
        assert outcome(call, mine) == outcome(call, theirs), inspect.getsource(call)


def test_it_has_litert_s_methods_and_fields():
    def parameters(function):
        return [(x.name, x.default) for x in inspect.signature(function).parameters.values() if x.name != "load"]

    for name in ("CompiledModel", "TensorBuffer"):
        theirs, mine = getattr(litert, name), getattr(ours, name)
        for method, function in inspect.getmembers(theirs, inspect.isroutine):
            assert method.startswith("_") or parameters(getattr(mine, method)) == parameters(function)
    for name in ("CpuOptions", "GpuOptions", "EnvironmentOptions"):
        assert dataclasses.asdict(getattr(ours, name)()) == dataclasses.asdict(getattr(litert, name)())
    for name in ("HardwareAccelerator", "CpuKernelMode"):
        assert getattr(ours, name).__members__ == getattr(litert, name).__members__


def test_signatures_and_their_ports_are_numbered_alike():
    w = ModelWriter()
    b, a = w.input("b", (2,)), w.input("a", (3,))
    inner = w.subgraph()
    x = inner.input("x", (4,))
    number = inner.close([inner.op("NEG", [x], (4,))])
    w.model.signatures.insert(0, Signature("second", number, {"x": x}, {"y": inner.graph.outputs[0]}))
    data = w.finish({"v": w.op("ABS", [b], (2,)), "u": w.op("ABS", [a], (3,))})
    unnamed = Ops()
    unnamed.case("ABS", unnamed.input(3))
    for file in (data, unnamed.finish()):
        mine, theirs = (library.CompiledModel.from_buffer(file) for library in (ours, litert))
        for index in range(theirs.get_num_signatures()):
            assert mine.get_signature_by_index(index) == theirs.get_signature_by_index(index)


def test_state_lasts_between_runs():
    ops = Ops()
    total = ops.op("VAR_HANDLE", dtype="RESOURCE", sharedName="total")
    setup = Ops(1, ops.w.subgraph())
    setup.op("ASSIGN_VARIABLE", setup.op("VAR_HANDLE", dtype="RESOURCE", sharedName="total"), X[:2], outputs=[])
    ops.op("CALL_ONCE", outputs=[], initSubgraphIndex=setup.w.close([]))
    before = ops.op("READ_VARIABLE", total, dtype=np.float32, shape=(2,))
    ops.op("ASSIGN_VARIABLE", total, ops.case("ADD", before, ops.input(2), shape=(2,)), outputs=[])
    mine, theirs = (Script(library, ops.finish()) for library in (ours, litert))
    for turn in range(3):
        for script in (mine, theirs):
            script.i[0].write(np.float32([0.5, turn]))
        assert_allclose(mine.run(), theirs.run(), rtol=1e-5)


def test_buffers_stay_on_the_device_from_run_to_run(monkeypatch):
    script = Script(ours, small())
    script.i[0].write(X)
    script.i[1].write(np.float32([1, 1, 1]))
    script.run()
    with monkeypatch.context() as patch:
        for method in ("upload", "download"):
            patch.setattr(gpucache.DeviceTensor, method, lambda *_: pytest.fail("it went through the host"))
        for _ in range(3):
            script.m.run_by_index(0, [script.o[0], *script.i[1:]], script.o)
    assert_array_equal(script.o[0].read(6, np.float32), X - 4)


def test_it_takes_the_options_of_load_and_litert_s_own():
    options = litert.Options(litert.HardwareAccelerator.GPU, gpu_options=litert.GpuOptions(enforce_f32=True))
    with pytest.raises(gpucache.CacheMiss):
        ours.CompiledModel.from_buffer(small(), compile=False).create_output_buffers(0)
    with ours.CompiledModel.from_buffer(small(), options=options) as model:
        assert model.is_fully_accelerated()
    assert ours.CompiledModel.from_buffer(small(), compile=False).report.hit
