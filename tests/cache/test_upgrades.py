"""Entries serve across upgrades, unless they are known to be wrong."""

import logging
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

import gpucache
from gpucache.cache import withdrawals
from gpucache.cache.entry import Entry
from gpucache_runtime import Device, find_device
from gpucache_schema import DeviceIdentity, NewerFormatError
from gpucache_tools.main import main
from support import faults
from support.caching import loads, other_driver, scaling, sql
from support.litert import fault, invoke, reference

ANOTHER = "compiled by another version of gpucache"


@pytest.fixture
def upgrade(monkeypatch):
    return lambda: monkeypatch.setattr("gpucache.api.options.compiler_fingerprint", lambda: "7.0.0+edited")


def test_an_entry_serves_after_an_upgrade_until_precompile_renews_it(cache, net, upgrade):
    old = loads(net, 2)
    upgrade()
    for report in (loads(net, 2), loads(net, 2, compile=False), gpucache.explain(net)):
        assert (report.hit, report.entry, report.reason) == (True, old.entry, ANOTHER)
    renewed = gpucache.precompile(net, tune="off")
    assert (renewed.action, renewed.reason) == ("compile", ANOTHER)
    report = loads(net, 2)
    assert (report.hit, report.entry, report.reason) == (True, renewed.entry, "")
    assert gpucache.precompile(net, tune="off").hit


def test_a_remote_serves_after_an_upgrade(folder, machine, upgrade):
    upgrade()
    cache = machine()
    assert [loads(scaling(3), 3, cache=cache).origin for _ in range(2)] == ["remote", "cache"]


@pytest.mark.opencl
def test_the_version_is_no_reason_for_another_miss(cache, net, upgrade):
    upgrade()
    assert gpucache.explain(net, precision="mixed").reason == "only cached for precision fp32"
    device = other_driver(driver_version="next")
    assert [loads(net, 2, device=device).action for _ in range(2)] == ["rebuild", "hit"]


def test_an_entry_of_a_newer_format_is_left_for_those_who_can_read_it(cache, net, upgrade, monkeypatch):
    [newer], decode = cache.entries(), Entry.decode

    def refusing(entry, parts):
        if entry.id == newer.id:
            raise NewerFormatError("format 99")
        return decode(entry, parts)

    monkeypatch.setattr(Entry, "decode", refusing)
    upgrade()
    report = loads(net, 2)
    assert (report.action, report.reason) == ("compile", "only cached in the format of a newer gpucache")
    assert {entry.id for entry in cache.entries()} == {newer.id, report.entry}


@pytest.fixture
def golden(tmp_path):
    return Path(shutil.copytree(Path(__file__).parents[1] / "golden" / "withdrawn", tmp_path / "golden"))


@pytest.fixture
def identity(golden):
    """That of the device which release 0.1 compiled them on."""
    names = list(DeviceIdentity.__dataclass_fields__)
    return DeviceIdentity(*sql(golden / "cache.db", f"SELECT {', '.join(names)} FROM entries")[0])


def test_only_the_forms_that_were_wrong_are_withdrawn(golden, identity, card):
    cache = gpucache.Cache(golden / "cache.db")
    assert {Path(entry.file).stem for entry in cache.entries() if entry.withdrawn} == faults.WRONG.keys()
    options = {"cache": cache, "device": Device(card.adapter, replace(card.info, identity=identity))}
    for name in faults.RIGHT:
        assert gpucache.explain(golden / f"{name}.tflite", **options).reason == ANOTHER
    for name in faults.WRONG:
        miss, hit = (gpucache.explain(golden / f"{name}.tflite", compile=may, **options) for may in (True, False))
        assert (miss.action, hit.action, miss.reason) == ("compile", "hit", hit.reason)
        assert miss.reason.startswith("withdrawn: compiled by an earlier gpucache, whose ")
    listed = CliRunner().invoke(main, ["list", "--cache", str(cache.path)]).output
    assert (listed.count("withdrawn"), listed.count("other compiler")) == (len(faults.WRONG), len(faults.RIGHT))


@pytest.mark.parametrize("name", faults.WRONG)
def test_a_withdrawn_entry_serves_with_a_warning_only_where_nothing_may_be_compiled(golden, identity, name):
    if replace(find_device().info.identity, host_architecture=identity.host_architecture) != identity:
        pytest.skip("it was made on another device or driver")
    source, cache, feeds = golden / f"{name}.tflite", golden / "cache.db", faults.WRONG[name]().feeds
    (wanted,) = invoke(reference(source.read_bytes()), feeds.values())
    with pytest.warns(gpucache.CacheWarning, match=f"'{name}.tflite' runs, but is withdrawn"):
        old = gpucache.load(source, cache=cache, compile=False)
    if "avx512f" in Path("/proc/cpuinfo").read_text():  # That release did not record what its machine code needs.
        assert fault(*old.run(feeds).values(), wanted)
    for action in ("compile", "hit"):
        with gpucache.load(source, cache=cache) as model:
            assert (model.report.action, fault(*model.run(feeds).values(), wanted)) == (action, "")
    assert gpucache.Cache(cache).stats().misses == {"withdrawn": 1}


def test_an_entry_that_might_be_withdrawn_is_decoded_once(cache, net, upgrade, monkeypatch):
    decoded, decode = [], Entry.decode
    monkeypatch.setattr(Entry, "decode", lambda entry, parts: decoded.append(entry) or decode(entry, parts))
    monkeypatch.setattr(withdrawals, "FAULTS", [withdrawals.Fault((7,), ("MUL",), lambda _: False, "")])
    upgrade()
    assert loads(net, 2).hit and len(decoded) == 1


@pytest.mark.opencl
def test_a_withdrawn_entry_or_file_warns_whether_it_hits_or_is_rebuilt(cache, net, upgrade, monkeypatch):
    gpum = net.with_suffix(".gpum")
    gpucache.precompile(net, name="net", output=gpum, tune="off")
    monkeypatch.setattr(withdrawals, "FAULTS", [withdrawals.Fault((7,), ("MUL",), lambda _: True, "MUL is wrong")])
    upgrade()
    for device, action in ((None, "hit"), (other_driver(driver_version="next"), "rebuild")):
        for source, name in ((None, "net"), (gpum, None)):
            with pytest.warns(gpucache.CacheWarning, match="is withdrawn.*MUL is wrong") as caught:
                assert loads(source, 2, name=name, device=device).action == action
            assert len(caught) == 1


def test_the_log_has_the_device_each_hit_and_each_miss(cache, net, caplog):
    with caplog.at_level(logging.INFO, "gpucache"):
        hit = loads(net, 2)
        loads(net, 2, shapes=(2, 1024))
    device, found, _, missed, built = caplog.messages
    assert device == f"'net.tflite': the device is {hit.device}"
    assert found.startswith("'net.tflite': hit in the cache, after 0.")
    assert missed == "'net.tflite': miss (only cached for batch 1); compiling"
    assert built.startswith("'net.tflite': compiled in ")
