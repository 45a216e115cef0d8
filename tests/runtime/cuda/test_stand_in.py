"""Cards, keys and the choice of a driver, on machines that support/libcuda.c stands in for.

The functions that are no tests run in processes of their own.
"""

from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpucache
from gpucache.cache import withdrawals
from gpucache_runtime import find_device, open_gpum
from gpucache_runtime.drivers.cuda import nvrtc
from gpucache_runtime.drivers.cuda.library import cuda
from gpucache_runtime.drivers.cuda.transfers import LARGE
from gpucache_runtime.targets import export_target
from support.caching import sql
from support.litert import Ops
from support.nvidia import (
    X,
    absolute,
    hands_over_pyopencl_memory,
    hide_nvrtc,
    hide_opencl,
    hits_alone,
    needs_nvrtc,
    pair_with_opencl,
)

pytestmark = needs_nvrtc


def loads(action, driver, source=None, **options):
    with gpucache.load(source or absolute(), **options) as model:
        assert_array_equal(model.run(X)["y"], X)
        assert (model.report.action, model.device.driver.name) == (action, driver), model.report
        return model.report


def misses(text, source=None, **options):
    with pytest.raises(gpucache.CacheMiss, match=text):
        gpucache.load(source or absolute(), **options)


def lists_three_cards():
    listed = gpucache.devices()
    if any(not device.info.limits.gpu for device in listed):
        assert find_device("cpu").driver.name == "opencl"
    first, second, third = listed[-3:]
    assert [device.driver.name for device in listed] == ["opencl"] * (len(listed) - 3) + ["cuda"] * 3
    assert [device.index for device in listed] == list(range(len(listed)))
    assert str(second) == "Card 132 (GPU, sm_90, CUDA 13.0) via cuda"
    assert find_device() is find_device("cuda") is find_device("gpu") is find_device("card 132") is second
    assert find_device("cuda:2") is find_device("GPU-a2a2") is find_device(len(listed) - 1) is third
    assert find_device(" CUDA:0 ") is first
    assert find_device("opencl").driver.name == "opencl"
    with pytest.raises(gpucache.DeviceError, match="no device matches 'cuda:3'"):
        find_device("cuda:3")
    with pytest.raises(gpucache.DeviceError, match="need an OpenCL driver, and none sees Card 8"):
        _ = first.context


def test_cards_are_listed_after_opencls_devices_and_told_apart(stand_in):
    stand_in(lists_three_cards, cards="87/8 90/132 90/132")


def finds_no_card():
    assert find_device().driver.name == "opencl"
    with pytest.raises(gpucache.DeviceError, match=r"no device matches 'cuda', as .*cuInit"):
        find_device("cuda")


def test_a_driver_without_cards_hinders_nothing(stand_in):
    stand_in(finds_no_card, cards="")


def test_one_entry_serves_an_architecture_under_any_driver(stand_in, net):
    stand_in(loads, "compile", "cuda", cards="90/132", driver=12080)
    stand_in(hits_alone, net, cards="90/114", driver=13010)
    stand_in(misses_without_compiling, "only cached for sm_90 .*, not for sm_87", cards="87/8")


def misses_without_compiling(text):
    misses(text, compile=False)


def test_what_was_precompiled_for_a_target_hits_on_the_card(stand_in, net):
    gpucache.precompile(absolute(), target="sm_87")
    stand_in(hits_alone, net, cards="87/16")


def pulls(remote):
    nvrtc.installed = lambda: pytest.fail("a hit looked for the compiler")
    cache = gpucache.Cache(remote=remote, allow_unsigned=True)
    assert loads("hit", "cuda", cache=cache).origin == "remote"


def test_a_build_server_pushes_for_cards_that_it_lacks(stand_in, tmp_path):
    (tmp_path / "remote").mkdir()
    builder = gpucache.Cache(tmp_path / "builder.db", remote=tmp_path / "remote", allow_unsigned=True)
    for target in ("sm_75", "sm_87"):
        gpucache.precompile(absolute(), target=target, cache=builder, name="net")
    builder.push("net")
    stand_in(pulls, str(tmp_path / "remote"), cards="87/16")


def takes_only_its_own_file(right, wrong):
    loads("hit", "cuda", right, compile=False)
    for options in ({}, {"compile": False}):
        misses(r"sm_87.*sm_90", wrong, **options)
    with pytest.raises(gpucache.DeviceError, match=r"compiled for sm_87, not for Card 132 \(GPU, sm_90"):
        open_gpum(wrong)


