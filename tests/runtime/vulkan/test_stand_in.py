"""Entries, failures and the choice of a driver, on devices that support/vulkan_driver.c stands in for.

The functions that are no tests run in processes of their own.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpucache
from gpucache_runtime import find_device, open_gpum
from gpucache_runtime.drivers.opencl.adapter import OpenCLAdapter
from gpucache_runtime.drivers.vulkan import library, slang
from gpucache_runtime.drivers.vulkan.card import card_of
from gpucache_runtime.targets import export_target
from support import vulkan
from support.caching import elsewhere, footprint, scaling
from support.litert import Ops
from support.nvidia import X, absolute, hide_opencl

pytestmark = vulkan.needs_slang


def loads(action, driver="vulkan", source=None, **options):
    with gpucache.load(source or absolute(), **options) as model:
        assert_array_equal(model.run(-X)["y"], X)
        assert (model.report.action, model.device.driver.name) == (action, driver), model.report
        return model.report


def without_slang(action, driver_compiled, source=None, options=None):
    slang.library_path = lambda: None
    report = loads(action, source=source, **options or {})
    assert report.driver_compiled == driver_compiled
    assert action != "hit" or ("the driver compiled" in str(report)) == driver_compiled
    assert "slang" not in Path("/proc/self/maps").read_text()


def chooses(driver):
    assert find_device().driver.name == driver
    assert [device.driver.name for device in gpucache.devices()][-2:] == ["opencl", "vulkan"]
    assert find_device("vulkan") is find_device("vulkan:0") is gpucache.devices()[-1]
    assert find_device("cpu").driver.name == "opencl"


@pytest.mark.parametrize(("pose", "driver"), [("", "opencl"), ("integrated", "vulkan"), ("card", "vulkan")])
def test_auto_takes_a_gpu_through_vulkan_but_no_software_device(posing, pose, driver):
    posing(pose, chooses, driver)


def chooses_for_one_gpu(driver, compiles_every_load):
    """The machine's OpenCL device is passed off as the stand-in."""
    twin = find_device("vulkan")
    OpenCLAdapter.uuid, OpenCLAdapter.discrete, OpenCLAdapter.info = twin.adapter.uuid, False, twin.info
    OpenCLAdapter.compiles_every_load = compiles_every_load
    assert find_device().driver.name == driver


def test_opencl_keeps_a_gpu_unless_it_compiles_at_every_load(posing):
    posing("integrated", chooses_for_one_gpu, "opencl", False)
    posing("integrated", chooses_for_one_gpu, "vulkan", True)


def goes_without_vulkan(why, loader=None):
    library.LOADER = loader or library.LOADER
    assert find_device().driver.name == "opencl"
    assert "vulkan" not in [device.driver.name for device in gpucache.devices()]
    with pytest.raises(gpucache.DeviceError, match=f"no device matches 'vulkan', as .*{why}"):
        find_device("vulkan")


def test_a_missing_or_broken_vulkan_hinders_nothing(posing, tmp_path):
    (broken := tmp_path / "libvulkan.so.1").write_text("no library")
    (tmp_path / "driver.json").write_text("{")
    posing("card old", goes_without_vulkan, "Stand-in lacks Vulkan 1.2")
    posing("card", goes_without_vulkan, "loader cannot be used .*libvulkan1", str(tmp_path / "absent.so"))
    posing("card", goes_without_vulkan, "loader cannot be used", LD_LIBRARY_PATH=broken.parent)
    posing("card", goes_without_vulkan, "found no driver", **vulkan.only(tmp_path / "driver.json"))


def hits_without_pyopencl():
    gpucache.precompile(scaling(2), name="two", tune="off")
    report = elsewhere("sys.modules['pyopencl'] = None; outcome(name='two', compile=False)")
    assert (report["factor"], report["executor"]) == (2, "vulkan")


def test_a_hit_needs_no_pyopencl(posing):
    posing("card", hits_without_pyopencl)


def keeps_to_opencl():
    loads("hit", "opencl", compile=False)
    loads("compile", "vulkan")
    loads("hit", "vulkan")
    loads("compile", "opencl", storage="texture_2d")


def test_opencl_serves_what_vulkan_cannot_on_the_same_machine(posing):
    gpucache.precompile(absolute(), device="opencl", tune="off")
    posing("card", keeps_to_opencl)


def misses_slang():
    slang.library_path = lambda: None
    assert find_device().driver.name == "opencl"
    loads("compile", "opencl")
    with pytest.raises(gpucache.CacheMiss, match="`vulkan` extra"):
        gpucache.load(absolute(), device="vulkan")


def test_without_slang_auto_keeps_to_opencl_and_vulkan_says_what_to_install(posing):
    posing("card", misses_slang)


def test_a_hit_needs_no_compiler_and_the_driver_confirms_it(posing):
    posing("card caching", loads, "compile")
    posing("card caching", without_slang, "hit", False, None, {"compile": False})


@pytest.mark.parametrize("pose", ["card", "card forgetful"])
def test_the_report_says_where_the_driver_compiled_after_all(posing, cache_path, pose):
    posing(pose, loads, "compile")
    rows, _ = footprint(cache_path)
    posing(pose, without_slang, "hit", True)
    assert footprint(cache_path)[0] == rows


