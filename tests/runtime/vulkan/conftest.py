import shutil
from pathlib import Path

import pytest

import gpucache
from support import vulkan
from support.processes import in_new_process


@pytest.fixture(scope="session")
def posing(tmp_path_factory):
    """Calls a function in a process whose Vulkan driver is support/vulkan_driver.c, given the words for its pose."""
    if not (shutil.which("gcc") and vulkan.lavapipe() and Path("/usr/include/vulkan/vulkan.h").exists()):
        pytest.skip("needs gcc, lavapipe and Vulkan's headers")
    if any(device.info.limits.gpu for device in gpucache.devices()):
        pytest.skip("needs a machine without a GPU")
    settings = vulkan.only(vulkan.build_posing_driver(tmp_path_factory.mktemp("vulkan")))

    def call(pose, function, *arguments, **more):
        in_new_process(function, *arguments, **settings | more, VULKAN_POSES_AS=pose)

    return call
