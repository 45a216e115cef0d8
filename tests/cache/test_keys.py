"""What is the same model, what is not, and what a miss says."""

import os
import shutil

import numpy as np
import pytest

import gpucache
from gpucache.cache import key
from gpucache.frontends.tflite.file.writer import ModelWriter
from support.caching import WIDTH, elsewhere, footprint, loads, other_driver, scaling


def why(source, **options):
    """The reason of a miss, on which `explain` and `compile=False` must agree."""
    with pytest.raises(gpucache.CacheMiss) as raised:
        gpucache.load(source, compile=False, **options)
    report = gpucache.explain(source, **options)
    assert (report.hit, report.reason) == (False, raised.value.reason)
    return report.reason


def test_other_weights_at_the_same_path_size_and_time(cache, net):
    assert loads(net, 2).hit
    before = net.stat()
    net.write_bytes(scaling(3))
    os.utime(net, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert net.stat().st_size == before.st_size
    report = loads(net, 3)
    assert (report.hit, report.reason, report.compiled_kernels) == (False, "same architecture, other weights", 0)


def test_two_paths_and_bytes_are_one_entry_under_any_hash_seed(net, tmp_path):
    copy = shutil.copy(net, tmp_path / "other name.tflite")
    sources = [repr(str(net)), repr(str(copy)), f"open({str(net)!r}, 'rb').read()"]
    reports = [elsewhere(f"outcome({source})", {"PYTHONHASHSEED": n}) for n, source in enumerate(sources, 1)]
    assert [(r["hit"], r["compiled_kernels"], r["factor"]) for r in reports] == [
        (False, 1, 2),
        (True, 0, 2),
        (True, 0, 2),
    ]
    assert reports[0]["reason"] == "not compiled before"
    assert (gpucache.Cache().stats().hits, gpucache.Cache().stats().misses) == (2, {"new": 1})
    assert [entry.id for entry in gpucache.Cache().entries()] == [reports[0]["entry"]]


def test_each_batch_is_an_entry_however_it_is_spelled(cache, net):
    assert loads(net, 2, shapes={"x": (1, WIDTH)}).hit
    assert not loads(net, 2, shapes={"x": (3, WIDTH)}).hit
    for shapes in (None, (1, WIDTH), {"x": [3, WIDTH]}, np.array([3, WIDTH]), {"serving_default/x": (3, WIDTH)}):
        assert loads(net, 2, shapes=shapes).hit
    assert sorted(entry.shapes["x"] for entry in cache.entries()) == [(1, WIDTH), (3, WIDTH)]
    assert why(net, shapes=(8, WIDTH)) == "only cached for batch 1 or 3"
    assert why(net, shapes=(1, 2, WIDTH)) == f"only cached for shapes x=1,{WIDTH} or x=3,{WIDTH}"

    model = scaling(5)
    gpucache.precompile(model, shapes=[{"x": (3, WIDTH)}], tune="off")
    assert why(model) == "only cached for batch 3"
    reports = gpucache.precompile(model, shapes=[(1, WIDTH), (3, WIDTH)], tune="off")
    assert [report.hit for report in reports] == [False, True]
    assert loads(model, 5, compile=False).hit
    with pytest.raises(gpucache.OptionError, match="no input 'z'"):
        gpucache.load(net, shapes={"z": (1, WIDTH)})


def test_all_signatures_serve_a_request_for_one():
    first = ModelWriter()
    second = first.subgraph()
    x = second.input("x", (1, 8))
    second.sign("square", {"y": second.op("MUL", [x, x], (1, 8))})
    model = first.finish({"y": first.op("NEG", [first.input("x", (1, 8))], (1, 8))}, "negate")
    gpucache.precompile(model, tune="off")
    for signature, expected in (("square", 9), ("negate", -3)):
        with gpucache.load(model, signature=signature, compile=False) as loaded:
            assert (loaded.run(np.full((1, 8), 3, np.float32))["y"] == expected).all()
    with pytest.raises(gpucache.Error, match="cube"):
        gpucache.load(model, signature="cube")


@pytest.mark.parametrize(
    ("part", "value", "words"), [("driver_version", "999.1", "driver"), ("address_bits", 32, "address bits")]
)
@pytest.mark.opencl
def test_another_driver_misses_by_name_and_sees_no_old_binary(cache, net, driver, part, value, words):
    old = getattr(other_driver().info.identity, part)
    assert why(net, device=other_driver(**{part: value}), executor="opencl") == f"{words} changed from {old} to {value}"
    assert driver.binaries_seen == []


@pytest.mark.opencl
def test_reasons_name_the_part_that_differs(cache, net):
    assert why(net, precision="mixed") == "only cached for precision fp32"
    assert (
        why(net, storage="texture_2d", fallback=True) == "only cached for storage auto; only cached with fallback=False"
    )
    assert why(net, tune="full") == "only cached with tune=off"
    assert why(net, keep=[0]) == "only cached with other tensors kept"
    assert why(net, device=other_driver(device_name="Mali-G78")).startswith(
        f"only cached for {cache.entries()[0].device}"
    )
    assert why(scaling(2, width=8)) == "not compiled before"
    assert why(None, name="detector") == "nothing is named 'detector'"
    cache.prune(max_size=0)
    assert why(net) == "evicted"


def test_ten_loads_in_ten_processes_add_nothing(cache, tmp_path):
    (tmp_path / "new.tflite").write_bytes(scaling(7))
    code = f"outcome({str(tmp_path / 'new.tflite')!r})"
    assert not elsewhere(code)["hit"]
    first, content = footprint(cache.path), cache.path.read_bytes()
    assert all(elsewhere(code)["hit"] for _ in range(9))
    assert (footprint(cache.path), cache.path.read_bytes()) == (first, content)
    assert (cache.stats().hits, cache.stats().misses) == (9, {"weights": 1})


def test_more_tuning_replaces_an_entry_and_less_never_does(cache, net):
    cache.pin(net)
    assert loads(net, 2, tune="quick").reason == "only cached with tune=off"
    report = loads(net, 2, tune="off")
    assert (report.hit, report.tune) == (True, "quick")
    assert [(entry.tune, entry.pinned) for entry in cache.entries()] == [("quick", True)]


@pytest.mark.parametrize("edited", ["compiler/kernels/pointwise.c", "frontends/tflite/rules/pooling.py"])
def test_the_fingerprint_follows_only_the_files_that_make_kernels(tmp_path, monkeypatch, edited):
    package = shutil.copytree(os.path.dirname(gpucache.__file__), tmp_path / "gpucache", copy_function=shutil.copyfile)
    installed, fingerprint = key.compiler_fingerprint.__wrapped__(), key.compiler_fingerprint.__wrapped__
    monkeypatch.setattr(key, "__file__", str(package / "cache" / "key.py"))
    (package / "compiler" / "__pycache__").mkdir(exist_ok=True)
    (package / "compiler" / "__pycache__" / "stray.pyc").write_bytes(b"1")
    (package / "errors.py").write_text("")
    assert fingerprint() == installed
    with (package / edited).open("a") as file:
        file.write(" ")
    assert fingerprint() != installed


@pytest.mark.parametrize(
    "options",
    [
        {"precision": "half"},
        {"tune": True},
        {"shapes": {"x": (-1, 4)}},
        {"shapes": {0: (1, 4)}},
        {"shapes": "1,4"},
        {"shapes": (1,) * 33},
        {"name": "two\nlines"},
        {"cache": 3},
        {"custom_ops": {"Op": "source"}},
        {"precison": "fp16"},
    ],
    ids=str,
)
def test_a_bad_option_is_refused(net, options, cache_path):
    with pytest.raises(gpucache.OptionError):
        gpucache.load(net, **options)
    assert not cache_path.exists()
