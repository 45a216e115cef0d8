"""Names, layers, .gpum files, driver updates and the small install."""

import importlib.util
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import gpucache
from gpucache_runtime import files
from gpucache_schema import CompiledModel, DataObject, TensorDescriptor, decode, encode
from support.caching import PRELUDE, WIDTH, elsewhere, flip_a_bit, footprint, loads, other_driver, scaling, weights

SMALL_INSTALL = ("blake3", "flatbuffers", "numpy", "platformdirs", "pyopencl")


@pytest.fixture
def gpum(cache, net, tmp_path):
    gpucache.precompile(net, output=tmp_path / "net.gpum", tune="off")
    return tmp_path / "net.gpum"


def test_a_name_needs_no_model_file_and_moves_with_the_weights(cache, net):
    assert gpucache.precompile(net, name="detector; DROP TABLE names", tune="off").hit
    net.unlink()
    assert loads(None, 2, name="detector; DROP TABLE names").hit
    gpucache.precompile(scaling(3), name="detector; DROP TABLE names", tune="off")
    assert loads(None, 3, name="detector; DROP TABLE names", compile=False).hit
    with pytest.raises(gpucache.CacheMiss, match=r"only cached for batch 1\), and there is no .tflite"):
        gpucache.load(name="detector; DROP TABLE names", shapes=(2, WIDTH))
    with pytest.raises(gpucache.OptionError, match="name="):
        gpucache.load()


def test_the_same_weights_are_stored_once(cache):
    before = footprint(cache.path)[0]["chunks"]
    loads(scaling(2) + b"metadata", 2)
    assert footprint(cache.path)[0]["chunks"] == before + 1  # Its FlatBuffer.


def test_retrained_weights_compile_and_tune_nothing(cache, net, monkeypatch):
    gpucache.precompile(net, tune="quick")
    monkeypatch.setattr("gpucache.build.worker.Worker.call", lambda *_: pytest.fail("the worker was needed"))
    report = gpucache.precompile(scaling(9), tune="quick")
    assert (report.reason, report.compiled_kernels, report.tune) == ("same architecture, other weights", 0, "quick")


@pytest.mark.opencl
def test_a_driver_update_rebuilds_only_binaries(cache, net, seed, gpum, tmp_path, monkeypatch):
    """From a whole cache, a name, a read-only layer and a .gpum file."""
    gpucache.precompile(scaling(3), name="three", tune="off")
    cache.pin("three")
    updated = other_driver(driver_version="999.1")
    monkeypatch.setattr("gpucache.compiler.compile_graph", lambda *_, **__: pytest.fail("the compiler ran"))
    stale = shutil.copy(cache.path, tmp_path / "stale.db")

    rebuilt = cache.rebuild(device=updated)
    assert sorted((entry.driver, entry.pinned) for entry in rebuilt) == [("999.1", False), ("999.1", True)]
    assert cache.rebuild(device=updated) == []
    for device in (None, updated):
        assert loads(None, 3, name="three", device=device, compile=False).hit

    for source, layers, kernels in ((net, [seed], 1), (gpum, [], 0)):
        layered = gpucache.Cache(tmp_path / "writable.db", layers=layers)
        with pytest.raises(gpucache.CacheMiss, match=r"driver changed from .* to 999\.1"):
            gpucache.load(source, device=updated, cache=layered, compile=False)
        report = loads(source, 2, device=updated, cache=layered)
        assert (report.hit, report.origin, report.compiled_kernels) == (False, "rebuilt", kernels)
        assert loads(source, 2, device=updated, cache=layered, compile=False).origin == "cache"

    report = loads(None, 3, name="three", device=updated, cache=stale)
    assert (report.origin, report.compiled_kernels) == ("rebuilt", 1)


def test_a_layer_is_read_and_never_written(seed, net, tmp_path, cache_path, monkeypatch):
    layer = Path(shutil.copy(seed, tmp_path / "baked?#%.db"))
    monkeypatch.setenv("GPUCACHE_LAYERS", f"{os.pathsep}{layer}")
    assert loads(net, 2).origin == "layer"
    assert (loads(scaling(3), 3).compiled_kernels, loads(scaling(3), 3).origin) == (0, "cache")
    cache = gpucache.Cache()
    assert [entry.layer for entry in cache.entries()] == [None, layer]
    with pytest.raises(gpucache.CacheError, match="read-only layer"):
        cache.remove(net)
    assert layer.read_bytes() == seed.read_bytes()
    assert sorted(os.listdir(tmp_path)) == [layer.name, net.name]


