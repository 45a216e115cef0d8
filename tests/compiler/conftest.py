import pytest

from gpucache.build.features import FeatureQuery
from gpucache.build.workers import Workers
from gpucache_runtime import find_device
from gpucache_runtime.drivers.registry import drivers
from support.graphs import DictMemo


@pytest.fixture(scope="module", params=["opencl", "cuda", "vulkan"])
def device(request):
    """The default hardware, through each driver that has a compiler for it."""
    found = find_device().through(drivers()[request.param])
    if not found or found.compiler.obstacle(found.adapter):
        pytest.skip(f"{request.param} does not see the default device, or has no compiler")
    return found


@pytest.fixture(scope="module")
def features(device):
    with Workers(device) as workers:
        return FeatureQuery(workers, DictMemo()).result()
