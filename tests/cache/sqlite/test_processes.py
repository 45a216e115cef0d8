"""The cache among other processes, and on disks that fail."""

import ctypes
import logging
import os
import resource
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from itertools import pairwise

import pytest

import gpucache
from gpucache.cache import chunks
from gpucache.cache.sqlite import database, writer
from gpucache.cache.sqlite.locks import locked
from gpucache.cache.sqlite.store import Store
from gpucache_schema.payload import CHUNK_SIZE
from support.caching import elsewhere, factor, finish, footprint, loads, scaling, sql, start

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses prctl")


def without_privileges():
    """For `preexec_fn`: root's child is then bound by permissions, as any other user's is."""
    pr_set_securebits, secbit_noroot = 28, 1
    if os.geteuid() == 0 and ctypes.CDLL(None).prctl(pr_set_securebits, secbit_noroot, 0, 0, 0):
        raise OSError("cannot give up root's privileges")


def test_eight_processes_on_a_new_path_compile_once(net, tmp_path):
    path = tmp_path / "not" / "yet" / "cache.db"
    code = f"gpucache.load; print(file=sys.stderr, flush=True); sys.stdin.read(); outcome({str(net)!r})"
    gate, opener = os.pipe()
    processes = [start(code, {"GPUCACHE_PATH": path}, stdin=gate) for _ in range(8)]
    for process in processes:
        process.stderr.readline()
    os.close(opener)
    os.close(gate)
    reports = [finish(process) for process in processes]
    assert [(report["factor"], report["warnings"]) for report in reports] == [(2, [])] * 8
    assert sorted((report["hit"], report["compiled_kernels"]) for report in reports) == [(False, 1)] + [(True, 0)] * 7
    assert len(gpucache.Cache(path).entries()) == 1


def test_nobody_waits_for_a_killed_compiler(cache, tmp_path, monkeypatch):
    (tmp_path / "new.tflite").write_bytes(scaling(4))
    hang = "lambda *_: (print(flush=True), __import__('time').sleep(600))"
    with start(f"gpucache.load({str(tmp_path / 'new.tflite')!r}, progress={hang})") as process:
        assert process.stdout.readline() == "\n"
        process.kill()
    # With no patience at all, a lock that was still held would be an error.
    monkeypatch.setattr("gpucache.cache.sqlite.locks.TIMEOUT", 0)
    (name,) = {file.name for file in database.beside(cache.path, "-locks").iterdir()} - {"write"}
    with locked(cache.path, name):
        pass
    assert loads(scaling(4), 4).origin == "compiled"


