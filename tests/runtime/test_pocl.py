"""PoCL aborts the process over much that can be wrong with its cache folder. A hit has to survive all of it."""

import shlex
import subprocess
import sys

import pytest

import gpucache
from gpucache_runtime.drivers.opencl.pocl.target import better_target
from support.caching import PRELUDE, elsewhere, finish, scaling

UNSHARE = ["unshare", "--map-root-user", "--mount", "sh", "-c"]


@pytest.fixture(scope="module")
def hit(card, tmp_path_factory):
    """Code that loads a model without compiling."""
    if not card.is_pocl_cpu:
        pytest.skip("needs PoCL")
    path = tmp_path_factory.mktemp("pocl") / "net.gpum"
    gpucache.precompile(scaling(2), output=path, cache=False, tune="off")
    return f"outcome({str(path)!r}, compile=False)"


def with_mounts(mounts, code, **variables):
    """Run code where each folder is a file system of its own, with these options."""
    steps = [shlex.join(["mount", "-t", "tmpfs", "-o", options, "none", str(at)]) for at, options in mounts.items()]
    if subprocess.run(shlex.join([*UNSHARE, steps[0]]), shell=True, capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    python = ["env", *(f"{name}={value}" for name, value in variables.items()), sys.executable, "-c", PRELUDE + code]
    command = [*UNSHARE, " && ".join([*steps, shlex.join(python)])]
    return finish(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))


@pytest.mark.parametrize("damage", [lambda code: code[:600], lambda code: b"", lambda code: bytes(len(code))])
def test_a_damaged_file_is_replaced(hit, tmp_path, damage):
    elsewhere(hit, {"POCL_CACHE_DIR": tmp_path})
    files = {file: file.read_bytes() for file in tmp_path.rglob("*.so")}
    for file, code in files.items():
        file.write_bytes(damage(code))
    assert elsewhere(hit, {"POCL_CACHE_DIR": tmp_path, "PATH": ""})["factor"] == 2
    assert files and all(file.read_bytes() == code for file, code in files.items())


@pytest.mark.parametrize("options", ["noexec", "size=8k", "ro"])
def test_an_unfit_folder_is_passed_over(hit, tmp_path, options):
    assert with_mounts({tmp_path: options}, hit, POCL_CACHE_DIR=tmp_path)["factor"] == 2


def test_a_miss_compiles_where_the_temporary_folder_is_noexec(hit, tmp_path):
    miss = f"outcome({scaling(2, 8)!r})"
    assert with_mounts({tmp_path: "noexec"}, miss, TMPDIR=tmp_path, POCL_CACHE_DIR=tmp_path)["factor"] == 2


def test_a_folder_that_fills_up_later_is_an_error(hit, tmp_path):
    code = f"""
import contextlib
gpucache.devices()
with contextlib.suppress(OSError), open({str(tmp_path / "filler")!r}, "wb") as file:
    file.write(bytes(41 << 20))
try:
    {hit}
except gpucache.DeviceError as error:
    print(json.dumps(str(error)))
"""
    assert "No space left" in with_mounts({tmp_path: "size=40m"}, code, POCL_CACHE_DIR=tmp_path)


@pytest.mark.parametrize(
    ("name", "features", "target"),
    [
        ("generic", {"avx2", "avx512f"}, "skx"),
        ("generic", {"avx2"}, "haswell"),
        ("generic", set(), "x86-64"),
        ("znver3", {"avx2", "avx512f"}, "skx"),
        ("znver3", {"avx2"}, None),
        ("icelake-server", {"avx2", "avx512f"}, None),
        ("icelake-server", {"avx2"}, "haswell"),
        ("skylake", {"avx2"}, None),
    ],
)
def test_a_processor_that_llvm_mistakes_gets_a_target_by_its_features(name, features, target):
    assert better_target(name, features) == target
