"""What takes a process of its own to show: start-up, forks, the worker and missing drivers."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from gpucache.build.binaries import with_binaries
from gpucache.build.workers import Workers
from gpucache_runtime import BuildError, Device, DeviceError, LaunchLimitError, devices, find_device
from gpucache_schema import BinaryFormat, Program, encode
from support import vulkan
from support.errands import abort, process_id
from support.handmade import PRELUDE, Forgetful

RUN = """
import sys, numpy as np, gpucache_runtime
session = gpucache_runtime.open_gpum(sys.argv[1], host={"negate": lambda arguments: None})
x = np.ones((1, 8, 8, 4), np.float32)
"""


def python(code, *args, **env):
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, args)], env=os.environ | env, capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.fixture(scope="module")
def gpum(buffers, tmp_path_factory):
    path = tmp_path_factory.mktemp("gpum") / "net.gpum"
    path.write_bytes(encode(buffers))
    return path


def test_a_binary_runs_with_no_way_to_compile(gpum, buffers, card, tmp_path):
    code = RUN + "print(session.run('loop', [x])[0].max(), [m for m in sys.modules if m.split('.')[0] == 'gpucache'])"
    caches = {"POCL_CACHE_DIR": str(tmp_path), "CUDA_CACHE_PATH": str(tmp_path)}
    assert python(code, gpum, PATH="", **caches) == "128.0 []"
    if card.is_pocl_cpu:
        assert sorted(code.stem for code in tmp_path.rglob("*.so")) == ["add", "affine", "below"]
    if card.is_nvidia or card.is_pocl_cpu:
        assert buffers.programs[0].format is (BinaryFormat.CUDA_CUBIN if card.is_nvidia else BinaryFormat.SPECIALISED)


def test_an_unusable_driver_cache_folder_does_no_harm(gpum):
    code = RUN + "print(session.run('loop', [x])[0].max())"
    assert python(code, gpum, POCL_CACHE_DIR=str(gpum / "under a file")) == "128.0"


def test_importing_starts_no_driver():
    assert python("import sys, gpucache_runtime, gpucache.api.model; print('pyopencl' in sys.modules)") == "False"


def test_a_forked_child_gets_an_error_and_the_parent_goes_on(gpum):
    code = """
import os
if not os.fork():
    for call in (lambda: session.run('loop', [x]), gpucache_runtime.find_device):
        try:
            call()
        except gpucache_runtime.DeviceError as error:
            print('forked' in str(error), flush=True)
    session.close()
    sys.exit()
print(os.wait()[1], session.run('loop', [x])[0].max())
"""
    assert python(RUN + code, gpum).split() == ["True", "True", "0", "128.0"]


def test_no_driver_is_a_plain_error(tmp_path):
    code = """
import pyopencl, gpucache_runtime
pyopencl.get_platforms = list
try:
    gpucache_runtime.find_device()
except gpucache_runtime.DeviceError as error:
    print(error)
"""
    assert "no OpenCL driver was found" in python(code, CUDA_VISIBLE_DEVICES="", **vulkan.only(tmp_path / "absent"))


def test_devices_are_found_by_kind_index_and_name(card, monkeypatch):
    assert find_device("gpu" if card.info.limits.gpu else " CPU").info.limits.gpu == card.info.limits.gpu
    assert find_device(card.index) is find_device(str(card.index)) is card
    assert find_device(card.info.identity.device_name).info.identity.device_name == card.info.identity.device_name
    monkeypatch.setenv("GPUCACHE_DEVICE", str(len(devices())))
    with pytest.raises(DeviceError, match=r"no device matches .* 0: "):
        find_device()


def alive(pid):
    with suppress(OSError):
        return Path("/proc", pid, "stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def test_the_worker_outlives_aborts_and_failed_builds(buffers, card):
    with Workers(card) as workers:
        worker = workers.members[0]
        first = worker.call(process_id)
        assert first == worker.call(process_id) != os.getpid()
        with pytest.raises(DeviceError, match=r"the driver died .*Abort"):
            worker.call(abort)
        with pytest.raises(BuildError, match="no_such_name"):
            with_binaries(
                replace(buffers, programs=(Program(PRELUDE + "int f() { return no_such_name; }"),)),
                workers,
                Forgetful(),
            )
        assert worker.call(process_id) != first


def test_the_worker_ends_with_a_killed_parent(tmp_path):
    script = tmp_path / "no_main_guard.py"
    script.write_text(f"""
import os, sys, threading
sys.path.append({str(Path(__file__).parents[1])!r})
from gpucache_runtime import find_device
from gpucache.build.worker import Worker
from gpucache.build.workers import Workers
from support.errands import process_id, sleep
worker = Worker(find_device())
print(worker.call(process_id), flush=True)
threading.Timer(0.2, os._exit, [0]).start()
worker.call(sleep)
""")
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    pid = python("import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')", script, TMPDIR=str(temporary))
    deadline = time.monotonic() + 20
    while alive(pid) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not alive(pid)
    assert not list(temporary.glob("gpucache-worker-*"))


def test_a_missing_toolchain_is_named(buffers, card, monkeypatch):
    if not (card.is_pocl_cpu and card.info.identity.driver_version.startswith("3.")):
        pytest.skip("only PoCL 3 looks for its linker on the PATH")
    monkeypatch.setenv("PATH", "")
    with Workers(card) as workers, pytest.raises(DeviceError, match="needs a C toolchain"):
        with_binaries(buffers, workers, Forgetful())


def test_a_kernel_beyond_the_local_memory_is_refused(buffers, card):
    hungry = PRELUDE.replace(
        "y[item()] = a[item()] + b[item()];",
        "__local float t[4096]; t[item()] = a[0]; barrier(CLK_LOCAL_MEM_FENCE); y[item()] = t[(int)b[0]];",
    )
    small = Device(card.handle, replace(card.info, limits=replace(card.info.limits, local_memory=1024)))
    with Workers(small) as workers, pytest.raises(LaunchLimitError, match="local memory") as caught:
        with_binaries(replace(buffers, programs=(Program(hungry),)), workers, Forgetful())
    assert caught.value.work_group_size == 4 and caught.value.for_local_memory
