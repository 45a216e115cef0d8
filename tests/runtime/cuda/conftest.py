import os
import shutil
import subprocess
from pathlib import Path

import pytest

from gpucache_runtime import DeviceError, find_device
from support import nvidia, vulkan
from support.processes import in_new_process


@pytest.fixture(scope="session")
def cuda():
    """A real card."""
    try:
        return find_device("cuda")
    except DeviceError:
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture
def net(tmp_path):
    """The path of `absolute()`."""
    (tmp_path / "net.tflite").write_bytes(nvidia.absolute())
    return str(tmp_path / "net.tflite")


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory):
    """Calls a function in a process whose libcuda is support/libcuda.c. Keywords are that file's settings."""
    if not shutil.which("gcc") or find_device().is_nvidia:
        pytest.skip("needs gcc, and a machine whose OpenCL does not use libcuda")
    folder, source = tmp_path_factory.mktemp("libcuda"), Path(nvidia.__file__).with_name("libcuda.c")
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", folder / "libcuda.so.1", source], check=True)

    def call(function, *arguments, **settings):
        settings = {
            f"STAND_IN_{name.upper()}": value for name, value in ({"bytes": nvidia.X.nbytes} | settings).items()
        }
        path = os.pathsep.join(filter(None, [str(folder), os.environ.get("LD_LIBRARY_PATH")]))
        in_new_process(function, *arguments, LD_LIBRARY_PATH=path, **vulkan.only(folder / "none"), **settings)

    return call