def test_a_mistyped_layer_is_named_in_a_warning_and_in_the_miss(seed, net, tmp_path, monkeypatch):
    monkeypatch.setenv("GPUCACHE_LAYERS", f"{tmp_path / 'bakde.db'}{os.pathsep}{seed}")
    named = r"the layer .*bakde\.db does not exist"
    with pytest.warns(gpucache.CacheWarning, match=named):
        assert loads(net, 2).origin == "layer"
    for source in ({"source": scaling(3)}, {"name": "three"}):
        with pytest.warns(gpucache.CacheWarning, match=named), pytest.raises(gpucache.CacheMiss, match=named):
            gpucache.load(**source, compile=False)
    with pytest.warns(gpucache.CacheWarning, match=named):
        assert len(gpucache.Cache().entries()) == 1


@pytest.mark.parametrize("streamed_from", [1, files.STREAMED_FROM])
def test_a_gpum_file_runs_without_a_database(gpum, tmp_path, monkeypatch, streamed_from):
    monkeypatch.setattr(files, "STREAMED_FROM", streamed_from)
    for source in (gpum, gpum.read_bytes()):
        report = loads(source, 2, cache=tmp_path / "unused" / "cache.db", compile=False, shapes=(1, WIDTH))
        assert (report.hit, report.origin) == (True, "file")
    assert gpucache.explain(gpum).hit and not (tmp_path / "unused").exists()
    for options in ({"precision": "fp16"}, {"shapes": (2, WIDTH)}):
        with pytest.raises(gpucache.OptionError, match="compiled with other"):
            gpucache.load(gpum, **options)
    whole = gpum.read_bytes()
    for spoiled in (whole[:-1], flip_a_bit(whole), whole[:-8] + b"whatever"):
        (tmp_path / "bad.gpum").write_bytes(spoiled)
        with pytest.raises(gpucache.DecodeError, match=r"bad\.gpum cannot be loaded: .*precompile it again"):
            gpucache.load(tmp_path / "bad.gpum")


@pytest.mark.opencl
def test_an_edited_gpum_file_is_rebuilt_as_itself(gpum, net):
    def other_weights(operation):
        (owned,) = operation.arguments.objects
        changed = DataObject(owned.name, replace(owned.descriptor, data=TensorDescriptor.of(weights(6)).data))
        return replace(operation, arguments=replace(operation.arguments, objects=(changed,)))

    model = decode(gpum.read_bytes(), CompiledModel).map_operations(other_weights)
    stale = replace(model, device=other_driver(driver_version="0.1").info)
    assert loads(encode(stale), 6).origin == "rebuilt"
    assert loads(net, 2).hit


def test_output_overwrites_only_a_gpum_file(gpum, net):
    gpucache.precompile(scaling(3), output=gpum, tune="off")
    loads(gpum, 3)
    with pytest.raises(gpucache.CacheError, match="is something else"):
        gpucache.precompile(net, output=net, tune="off")
    with pytest.raises(gpucache.OptionError, match="one set of shapes"):
        gpucache.precompile(net, output=gpum, shapes=[(1, WIDTH), (2, WIDTH)])
    assert net.read_bytes() == scaling(2)


def test_a_hit_needs_no_compiler_and_no_toolchain(cache, net, tmp_path):
    code = f"""
with gpucache.load({str(net)!r}) as model:
    print(json.dumps([model.report.hit, factor(model), list(sys.modules)]))"""
    hit, factor, modules = elsewhere(code, dict.fromkeys(("PATH", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"), tmp_path))
    assert (hit, factor) == (True, 2)
    compiling = ("gpucache.compiler", "gpucache.frontends", "ai_edge_litert")
    heavy = (*compiling, "sqlite_utils", "filelock", "click", "obstore", "crypto")
    assert [module for module in modules if module.startswith(heavy)] == []


def test_the_small_install(cache, net, tmp_path):
    """An environment that holds only the documented packages, what they require, and the driver."""
    gpucache.precompile(net, name="net", tune="off")
    (tmp_path / "new.tflite").write_bytes(scaling(3))
    site = tmp_path / "site"
    site.mkdir()
    packages = [
        *SMALL_INSTALL,
        "pytools",
        "siphash24",
        "typing_extensions",
        "gpucache",
        "gpucache_runtime",
        "gpucache_schema",
    ]
    for spec in filter(None, map(importlib.util.find_spec, packages)):
        origin = Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
        for part in (origin, *origin.parent.glob(f"{spec.name}[-.]*")):
            if not (site / part.name).exists():
                (site / part.name).symlink_to(part)
    code = f"""
for source in (None, {str(net)!r}):
    with gpucache.load(source, name=None if source else "net") as model:
        print(model.report.hit, factor(model))
try:
    gpucache.load({str(tmp_path / "new.tflite")!r})
except gpucache.CacheMiss as miss:
    print(miss)"""
    command = [sys.executable, "-S", "-c", PRELUDE + code]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(site)}, capture_output=True, text=True)
    assert done.stdout.splitlines()[:2] == ["True 2.0"] * 2, done.stderr
    assert "the compiler needs ai_edge_litert" in done.stdout
    assert cache.stats().hits == 3
