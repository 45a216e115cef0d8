from types import SimpleNamespace

import pytest

from gpucache_schema import DeviceIdentity, DeviceInfo, DeviceLimits
from support.handmade import buffer_model, sized_model, texture_model

INFO = DeviceInfo(
    DeviceIdentity("platform", "vendor", "3.0", "device", "vendor", "1.2", "7", 64, "x86_64"),
    DeviceLimits(True, 8, 4, 256, 1 << 14, 1 << 30, 1 << 28, 128),
)


@pytest.fixture(scope="session")
def sample():
    """A model with every kind of step, for a device that need not exist."""
    return buffer_model(SimpleNamespace(info=INFO))


@pytest.fixture(scope="session")
def sample_with_images():
    return texture_model(SimpleNamespace(info=INFO))


@pytest.fixture(scope="session")
def sample_with_sizes():
    return sized_model(SimpleNamespace(info=INFO))