def test_a_load_says_that_it_waits_for_another(cache, tmp_path, caplog, monkeypatch):
    (tmp_path / "new.tflite").write_bytes(scaling(4))
    pause = "lambda *_: (print(flush=True), sys.stdin.read())"
    with start(f"gpucache.load({str(tmp_path / 'new.tflite')!r}, progress={pause})", stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "\n"

        def let_it_go_on(record):
            if "waiting, as another load is compiling it" in record.getMessage():
                process.stdin.close()
            return True

        monkeypatch.setattr(caplog.handler, "filters", [let_it_go_on])
        with caplog.at_level(logging.INFO, "gpucache"):
            assert loads(tmp_path / "new.tflite", 4).hit


def test_a_full_disk_leaves_no_partial_entry(cache, net, tmp_path):
    (tmp_path / "large.tflite").write_bytes(scaling(3, width=8 << 20))
    rows, room = footprint(cache.path)[0], writer.BATCH + CHUNK_SIZE
    stored = sql(cache.path, "SELECT * FROM chunks ORDER BY digest")
    report = elsewhere(
        f"outcome({str(tmp_path / 'large.tflite')!r})",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert (report["factor"], report["entry"], len(report["warnings"])) == (3, "", 1)
    assert "cannot use the cache" in report["warnings"][0]
    assert footprint(cache.path)[0] | {"findings": 0} == rows | {"findings": 0}
    assert sql(cache.path, "SELECT * FROM chunks ORDER BY digest") == stored
    # The file has given back every free page. Its size may still differ, as SQLite need not join pages that it split.
    assert sql(cache.path, "PRAGMA freelist_count") == [(0,)]
    assert cache.check() == []
    assert loads(net, 2).hit


@linux_only
def test_a_filled_cache_in_a_read_only_folder_hits(cache, net):
    cache.path.chmod(0o444)
    cache.path.parent.chmod(0o555)
    report = elsewhere(f"outcome({str(net)!r}, compile=False)", preexec_fn=without_privileges)
    assert (report["hit"], report["factor"], report["warnings"]) == (True, 2, [])
    assert os.listdir(cache.path.parent) == ["cache.db"]


@linux_only
def test_an_unwritable_home_runs_uncached(net, tmp_path):
    home = tmp_path / "home"
    home.mkdir(0o555)
    env = {"HOME": home, "GPUCACHE_PATH": None, "XDG_CACHE_HOME": None, "POCL_CACHE_DIR": None}
    report = elsewhere(f"outcome({str(net)!r})", env, preexec_fn=without_privileges)
    assert (report["factor"], report["entry"], len(report["warnings"])) == (2, "", 1)
    assert "Permission denied" in report["warnings"][0]
    assert os.listdir(home) == []


def test_new_files_are_writable_by_their_owner_alone(seed, tmp_path):
    umask = os.umask(0)
    try:
        cache = gpucache.Cache(tmp_path / "new" / "cache.db", layers=[seed])
        gpucache.precompile(scaling(3), cache=cache, tune="off", output=tmp_path / "net.gpum")
        cache.export(tmp_path / "export.db")
    finally:
        os.umask(umask)
    files = list(tmp_path.rglob("*"))
    assert len(files) >= 6
    assert [file for file in files if file.stat().st_mode & (stat.S_IWGRP | stat.S_IWOTH)] == []


def test_a_hit_is_counted_without_the_write_lock(cache, net, monkeypatch):
    monkeypatch.setattr(database.time, "sleep", lambda _: pytest.fail("a hit waited"))
    with closing(sqlite3.connect(cache.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert loads(net, 2).hit
    with closing(sqlite3.connect(database.beside(cache.path, "-usage"))) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert loads(net, 2).hit
    assert cache.stats().hits == 1


def test_a_large_entry_is_written_and_read_a_piece_at_a_time(cache, net, monkeypatch):
    """Hits get their turn between a write's transactions, and a reader never holds more than its window."""
    large, sizes, fetched = scaling(3, width=8 << 20), [cache.path.stat().st_size], []
    transaction, fetch = writer.Writer._transaction, Store.fetch

    def after_a_hit(self):
        assert loads(net, 2).hit
        sizes.append(cache.path.stat().st_size)
        return transaction(self)

    monkeypatch.setattr(writer, "BATCH", CHUNK_SIZE)
    with monkeypatch.context() as patch:
        patch.setattr(writer.Writer, "_transaction", after_a_hit)
        loads(large, 3)
    assert sizes[-1] > 8 * CHUNK_SIZE
    assert max(after - before for before, after in pairwise(sizes)) < 1.1 * CHUNK_SIZE

    monkeypatch.setattr(chunks, "WINDOW", 2 * CHUNK_SIZE)
    monkeypatch.setattr(
        Store, "fetch", lambda self, wanted: fetched.append(sum(wanted.values())) or fetch(self, wanted)
    )
    assert loads(large, 3).hit
    assert max(fetched[1:]) <= 2 * CHUNK_SIZE and sum(fetched[1:]) < 8.5 * CHUNK_SIZE


def test_an_entry_evicted_while_it_is_read_is_a_miss(cache, monkeypatch):
    loads(scaling(3), 3)
    cache.pin(cache.entries()[-1].id)
    parts = Store.parts

    def then_evicted(self, entry):
        opened = parts(self, entry)
        monkeypatch.setattr(Store, "parts", parts)
        cache.prune(max_size=0)
        return opened

    monkeypatch.setattr(chunks, "WINDOW", 0)
    monkeypatch.setattr(Store, "parts", then_evicted)
    assert loads(scaling(3), 3).reason == "evicted while it was being read"


def test_a_loaded_model_outlives_its_cache(cache, net):
    with gpucache.load(net) as model:
        shutil.rmtree(cache.path.parent)
        assert factor(model) == 2
        assert model.compiled.catalog.read()


def test_a_hit_does_the_same_work_among_many_entries(cache, net, monkeypatch):
    connect, steps = database.connect, []

    def counting(*arguments):
        connection = connect(*arguments)
        connection.set_progress_handler(lambda: steps.append(1), 1)
        return connection

    def work():
        steps.clear()
        assert loads(net, 2).hit
        return len(steps)

    monkeypatch.setattr(database, "connect", counting)
    work()
    among_few = work()
    many = "WITH RECURSIVE n(i) AS (VALUES (1) UNION SELECT i + 1 FROM n WHERE i < 10000)"
    sql(cache.path, f"{many} INSERT INTO entries (id, model) SELECT i, (SELECT min(model) FROM entries) FROM n")
    sql(cache.path, f"{many} INSERT INTO chunks SELECT randomblob(32), x'00' FROM n")
    assert work() <= among_few + 20
