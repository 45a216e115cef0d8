import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpucache
from gpucache import CustomOp, DeviceTensor
from gpucache.frontends.tflite.file.writer import ModelWriter
from gpucache_schema import Storage

X = np.random.default_rng(0).normal(size=(2, 3, 5, 6)).astype(np.float32)
TABLE = np.arange(6, dtype=np.float32)
MIRROR = "args.dst.Write(args.gain * args.x.Read(i0, i1, args.x.Dim(2) - 1 - i2, i3) + args.table.At(i3));"


def mirror(gain=2.0, body=MIRROR):
    return CustomOp(body=body, inputs=["x"], arguments={"gain": gain, "table": TABLE})


def leaky():
    return CustomOp(elementwise="src > 0 ? src : args.slope * src  // leaky", arguments={"slope": 0.5})


@pytest.mark.parametrize(
    ("storage", "precision"), [("auto", "fp32"), ("texture_2d", "mixed"), ("texture_array", "fp16")]
)
def test_a_body_runs_alone_in_the_storage_asked_for(storage, precision):
    with mirror().load(X, storage=storage, precision=precision) as model:
        assert_allclose(model.run(X)["dst"], 2 * X[:, :, ::-1] + TABLE, rtol=1e-6)
        (kernel,) = model.compiled.signatures[0].steps
        used = {model.compiled.tensors[ref.tensor].descriptor.storage for ref in kernel.arguments.refs}
        assert used == {Storage.BUFFER if storage == "auto" else Storage[storage.upper()]}
        assert kernel.arguments.scalars() == {"gain": 2}


def test_the_source_is_in_the_key_and_new_arguments_compile_nothing():
    mirror().run(X)
    with mirror(body="\ufeff" + MIRROR + "\r\n").load(X, compile=False) as same:
        assert same.report.hit
    with mirror(gain=3.0).load(X) as retrained:
        assert retrained.report.compiled_kernels == 0
        assert_allclose(retrained.run(X)["dst"], 3 * X[:, :, ::-1] + TABLE, rtol=1e-6, atol=1e-6)
    with pytest.raises(gpucache.CacheMiss):
        mirror(body=MIRROR.replace("+", "-")).run(X, compile=False)


def test_a_snippet_broadcasts_and_takes_device_tensors():
    op = CustomOp(
        elementwise="int most = above(a, b); out = most + step;",
        inputs=("a", "b"),
        arguments={"step": 7},
        dtype=np.int32,
        prelude="int above(float a, float b) { return a > b; }",
    )
    result = op.run(DeviceTensor.of(X, storage="image_buffer"), TABLE.astype(np.float64) / 6)
    assert_array_equal(result, (X > TABLE / 6).astype(np.int32) + 7, strict=True)


@pytest.mark.parametrize(
    "code", [{"elementwise": "src * KERNEL_SIZE"}, {"body": "args.dst.Write(args.src.At(at) * KERNEL_SIZE);"}]
)
def test_names_in_a_users_code_stay_as_they_were_typed(code):
    assert_array_equal(CustomOp(**code, prelude="#define KERNEL_SIZE 2").run(X), X * 2)


def test_a_users_macros_and_those_of_the_kernels_do_not_meet():
    scaled = CustomOp(elementwise="src * WIDTH + ROWS", prelude="#define WIDTH 3\n#define ROWS 1")
    writer = ModelWriter()
    x = writer.input("x", X.shape)
    sums = writer.op("SUM", [writer.op("Scaled", [x], X.shape), writer.constant(np.int32([3]))], X.shape[:3])
    data = writer.finish({"y": writer.op("Scaled", [sums], X.shape[:3]), "z": writer.op("Scaled", [x], X.shape)})
    with gpucache.load(data, custom_ops={"Scaled": scaled}) as model:
        y, z = model.run(X).values()
    assert_allclose(y, (3 * X + 1).sum(3) * 3 + 1, atol=1e-4)
    assert_allclose(z, 3 * X + 1, atol=1e-6)


def chain():
    writer = ModelWriter()
    x = writer.input("x", X.shape)
    y = writer.op("Leaky", [writer.op("Mirror", [x], X.shape, gain=4.0)], X.shape)
    return writer.finish({"y": writer.op("Sums", [y], (2, 6))})


def test_ops_registered_by_name_take_the_files_options_and_follow_a_resize():
    sums = (
        "float sum = 0; for (int n = 0; n < 15; n++) sum += args.src.At((i0 * 15 + n) * 6 + i1); args.dst.Write(sum);"
    )
    ops = {"Mirror": mirror(), "Leaky": leaky(), "Sums": CustomOp(body=sums, shape=(None, 6))}
    x = np.concatenate([X, -X])
    mirrored = 4 * x[:, :, ::-1] + TABLE
    expected = np.where(mirrored > 0, mirrored, mirrored / 2).sum(axis=(1, 2))
    for may_compile in (True, False):
        with gpucache.load(chain(), custom_ops=ops, shapes=x.shape, compile=may_compile) as model:
            assert_allclose(model.run(x)["y"], expected, atol=1e-4)
    with pytest.raises(gpucache.ModelError, match="give the CustomOp a shape="):
        gpucache.load(chain(), custom_ops=ops | {"Sums": CustomOp(body=sums)}, shapes=x.shape)
    with pytest.raises(gpucache.ModelError, match=r"takes the inputs \['a', 'b'\]"):
        gpucache.load(chain(), custom_ops=ops | {"Leaky": CustomOp(elementwise="a + b", inputs=["a", "b"])})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either body= or elementwise="),
        ({"body": "float x = 1;"}, "args.dst.Write"),
        ({"elementwise": "src \u2212 1"}, "ASCII"),
        ({"elementwise": "src", "inputs": ["x); evil("]}, "C identifier"),
        ({"elementwise": "src", "arguments": {"src": 1}}, "more than one"),
        ({"elementwise": "src", "arguments": {"n": "three"}}, "must be a number"),
        ({"elementwise": "src", "arguments": {"n": 1 << 40}}, "must be a number"),
        ({"body": "args.dst.Write(0);", "shape": (-1,)}, "shape is up to"),
    ],
)
def test_a_bad_definition_is_refused_at_once(options, message):
    with pytest.raises(gpucache.OptionError, match=message):
        CustomOp(**options)


def test_bad_code_is_reported_with_its_cause():
    with pytest.raises(gpucache.ModelError, match=r"args\.typo"):
        CustomOp(body="args.dst.Write(args.typo);").run(X)
    with pytest.raises(gpucache.DeviceError, match=r"did not compile:[\s\S]*undefined_name"):
        CustomOp(elementwise="src + undefined_name").run(X)
