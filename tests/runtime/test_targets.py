"""Precompiling for GPUs that are not here."""

import json

import pytest

import gpucache
from gpucache_runtime import find_device
from gpucache_runtime.drivers.cuda.architectures import describe
from gpucache_runtime.drivers.registry import drivers
from gpucache_runtime.targets import MAX_FILE_SIZE, absent_device, export_target, find_target
from support import cubins
from support.caching import loads, other_driver, scaling
from support.graphs import opencl_device
from support.nvidia import absolute, needs_nvrtc, skip_unless_nvrtc_knows
from support.samples import classifier

ORIN = describe("Orin", "sm_87", "13.0", multiprocessors=16, memory=32 << 30)


@pytest.fixture
def exported():
    return export_target(absent_device(drivers()["cuda"], ORIN))


@pytest.mark.parametrize("architecture", cubins.REGISTERS_OF_A_BLOCK)
def test_a_file_is_built_within_the_limits_of_its_architecture(architecture, tmp_path):
    skip_unless_nvrtc_knows(architecture)
    model = cubins.build_and_check(classifier(), architecture, tmp_path, precision="fp16")
    assert model.device.identity.device_name == architecture


@needs_nvrtc
def test_each_target_has_an_entry_that_explain_finds():
    for target in ("sm_75", "sm_90"):
        assert not gpucache.precompile(absolute(), target=target).hit
    assert gpucache.precompile(absolute(), target=" SM_90a").hit
    assert gpucache.explain(absolute(), target="sm_75").hit
    assert "not for sm_87" in gpucache.explain(absolute(), target="sm_87").reason
    assert len(gpucache.Cache().entries()) == 2
    assert gpucache.Cache().check() == []


@needs_nvrtc
def test_a_file_for_a_card_does_not_run_on_other_hardware(tmp_path):
    gpucache.precompile(absolute(), target="sm_87", output=tmp_path / "net.gpum", cache=False)
    with pytest.raises(gpucache.Error, match="sm_87") as raised:
        gpucache.load(tmp_path / "net.gpum")
    assert find_device().target.identity.device_name in str(raised.value)


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (gpucache.precompile, {"target": "sm_35"}, "'sm_35' is neither a file .* nor one of sm_53, .*sm_120"),
        (gpucache.precompile, {"target": ["sm_75", "sm_87"]}, "target is one name"),
        (gpucache.precompile, {"target": "sm_87", "device": "cpu"}, "either a device or a target"),
        (gpucache.precompile, {"target": "sm_87", "tune": "quick"}, "takes no tune"),
        (gpucache.load, {"target": "sm_87"}, "target= is for precompile"),
    ],
)
def test_a_mistake_is_named(function, options, message):
    with pytest.raises(gpucache.Error, match=message):
        function(absolute(), **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_exported_card_is_read_however_a_shell_saved_it(exported, encoding, tmp_path):
    (tmp_path / "orin.json").write_text(exported + "\n", encoding, newline="\r\n")
    assert find_target(tmp_path / "orin.json").info == ORIN


@needs_nvrtc
def test_an_exported_card_shares_the_entry_of_its_architecture(exported, tmp_path):
    (tmp_path / "orin.json").write_text(exported)
    gpucache.precompile(absolute(), target=tmp_path / "orin.json")
    assert gpucache.explain(absolute(), target="sm_87").hit


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: "", "is no target file"),
        (lambda text: text[:100], "is no target file"),
        (lambda text: "[" * 50000, "is no target file"),
        (lambda text: json.dumps([json.loads(text)]), "is no target file"),
        (lambda text: text + " " * MAX_FILE_SIZE, "larger than"),
        (lambda text: text.replace('"gpucache_target": 1', '"gpucache_target": 2'), "a newer gpucache"),
        (lambda text: text.replace('"compute_units"', '"units"'), "it lacks 'compute_units'"),
        (lambda text: text.replace('"compute_units": 16', '"compute_units": "16"'), "its compute_units is '16'"),
        (lambda text: text.replace("Orin", "\\u001b[2J"), r"its device_name is '\\x1b"),
        (lambda text: text.replace("sm_87", "sm_87 -G"), "NVRTC"),
    ],
)
def test_a_bad_file_says_what_is_wrong(exported, change, message, tmp_path):
    (tmp_path / "orin.json").write_text(change(exported))
    with pytest.raises(gpucache.Error, match=message):
        gpucache.precompile(absolute(), target=tmp_path / "orin.json")


def test_an_opencl_device_is_a_target_only_where_it_is_present(tmp_path):
    path, device = tmp_path / "device.json", opencl_device()
    path.write_text(export_target(device))
    gpucache.precompile(scaling(2), target=path)
    assert loads(scaling(2), 2, device=device, compile=False).hit
    path.write_text(export_target(other_driver(device_name="Mali-G78")))
    with pytest.raises(gpucache.DeviceError, match="describes Mali-G78") as raised:
        gpucache.precompile(scaling(2), target=path)
    assert str(device) in str(raised.value)