def test_a_file_for_another_card_is_an_error_that_names_both(stand_in, tmp_path):
    paths = [str(tmp_path / f"{target}.gpum") for target in ("sm_90", "sm_87")]
    for path, target in zip(paths, ("sm_90", "sm_87"), strict=True):
        gpucache.precompile(absolute(), target=target, output=path, cache=False)
    stand_in(takes_only_its_own_file, *paths)


def misses_without_opencl(text):
    hide_opencl()
    misses(text)


def misses_without_nvrtc(text):
    hide_nvrtc()
    misses_without_opencl(text)


def test_a_refused_cubin_is_rebuilt_or_a_miss_that_says_why(stand_in):
    gpucache.precompile(absolute(), target="sm_90")
    stand_in(misses_without_compiling, "the driver refused the binary", refusals=1)
    stand_in(misses_without_nvrtc, r"(?s)refused the binary.*`cuda` extra|`cuda` extra.*refused the binary", refusals=1)
    stand_in(loads, "rebuild", "cuda", refusals=1)


def test_a_miss_without_a_compiler_says_what_to_install(stand_in):
    stand_in(misses_without_nvrtc, "compiling for sm_90 needs NVRTC; install gpucache's `cuda` extra [^;]*$")
    stand_in(misses_without_opencl, "too new for a driver of CUDA 11.4; update the driver", driver=11040)


def goes_by_way_of_opencl():
    pair_with_opencl()
    hide_nvrtc()
    loads("compile", "opencl", device="cuda")
    loads("hit", "opencl", compile=False)


def prefers_a_hit_unless_cuda_is_named():
    pair_with_opencl()
    loads("hit", "opencl")
    assert gpucache.explain(absolute()).device.endswith("via opencl")
    loads("hit", "opencl", device="cuda", compile=False)
    loads("compile", "cuda", device="cuda")
    loads("hit", "cuda")
    loads("hit", "opencl", executor="opencl")


def test_opencl_serves_where_cuda_cannot_and_its_entries_keep_hitting(stand_in):
    stand_in(goes_by_way_of_opencl)
    stand_in(prefers_a_hit_unless_cuda_is_named)


def leaves_opencls_old_entries():
    pair_with_opencl()
    with mock.patch("gpucache.api.options.compiler_fingerprint", lambda: "of the first release"):
        for source in (absolute(), absolute((1, X.size))):
            gpucache.precompile(source, device="opencl", tune="off")
    loads("hit", "opencl")
    assert gpucache.precompile(absolute((1, X.size)), tune="off").device.endswith("via cuda")
    withdrawals.FAULTS = [withdrawals.Fault((0, 2), ("ABS",), lambda _: True, "ABS is wrong")]
    assert loads("compile", "cuda").reason.endswith("whose ABS is wrong")


def test_what_is_renewed_or_withdrawn_goes_over_to_cuda(stand_in):
    stand_in(leaves_opencls_old_entries)


def uses_what_only_opencl_has():
    pair_with_opencl()
    loads("compile", "opencl", storage="texture_2d")
    tensor = gpucache.DeviceTensor.of(X)
    assert tensor.device is find_device("cuda")
    assert_array_equal(gpucache.CustomOp(elementwise="2 * src").run(tensor), 2 * X)
    assert tensor.device.driver.name == "opencl"
    assert_array_equal(gpucache.convert(gpucache.DeviceTensor.of(X), storage="texture_2d").download(), X)


def test_images_and_custom_ops_go_to_opencl(stand_in):
    stand_in(uses_what_only_opencl_has)


def hands_over_to_a_pretended_twin():
    pair_with_opencl()
    hands_over_pyopencl_memory()


def test_an_entry_for_cuda_serves_those_who_use_pyopencl(stand_in):
    stand_in(hands_over_to_a_pretended_twin)


def product():
    ops = Ops()
    ops.case("FULLY_CONNECTED", ops.input(64, 64), ops.random(64, 64), None)
    return ops.finish()


def tunes(path):
    searched = []
    gpucache.precompile(product(), progress=lambda what, *_: searched.append(what))
    assert ("tuning" in searched) == bool(path)
    if path:
        with open(path, "w") as file:
            file.write(export_target(find_device()))


def test_tunings_belong_to_a_card_and_no_worker_opens_a_context(stand_in, tmp_path, cache_path):
    cache, target = gpucache.Cache(cache_path), str(tmp_path / "card.json")
    for count, (cards, path) in enumerate([("90/132", target), ("90/114", target)], 1):
        stand_in(tunes, path, cards=cards, exclusive=tmp_path / "lock", bytes=0)
        assert len(sql(cache_path, "SELECT key FROM findings")) == count
        cache.remove(cache.entries()[0].id)
    stand_in(tunes, "", cards="90/132", driver=12080, bytes=0)


