"""Damaged entries, refused binaries, and files that are not what they should be."""

import os
import sqlite3
from contextlib import closing

import pytest

import gpucache
from gpucache import CacheWarning
from gpucache.cache.sqlite import database
from support.caching import damage_chunk, flip_a_bit, footprint, loads, scaling, sql, weights


def stored_binary(source):
    with gpucache.load(source, compile=False) as model:
        return model.compiled.programs[0].binary.read()


@pytest.mark.opencl
def test_half_a_binary_is_rebuilt_for_every_entry_that_shares_it(cache, net, driver):
    loads(scaling(3), 3)
    binary = stored_binary(net)
    damage_chunk(cache.path, binary, lambda data: data[: len(data) // 2])
    driver.binaries_seen.clear()
    assert gpucache.explain(net).reason.startswith("damaged")
    with pytest.raises(gpucache.CacheMiss, match="damaged"):
        gpucache.load(net, compile=False, executor="opencl")
    assert driver.binaries_seen == []
    report = loads(net, 2)
    assert (report.hit, report.origin, report.compiled_kernels) == (False, "rebuilt", 1)
    assert loads(scaling(3), 3).compiled_kernels == 0
    assert loads(net, 2).hit and loads(scaling(3), 3).hit and cache.check() == []


@pytest.mark.opencl
def test_a_flipped_bit_in_a_shared_weight_is_repaired(cache, net, driver):
    twin = scaling(2) + b"another file with the same weights"
    loads(twin, 2)
    damage_chunk(cache.path, weights(2).tobytes(), flip_a_bit)
    driver.binaries_seen.clear()
    with pytest.raises(gpucache.CacheMiss, match="damaged"):
        gpucache.load(net, compile=False, executor="opencl")
    assert driver.binaries_seen == []
    assert len(cache.check()) == 2
    report = loads(net, 2)
    assert (report.reason[:7], report.origin, report.compiled_kernels) == ("damaged", "compiled", 0)
    assert loads(net, 2).hit and loads(twin, 2).hit and cache.check() == []


def test_a_row_that_leads_to_another_model_is_not_believed(cache, net):
    other = loads(scaling(3), 3).entry
    sql(cache.path, "UPDATE entries SET head = (SELECT head FROM entries WHERE id = ?)", other)
    assert loads(net, 2).reason.startswith("damaged")


@pytest.mark.opencl
def test_a_refused_binary_is_rebuilt(cache, net, driver):
    driver.refusals = 1
    report = loads(net, 2, executor="opencl")
    assert (report.origin, report.compiled_kernels) == ("rebuilt", 1)
    assert report.reason.startswith("the driver refused")
    assert loads(net, 2).hit


@pytest.mark.opencl
def test_a_driver_that_refuses_its_own_binaries(cache, net, driver):
    driver.refusals, contents = 100, []
    for _ in range(2):
        with pytest.warns(CacheWarning, match="refuses its own binaries"):
            loads(scaling(3), 3, executor="opencl")
        contents.append((footprint(cache.path), cache.path.read_bytes()))
    assert contents[0] == contents[1]
    with pytest.raises(gpucache.CacheMiss, match="refused"):
        gpucache.load(net, compile=False, executor="opencl")


def make_database(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE entries (id); INSERT INTO entries VALUES (1)")


@pytest.mark.parametrize("kind", ["database", "text", "newer", "folder"])
def test_what_is_not_ours_is_never_changed(seed, tmp_path, kind):
    path = tmp_path / "there"
    if kind == "database":
        make_database(path)
    elif kind == "folder":
        path.mkdir()
    else:
        path.write_bytes(seed.read_bytes() if kind == "newer" else b"my notes\n" * 100)
    if kind == "newer":
        sql(path, f"PRAGMA user_version = {database.VERSION + 1}")
    before = path.is_file() and path.read_bytes()
    cache, words = gpucache.Cache(path, layers=[seed]), {"newer": "newer", "folder": "not a regular file"}
    with pytest.warns(CacheWarning, match=words.get(kind, "not a gpucache cache")) as caught:
        assert loads(scaling(3), 3, cache=cache).entry == ""
    assert len(caught) == 1
    for act in (cache.stats, cache.clear, cache.prune, lambda: cache.check(fix=True)):
        with pytest.raises(gpucache.CacheError):
            act()
    with pytest.raises(gpucache.CacheError):
        gpucache.precompile(scaling(3), cache=cache)
    assert (path.is_file() and path.read_bytes(), os.listdir(tmp_path)) == (before, ["there"])


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: data[: len(data) // 3],
        lambda data: data[:100] + bytes(len(data) - 100),
        lambda data: bytes(4096) + data[4096:],
        lambda data: data.replace(b"CREATE TABLE uses", b"CREATE TABLE usex"),
    ],
    ids=["truncated", "blanked", "header", "schema"],
)
def test_a_corrupt_cache_is_set_aside(cache, seed, net, spoil):
    loads(net, 2)
    spoiled = spoil(cache.path.read_bytes())
    cache.path.write_bytes(spoiled)
    layered = gpucache.Cache(layers=[seed])
    with pytest.warns(CacheWarning, match="set aside"):
        assert loads(scaling(3), 3, cache=layered).reason.startswith("damaged")
    assert database.beside(cache.path, ".corrupt").read_bytes() == spoiled
    assert loads(scaling(3), 3).hit


def test_a_name_in_a_corrupt_cache_is_not_called_unknown(cache, net):
    gpucache.precompile(net, name="net", tune="off")
    os.truncate(cache.path, 20_000)
    with pytest.raises(gpucache.CacheMiss, match="the cache file is corrupt"):
        gpucache.load(name="net")


def test_an_empty_file_becomes_a_cache(cache_path, seed):
    cache_path.touch()
    loads(scaling(3), 3, cache=gpucache.Cache(layers=[seed]))
    assert loads(scaling(3), 3).hit


def test_damaged_counts_start_again(cache, net):
    database.beside(cache.path, "-usage").write_bytes(b"junk" * 1000)
    assert loads(net, 2).hit and loads(net, 2).hit
    assert cache.stats().hits == 1


def test_check_removes_only_what_is_damaged(cache, net):
    bad = loads(scaling(3), 3).entry
    damage_chunk(cache.path, weights(3).tobytes(), flip_a_bit)
    assert [(problem.entry, problem.fixed) for problem in cache.check()] == [(bad, False)]
    assert [(problem.entry, problem.fixed) for problem in cache.check(fix=True)] == [(bad, True)]
    assert cache.check() == [] and loads(net, 2).hit
    assert loads(scaling(3), 3).reason == "damaged"


def test_check_salvages_a_corrupt_database(cache, net):
    gpucache.precompile(net, name="kept", tune="off")
    cache.pin("kept")
    [(page,)] = sql(cache.path, "SELECT rootpage FROM sqlite_master WHERE name = 'departures'")
    with cache.path.open("r+b") as file:
        file.seek((page - 1) * sql(cache.path, "PRAGMA page_size")[0][0])
        file.write(b"\xff" * 64)
    with pytest.warns(CacheWarning, match="set aside"):
        (problem,) = cache.check(fix=True)
    assert "corrupt" in problem.fault and cache.check() == []
    assert loads(None, 2, name="kept").hit and cache.entries()[0].pinned
