"""A default cache that already holds a model. A folder's conftest.py imports these."""

import functools
import shutil
import warnings

import pytest

import gpucache
from gpucache.errors import CacheWarning
from gpucache_runtime import find_device
from support.caching import loads, scaling


@pytest.fixture(autouse=True)
def no_unexpected_warnings():
    with warnings.catch_warnings(action="error", category=CacheWarning):
        yield


@pytest.fixture(scope="session")
def seeds(tmp_path_factory):
    """Gives a device's cache file that holds scaling(2), and so the program of every `scaling` model."""

    @functools.cache
    def made_on(device):
        path = tmp_path_factory.mktemp("seed") / "cache.db"
        loads(scaling(2), 2, cache=path, device=device)
        return path

    return made_on


@pytest.fixture
def seed(seeds):
    return seeds(find_device())


@pytest.fixture
def cache(seed, cache_path):
    """The default cache, as a copy of the seed."""
    shutil.copy(seed, cache_path)
    return gpucache.Cache()


@pytest.fixture
def net(tmp_path):
    """scaling(2) as a file."""
    path = tmp_path / "net.tflite"
    path.write_bytes(scaling(2))
    return path