class Interface:
    """An array that says it is on a card. For the stand-in, host memory is."""

    def __init__(self, array, **changes):
        self.array, self.__cuda_array_interface__ = array, array.__array_interface__ | changes


def borrows_and_lends():
    with gpucache.load(absolute()) as model:
        shifted, y = np.concatenate([[0], X.ravel()], dtype=X.dtype)[1:].reshape(X.shape), np.zeros_like(X)
        for x in (X, shifted):
            y[...] = 0
            model.enqueue(Interface(x), outputs=Interface(y))
            assert_array_equal(y, X)
        result = model.enqueue(X + 1)["y"]
        again = gpucache.DeviceTensor(result.descriptor, memory=result)
        assert again.__cuda_array_interface__["data"] == result.__cuda_array_interface__["data"]
        assert_array_equal(again.download(), X + 1)
        for x, output, message in [
            (Interface(X.astype(np.float64)), None, "the input 'x' takes float32 .* a dense float64"),
            (Interface(X.astype(">f4")), None, "a dense >f4"),
            (Interface(X[:1]), None, r"given a dense float32 \[1, 512\]"),
            (Interface(np.asfortranarray(X)), None, "row-major"),
            (Interface(X, mask=X), None, "masked"),
            (Interface(X), Interface(X), "would overwrite the input"),
            (X, Interface(y, data=(y.ctypes.data, True)), "may not write"),
            (X, y, "takes a device tensor"),
            (gpucache.DeviceTensor.of(X, device="cuda:1"), None, "another card"),
            (gpucache.DeviceTensor.of(X, device="opencl"), None, "was given a tensor on"),
        ]:
            with pytest.raises(gpucache.InputError, match=message):
                model.enqueue(x, outputs=output)
    with pytest.raises(gpucache.InputError, match="is on cuda:1, but was given memory of cuda:0"):
        gpucache.DeviceTensor(result.descriptor, device="cuda:1", memory=result)
    with pytest.raises(gpucache.InputError, match=r"the input 'x' is on .* memory of a cuda device"):
        gpucache.load(absolute(), device="opencl").run(Interface(X))


def test_other_libraries_arrays_are_checked_and_used_in_place(stand_in):
    stand_in(borrows_and_lends, cards="90/132 90/114")


def moves_much(count):
    x = np.arange(count, dtype=np.float32)
    with gpucache.load(absolute(x.shape)) as model:
        assert_array_equal(model.run(x[::-1])["y"], x[::-1])
        assert_array_equal(model.enqueue(x)["y"].download(), x)


def test_large_arrays_go_round_the_ring(stand_in):
    stand_in(moves_much, 9_000_001, bytes=4 * 9_000_001)


def sends_less_to_the_same_address():
    with (backend := find_device("cuda").backend()).active():
        memory = backend.allocate(2 * LARGE)
        backend.write_later(memory, np.full(2 * LARGE, 1, np.uint8))
        backend.fill(memory, 0, 2 * LARGE)
        backend.write_later(memory, np.full(LARGE, 2, np.uint8))
        assert_array_equal(np.frombuffer(backend.read(memory, 2 * LARGE), np.uint8), np.repeat([2, 0], LARGE))


def test_an_address_may_pass_to_an_input_of_another_size(stand_in):
    stand_in(sends_less_to_the_same_address)


def records_a_graph_for_a_size_that_stays():
    graphs = []
    instantiate, destroy = cuda.cuGraphInstantiateWithFlags, cuda.cuGraphExecDestroy
    cuda.cuGraphInstantiateWithFlags = lambda *arguments: graphs.append(instantiate(*arguments))
    cuda.cuGraphExecDestroy = lambda graph: destroy(graph) or graphs.pop()
    with gpucache.load(absolute(), shapes=(2, gpucache.Dim("n", X.shape[1], min=300))) as model:
        for lengths, count in ((range(300, 320), 0), ([333] * 9, 1), ([444] * 9, 1)):
            for turn, length in enumerate(lengths):
                assert_array_equal(model.run(X[:, :length] + turn)["y"], X[:, :length] + turn)
            assert len(graphs) == count


def test_changing_sizes_take_no_graph_and_old_graphs_are_freed(stand_in):
    stand_in(records_a_graph_for_a_size_that_stays)
