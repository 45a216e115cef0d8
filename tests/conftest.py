"""Keeps every test away from the user's cache and settings, and skips GPU tests where there is no GPU."""

import os

import pytest


def pytest_addoption(parser):
    parser.addoption("--gpu-variants", action="store_true", help="The op tests take a GPU's kernels on any device.")
    parser.addoption("--precision", choices=["fp32", "mixed"], default="fp32", help="That of the op tests.")


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a GPU, and is skipped without one")
    config.addinivalue_line("markers", "slow: is left out unless -m asks for it, as CI does")
    config.addinivalue_line("markers", "opencl: its default device is the default hardware through OpenCL")


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("gpu"):
            item.fixturenames.insert(0, "gpu")
        if item.get_closest_marker("opencl"):
            item.fixturenames.insert(0, "opencl_by_default")


@pytest.fixture(scope="session", autouse=True)
def private_settings(tmp_path_factory):
    """What fixtures of a wider scope than one test see. Only the choice of device stays the user's."""
    from gpucache_runtime import find_device

    folder = tmp_path_factory.mktemp("session")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("GPUCACHE_") and name != "GPUCACHE_DEVICE":
                patch.delenv(name)
        patch.setenv("XDG_CACHE_HOME", str(folder))
        patch.setenv("GPUCACHE_PATH", str(folder / "cache.db"))
        if "GPUCACHE_DEVICE" not in os.environ and find_device().driver.name == "vulkan":
            patch.setenv("GPUCACHE_DEVICE", "opencl")  # Many tests bring OpenCL's images, memory or code.
        yield


@pytest.fixture(autouse=True)
def cache_path(tmp_path_factory, monkeypatch):
    """The default cache of this test and its child processes. The file does not exist yet."""
    path = tmp_path_factory.mktemp("cache") / "cache.db"
    monkeypatch.setenv("GPUCACHE_PATH", str(path))
    return path


@pytest.fixture(scope="session")
def card():
    """The default hardware, whatever it is, through OpenCL."""
    from support.graphs import opencl_device

    return opencl_device()


@pytest.fixture
def opencl_by_default(card, monkeypatch):
    monkeypatch.setenv("GPUCACHE_DEVICE", str(card.index))


@pytest.fixture(scope="session")
def gpu():
    """The first GPU."""
    from gpucache_runtime import devices

    for device in devices():
        if device.info.limits.gpu:
            return device
    pytest.skip("needs a GPU")
