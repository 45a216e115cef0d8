"""Builds vulkan_driver.c around lavapipe. As a script, it takes a folder and prints the driver's manifest."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from gpucache_runtime.drivers.vulkan import slang

needs_slang = pytest.mark.skipif(not slang.library_path(), reason="needs the `vulkan` extra")


def only(manifest):
    """The settings under which the loader knows this driver alone. Older loaders read the second."""
    return {"VK_DRIVER_FILES": str(manifest), "VK_ICD_FILENAMES": str(manifest)}


def lavapipe():
    """The manifest of the one that the loader is told to use, or else the system's. None without one."""
    named = [Path(path) for path in os.environ.get("VK_ICD_FILENAMES", "").split(os.pathsep)]
    manifests = [*named, *Path("/usr/share/vulkan/icd.d").glob("*.json")]
    return next((path for path in manifests if path.name.startswith("lvp_icd")), None)


def build_posing_driver(folder):
    manifest = json.loads(lavapipe().read_text())
    library, source = folder / "libposing.so", Path(__file__).with_name("vulkan_driver.c")
    real = f'-DREAL="{manifest["ICD"]["library_path"]}"'
    subprocess.run(["gcc", "-shared", "-fPIC", "-Wall", "-Werror", real, "-o", library, source], check=True)
    manifest["ICD"]["library_path"] = str(library)
    (folder / "posing.json").write_text(json.dumps(manifest))
    return folder / "posing.json"


if __name__ == "__main__":
    print(build_posing_driver(Path(sys.argv[1])))
