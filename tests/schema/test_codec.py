import dataclasses
import json
import os
import re
import subprocess
import sys
import sysconfig
from enum import IntEnum
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings, strategies as st

import gpucache_schema
from gpucache_schema import (
    Arguments,
    DataType,
    DecodeError,
    Error,
    FloatScalar,
    IntScalar,
    Layout,
    Payload,
    TensorDescriptor,
    bindings,
    decode,
    encode,
)
from gpucache_schema.codec import encode_parts
from gpucache_schema.payload import CHUNK_SIZE
from support.descriptors import DESCRIPTORS, plain

SCHEMA = Path(__file__).parents[2] / "schema"
FBS = SCHEMA / "gpucache_schema" / "fbs"
WITH_FLATC = os.environ | {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
needs_flatc = pytest.mark.skipif(not Path(sysconfig.get_path("scripts"), "flatc").exists(), reason="needs flatc")


@pytest.mark.parametrize("kind", DESCRIPTORS, ids=lambda kind: kind.__name__)
@settings(
    max_examples=60,
    phases=[Phase.generate],
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(data=st.data())
def test_every_descriptor_comes_back_whole(kind, data):
    original = data.draw(DESCRIPTORS[kind])
    encoded = encode(original)
    decoded = decode(encoded, kind)
    assert plain(decoded) == plain(original)
    assert encode(decoded) == encoded


def test_a_payload_of_several_chunks_comes_back_and_equal_chunks_are_stored_once():
    array = np.tile(np.random.default_rng(0).integers(0, 256, CHUNK_SIZE, np.uint8), 3)[:-5]
    encoded = encode(TensorDescriptor.of(array))
    assert len(encoded) < 2 * CHUNK_SIZE + 1000
    assert np.array_equal(decode(encoded).array(), array)


def test_the_bytes_do_not_depend_on_the_process(sample, tmp_path):
    path = tmp_path / "model.gpum"
    path.write_bytes(encode(sample))
    code = "import sys, gpucache_schema as s; sys.stdout.buffer.write(s.encode(s.decode(sys.stdin.buffer.read())))"
    for seed in "12":
        env = os.environ | {"PYTHONHASHSEED": seed}
        assert subprocess.check_output([sys.executable, "-c", code], input=encode(sample), env=env) == path.read_bytes()


def test_phwc4_is_slice_height_batch_width():
    array = np.arange(2 * 3 * 2 * 5, dtype=np.int32).reshape(2, 3, 2, 5)
    tensor = TensorDescriptor(DataType.INT32, array.shape, Layout.PHWC4).with_array(array)
    expected = [
        array[b, y, x, 4 * s + lane] if 4 * s + lane < 5 else 0 for s, y, b, x, lane in np.ndindex(2, 3, 2, 2, 4)
    ]
    assert np.frombuffer(tensor.data.read(), np.int32).tolist() == expected
    assert np.array_equal(tensor.array(), array)


def test_scalars_change_by_name_within_their_types():
    arguments = Arguments(ints=(IntScalar("n", 1),), floats=(FloatScalar("h", 0, half=True),))
    assert arguments.with_scalars(n=5, h=0.1).scalars() == {"n": 5, "h": float(np.float16(0.1))}
    for change, message in [({"m": 1}, "no scalar is named m"), ({"n": 1 << 31}, "32-bit"), ({"n": 0.5}, "32-bit")]:
        with pytest.raises(Error, match=message):
            arguments.with_scalars(**change)


def test_only_descriptors_are_encoded_and_only_the_expected_one_is_decoded():
    with pytest.raises(Error, match="on its own"):
        encode(Payload.of(b""))
    with pytest.raises(DecodeError, match="holds a Arguments, not a TensorDescriptor"):
        decode(encode(Arguments()), TensorDescriptor)


def test_the_dataclasses_and_enums_mirror_the_schema():
    text = re.sub(r"//.*", "", "".join(path.read_text() for path in FBS.glob("*.fbs")))
    tables = {name: re.findall(r"(\w+):", body) for name, body in re.findall(r"table (\w+) {(.*?)}", text, re.DOTALL)}
    for name in tables.keys() - {"File", "Step"}:
        fields = dataclasses.fields((vars(gpucache_schema) | vars(gpucache_schema.shaders))[name])
        assert [field.name for field in fields if field.compare] == tables[name]
    for name in re.findall(r"enum (\w+)", text):
        members = {key: value for key, value in vars(getattr(bindings, name)).items() if key.isupper()}
        assert issubclass(getattr(gpucache_schema, name), IntEnum)
        assert getattr(gpucache_schema, name).__members__ == members


@needs_flatc
def test_flatc_reads_what_we_write(sample, tmp_path):
    (tmp_path / "model.gpum").write_bytes(encode(sample))
    command = ["flatc", "--json", "--strict-json", "--defaults-json", FBS / "file.fbs", "--", "model.gpum"]
    subprocess.run(command, cwd=tmp_path, env=WITH_FLATC, check=True)
    file = json.loads((tmp_path / "model.json").read_text())
    assert (file["version"], file["size"], file["value_type"]) == (1, len(encode_parts(sample).head), "CompiledModel")
    assert file["value"]["programs"][0]["source"] == sample.programs[0].source
    affine, _, branch, *_ = (signature["steps"] for signature in file["value"]["signatures"])
    assert affine[1]["value"]["arguments"]["floats"] == [{"name": "scale", "value": 3, "half": False}]
    assert [step["value_type"] for step in branch] == ["Operation", "Branch"]


@needs_flatc
def test_the_bindings_are_current(tmp_path):
    subprocess.run([SCHEMA / "generate", tmp_path / "bindings.py"], env=WITH_FLATC, check=True)
    assert (tmp_path / "bindings.py").read_text() == Path(bindings.__file__).read_text()