def misses(text):
    with pytest.raises(gpucache.CacheMiss, match=text):
        gpucache.load(absolute(), compile=False)


def test_after_a_driver_update_the_pipelines_are_rebuilt_without_slang(posing):
    posing("card caching", loads, "compile")
    posing("card caching updated", misses, "driver")
    posing("card caching updated", without_slang, "rebuild", True)
    posing("card caching updated", without_slang, "hit", False)


def test_a_device_with_fewer_features_does_not_get_the_entry(posing):
    posing("card", loads, "compile")
    posing("card minimum", loads, "compile")
    posing("card", loads, "hit")


def exports(path):
    Path(path).write_text(export_target(find_device()))


def opens(path):
    with open_gpum(path) as session:
        assert_array_equal(session.run(session.model.signatures[0].key, [-X])[0], X)


def test_what_was_precompiled_for_a_target_hits_and_then_keeps_its_pipelines(posing, tmp_path):
    target, gpum = str(tmp_path / "board.json"), str(tmp_path / "net.gpum")
    posing("integrated caching", exports, target)
    gpucache.precompile(absolute(), target=target, output=gpum)
    posing("integrated caching", without_slang, "hit", True, None, {"compile": False})
    posing("integrated caching", without_slang, "hit", False, None, {"compile": False})
    posing("integrated caching", without_slang, "hit", True, gpum, {"compile": False})
    posing("integrated caching", opens, gpum)


def finds_its_device(path, driver):
    gpucache.precompile(absolute(), device=driver, tune="off", output=path, cache=False)
    assert find_device().driver.name != driver
    loads("hit", driver, path, compile=False)
    opens(path)


@pytest.mark.parametrize(("pose", "driver"), [("", "vulkan"), ("card", "opencl")])
def test_a_file_finds_its_device_where_auto_takes_another(posing, tmp_path, pose, driver):
    posing(pose, finds_its_device, str(tmp_path / "net.gpum"), driver)


def copies(count):
    api, seen = card_of(find_device().adapter.handle).device.api, []
    with gpucache.load(absolute()) as model:
        copy = api.vkCmdCopyBuffer
        api.vkCmdCopyBuffer = lambda *arguments: seen.append(copy(*arguments))
        for turn in range(3):
            assert_array_equal(model.run(-X - turn)["y"], X + turn)
        assert len(seen) == count
        outputs = [gpucache.DeviceTensor.of(X) for _ in range(20)]
        for turn, y in enumerate(outputs):
            model.enqueue(-X - turn, outputs=y)
        assert_array_equal([y.download() - turn for turn, y in enumerate(outputs)], [X] * 20)
    large = np.arange(5_000_001, dtype=np.float32)
    assert_array_equal(gpucache.DeviceTensor.of(large).download(), large)


def test_an_input_is_staged_for_a_card_and_written_in_place_otherwise(posing):
    posing("card", copies, 2)
    posing("integrated", copies, 1)


def fails(pose, text):
    with gpucache.load(absolute()) as model:
        model.run(X)
        os.environ["VULKAN_POSES_AS"] += f" {pose}"
        with pytest.raises(gpucache.DeviceError, match=text):
            model.run(gpucache.DeviceTensor.of(np.tile(X, (1000, 1))).download()[:2])
        with pytest.raises(gpucache.DeviceError, match=text):
            gpucache.load(absolute((1000, 1000)), tune="off").run(np.zeros((1000, 1000), np.float32))


def test_a_lost_or_full_device_is_a_device_error(posing):
    posing("card", fails, "lost", "the device is lost")
    posing("card", fails, "full", "too little device memory")


def forks():
    with gpucache.load(absolute()) as model:
        if not (child := os.fork()):
            with pytest.raises(gpucache.DeviceError, match="fork"):
                model.run(X)
            model.close()
            sys.exit()
        assert os.waitpid(child, 0)[1] == 0
        assert_array_equal(model.run(-X)["y"], X)


def test_a_forked_child_gets_an_error_and_the_parent_goes_on(posing):
    posing("card", forks)


def computes_with_the_least():
    hide_opencl()
    assert find_device().info.limits.features == ()
    ops, quant = Ops(), (0.05, 3)
    x = ops.input(5, 33, dtype=np.int8, quant=quant)
    ops.case("FULLY_CONNECTED", x, ops.constant(ops.random(7, 33, dtype=np.int8), (0.01, 0)), None, quant=(0.5, -2))
    ops.case("ADD", x, ops.input(5, 33, dtype=np.int8, quant=(0.02, -7)), quant=(0.07, 1))
    large = ops.feed(np.int64([1 << 40, -(1 << 41), 5, -3]))
    ops.case("FLOOR_MOD", ops.case("MUL", large, np.int64(-12345)), np.int64(1_000_000_007))
    ops.case("CAST", ops.input(3, 5), dtype=np.float16)
    ops.check(tune="off")
    ops = Ops()
    ops.case("CAST", ops.input(4), dtype=np.float64)
    with pytest.raises(gpucache.Error, match="the device lacks shaderFloat64"):
        ops.check(tune="off")


def test_the_least_device_gives_the_same_integers_and_refuses_doubles(posing):
    posing("integrated minimum", computes_with_the_least)
