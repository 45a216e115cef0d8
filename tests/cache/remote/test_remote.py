"""Sharing entries: pushes and pulls, exports and imports, and whom they trust."""

import json
import os
import shutil
import socket
import stat
import threading
from contextlib import suppress

import pytest

import gpucache
from gpucache import CacheError, CacheWarning
from support import servers
from support.caching import flip_a_bit, loads, other_driver, scaling, sql, weights
from support.fleet import compiles_locally, serves_a_fleet

pytest.importorskip("obstore")


@pytest.mark.opencl
def test_a_shared_folder(folder, machine):
    serves_a_fleet(machine, folder)
    assert [entry.names for entry in machine(remote=folder.as_uri()).pull(device=other_driver())] == [("three",)]
    assert len(machine().pull()) == 1
    assert machine().pull(device=other_driver(device_name="Adreno")) == []


def test_read_only_http(folder, machine, key):
    with servers.http_server(folder.parent) as address:
        serves_a_fleet(machine, f"{address}/remote")
        with pytest.raises(CacheError, match="read-only"):
            gpucache.Cache(remote=address).push(key=key)
        with pytest.raises(CacheError, match="cannot be listed"):
            machine(remote=address).pull()


@pytest.mark.skipif(not shutil.which("weed"), reason="needs SeaweedFS")
def test_an_s3_bucket(cache, machine, key, seed, tmp_path_factory, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    with servers.seaweedfs(tmp_path_factory.mktemp("s3"), "models") as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("GPUCACHE_REMOTE_TIMEOUT", "60")
        gpucache.precompile(scaling(3), name="three", tune="off")
        assert len(gpucache.Cache(remote="s3://models/fleet").push(key=key)) == 2
        serves_a_fleet(machine, "s3://models/fleet")
        assert len(machine(remote="s3://models/fleet").pull()) == 2
        compiles_locally(machine, seed, "no such bucket", remote="s3://other")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not the secret")
        compiles_locally(machine, seed, "failed", remote="s3://models/fleet")


@pytest.mark.opencl
def test_a_remote_entry_of_an_older_driver_is_rebuilt(folder, machine):
    report = loads(None, 3, name="three", cache=machine(), device=other_driver(driver_version="999.1"))
    assert (report.origin, report.reason.split()[:2]) == ("rebuilt", ["driver", "changed"])


def test_pull_follows_a_name_that_moved(folder, machine, key):
    cache = machine()
    loads(None, 3, name="three", cache=cache)
    gpucache.precompile(scaling(4), name="three", tune="off")
    gpucache.Cache(remote=folder).push("three", key=key)
    loads(None, 3, name="three", cache=cache)
    cache.pull("three")
    loads(None, 4, name="three", cache=cache)


def test_only_a_trusted_signature_is_accepted(folder, machine, seed, tmp_path):
    stranger = gpucache.keygen(tmp_path / "stranger.key")
    for keys in ([], [stranger]):
        compiles_locally(machine, seed, "not among GPUCACHE_TRUSTED_KEYS", trusted_keys=keys)
    with pytest.warns(CacheWarning, match="the name 'three' is signed by"), pytest.raises(gpucache.CacheMiss):
        gpucache.load(name="three", cache=machine(trusted_keys=[stranger]))
    with pytest.raises(CacheError, match="needs a signing key"):
        gpucache.Cache(remote=folder).push()
    gpucache.Cache(remote=folder, allow_unsigned=True).push("three")
    compiles_locally(machine, seed, "is not signed")
    with pytest.raises(CacheError, match="is not signed"):
        machine().pull()
    assert loads(scaling(3), 3, cache=machine(allow_unsigned=True)).origin == "remote"


def test_a_lying_remote_costs_a_warning(folder, machine, seed, key, net):
    [index] = folder.rglob("index.json")
    [chunk] = (file for file in folder.glob("v1/chunks/*/*") if file.read_bytes() == weights(3).tobytes())
    [row] = json.loads(index.read_text())
    gpucache.Cache(remote=folder).push(net, key=key)
    [other] = (json.loads(file.read_text())[0] for file in folder.rglob("index.json") if file != index)
    lies = [
        (chunk, flip_a_bit(chunk.read_bytes()), "does not match its digest"),
        (chunk, bytes(1 << 20), "larger than it can be"),
        (index, json.dumps([row | {"head": other["head"]}]).encode(), "does not match its signature"),
        (
            index,
            json.dumps([other | {"model": row["model"], "id": row["id"]}]).encode(),
            "does not match its signature",
        ),
        (index, b"<html>Please sign in</html>", "something else"),
        (index, b"[" * 100_000, "something else"),
        (index, b"[7]", "bad index"),
    ]
    for file, lie, warning in lies:
        truth = file.read_bytes()
        file.write_bytes(lie)
        compiles_locally(machine, seed, warning)
        file.write_bytes(truth)
    chunk.write_bytes(flip_a_bit(chunk.read_bytes()))
    gpucache.Cache(remote=folder).push("three", key=key, force=True)
    assert loads(scaling(3), 3, cache=machine()).origin == "remote"


def test_an_absent_or_slow_remote_costs_a_bounded_wait(machine, seed, tmp_path):
    compiles_locally(machine, seed, "failed", remote=tmp_path / "unmounted")
    with socket.socket() as ours:
        ours.bind((servers.HOST, 0))
        address = f"{servers.HOST}:{ours.getsockname()[1]}"
        compiles_locally(
            machine, seed, f"remote http://{address} (failed|is too slow)", remote=f"http://me:secret@{address}"
        )
        ours.listen()
        compiles_locally(machine, seed, "too slow", remote=f"http://{address}", remote_timeout=0.2)

    over = threading.Event()

    class Trickle(servers.Files):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", "1000000")
            self.end_headers()
            with suppress(OSError):
                while not over.wait(0.02):
                    self.wfile.write(b" ")

    with servers.http_server(tmp_path, Trickle) as address:
        compiles_locally(machine, seed, "too slow", remote=address, remote_timeout=0.2)
        over.set()


def test_export_and_import(cache, machine, key, net, tmp_path):
    gpucache.precompile(scaling(3), name="three", tune="off")
    signed, unsigned = tmp_path / "signed.db", tmp_path / "unsigned.db"
    assert len(cache.export(signed, "three", key=key)) == 1 and len(cache.export(unsigned)) == 2

    target = machine(remote="")
    with pytest.raises(CacheError, match="not signed"):
        target.import_(unsigned)
    assert not target.path.exists()
    assert [entry.names for entry in target.import_(signed)] == [("three",)]
    assert loads(None, 3, name="three", cache=target, compile=False).origin == "cache"
    assert len(machine(allow_unsigned=True).import_(unsigned)) == 2
    assert loads(net, 2, cache=machine(layers=[unsigned])).origin == "layer"

    sql(signed, "UPDATE entries SET tune = 'full'")
    with pytest.raises(CacheError, match="does not match its signature"):
        machine().import_(signed)
    sql(unsigned, "CREATE VIEW anything AS SELECT 1")
    with pytest.raises(CacheError, match="views"):
        machine(allow_unsigned=True).import_(unsigned)
    for occupied in (cache.path, target.path, net):
        with pytest.raises(CacheError, match="choose another name"):
            cache.export(occupied)
    for junk in (net, tmp_path / "absent.db", tmp_path):
        with pytest.raises(CacheError):
            target.import_(junk)


def test_importing_a_gpum_file_is_an_explicit_choice(cache, machine, net, tmp_path):
    gpucache.precompile(net, output=tmp_path / "net.gpum", tune="off")
    with pytest.raises(CacheError, match="no signature"):
        machine().import_(tmp_path / "net.gpum")
    target = machine(allow_unsigned=True)
    target.import_(tmp_path / "net.gpum", name="two")
    assert loads(net, 2, cache=target).hit and loads(None, 2, name="two", cache=target).hit


def test_key_files(folder, machine, key, tmp_path):
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    private, public = key.read_text(), key.with_suffix(".key.pub").read_text()
    with pytest.raises(CacheError, match="never overwritten"):
        gpucache.keygen(key)
    assert key.read_text() == private
    for encoding in ("utf-8-sig", "utf-16"):
        (tmp_path / "trusted").write_text(f"# the build machine\n\n{public.upper()}", encoding, newline="\r\n")
        (tmp_path / "saved.key").write_text(private, encoding, newline="\r\n")
        gpucache.Cache(remote=folder).push("three", key=tmp_path / "saved.key")
        assert machine(trusted_keys=[tmp_path / "trusted"]).pull("three")
    with pytest.raises(CacheError, match="must hold public keys"):
        machine(trusted_keys=[key]).pull("three")
    with pytest.raises(CacheError, match="not an unencrypted Ed25519 private key"):
        gpucache.Cache(remote=folder).push(key=f"{key}.pub")
