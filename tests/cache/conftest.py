from types import SimpleNamespace

import pytest

import gpucache
from gpucache_runtime.drivers.opencl import backend
from support.cache_fixtures import cache, net, no_unexpected_warnings, seed, seeds  # noqa: F401
from support.caching import scaling


@pytest.fixture
def driver(monkeypatch):
    """Notes the binaries that this process hands to OpenCL, and has the driver refuse the next `refusals` of them."""

    spy, build = SimpleNamespace(binaries_seen=[], refusals=0), backend.build

    def spying(queue, program, binary=None):
        if binary:
            spy.binaries_seen.append(binary)
            if spy.refusals:
                spy.refusals -= 1
                binary = b"not a binary of any driver" * 40
        return build(queue, program, binary)

    monkeypatch.setattr(backend, "build", spying)
    return spy


@pytest.fixture
def key(tmp_path):
    gpucache.keygen(tmp_path / "fleet.key")
    return tmp_path / "fleet.key"


@pytest.fixture
def machine(tmp_path, key):
    """Makes the empty cache of another machine, which trusts `key`."""
    numbers = iter(range(100))
    defaults = {"trusted_keys": f"{key}.pub", "remote": tmp_path / "remote"}
    return lambda **settings: gpucache.Cache(tmp_path / f"machine{next(numbers)}.db", **defaults | settings)


@pytest.fixture
def folder(cache, key, tmp_path):  # noqa: F811
    """A remote that holds scaling(3), named "three"."""
    gpucache.precompile(scaling(3), name="three", tune="off")
    gpucache.Cache(remote=tmp_path / "remote").push("three", key=key)
    return tmp_path / "remote"
