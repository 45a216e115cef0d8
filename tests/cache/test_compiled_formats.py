"""What a release compiled opens everywhere, hits on the device that made it, and is rebuilt on others of its kind."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import gpucache
from gpucache_runtime import Device, find_device
from gpucache_schema import CompiledModel, decode, encode
from support import kinds
from support.graphs import opencl_device
from support.litert import fault, invoke, reference

FOLDERS = sorted((Path(__file__).parents[1] / "golden" / "compiled").iterdir())


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name)
def golden(request, tmp_path):
    return Path(shutil.copytree(request.param, tmp_path / "golden"))


def made_for(golden):
    return decode((golden / "state.gpum").read_bytes(), CompiledModel).device


def made_here(golden):
    ours, theirs = opencl_device().info.identity, made_for(golden).identity
    if replace(ours, host_architecture=theirs.host_architecture) != theirs:
        return False
    if not made_for(golden).limits.gpu and "avx512f" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("its machine code needs AVX-512, which that release did not record")
    return True


def of_this_kind(golden):
    return find_device().is_nvidia if made_for(golden).limits.gpu else find_device().is_pocl_cpu


def doubled(x):
    return [x * 2 ** np.ceil(np.log2(100 / x.sum())) * (1 if x.sum() < 2 else -1)]


def runs_rightly(model, source):
    rng, formula = np.random.default_rng(0), {"control": doubled, "custom": lambda x: [3 * x[:, ::-1] ** 2]}
    litert = None if source.stem in formula else reference(source.read_bytes())
    for scale in (0.3, 2, 1):
        feeds = [rng.uniform(0.1, scale, port.descriptor.shape).astype(np.float32) for port in model.inputs.values()]
        expected = invoke(litert, feeds) if litert else formula[source.stem](*feeds)
        assert [fault(*pair) for pair in zip(model.run(*feeds).values(), expected, strict=True)] == [""] * len(expected)


def test_the_files_open_whole(golden):
    for kind in kinds.OPTIONS:
        data = (golden / f"{kind}.gpum").read_bytes()
        assert encode(decode(data, CompiledModel)) == data
    cache = gpucache.Cache(golden / "cache.db")
    assert cache.check() == []
    assert sorted(name for entry in cache.entries() for name in entry.names) == sorted(kinds.OPTIONS)


def test_an_entry_is_found_by_the_key_that_its_device_has_today(golden):
    made = made_for(golden)
    architecture = made.identity.host_architecture + ("" if made.limits.gpu else "+avx2+avx512f")
    today = Device(find_device().handle, replace(made, identity=replace(made.identity, host_architecture=architecture)))
    for kind, options in kinds.OPTIONS.items():
        source = golden / f"{kind}.tflite"
        assert gpucache.explain(source, cache=golden / "cache.db", device=today, compile=False, **options).hit


@pytest.mark.parametrize("kind", kinds.OPTIONS)
def test_an_entry_hits_on_the_device_that_made_it(golden, kind):
    if not made_here(golden):
        pytest.skip("it was made on another device or driver")
    source, cached = golden / f"{kind}.tflite", {"cache": golden / "cache.db", **kinds.OPTIONS[kind]}
    for options in ({"source": source, **cached}, {"name": kind, **cached}, {"source": source.with_suffix(".gpum")}):
        with gpucache.load(compile=False, **options) as model:
            assert model.report.hit and not model.report.compiled_kernels
            runs_rightly(model, source)


def test_a_variable_tensor_is_found_by_its_name(golden):
    if not of_this_kind(golden):
        pytest.skip("it was made on a device of another kind")
    litert, interpreter = reference((golden / "state.tflite").read_bytes()), gpucache.Interpreter(golden / "state.gpum")
    interpreter.allocate_tensors()
    state = litert._get_ops_details()[1]["inputs"][4]
    for each in (litert, interpreter):
        each.set_tensor(state, np.float32([[3, 2, 1]]))
        invoke(each, [np.float32([[1, 2]])])
    assert fault(interpreter.get_tensor(state), litert.get_tensor(state)) == ""


@pytest.mark.parametrize("kind", kinds.OPTIONS)
def test_a_file_is_rebuilt_on_another_device_of_its_kind(golden, kind):
    if made_here(golden) or not of_this_kind(golden):
        pytest.skip("it was made on this device, or on one of another kind")
    with gpucache.load(golden / f"{kind}.gpum") as model:
        assert model.report.origin == "rebuilt"
        runs_rightly(model, golden / f"{kind}.tflite")
