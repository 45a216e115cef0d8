"""Finds out what a driver can do by building small kernels. Extension lists leave things out."""

from dataclasses import astuple

from blake3 import blake3

from gpucache.compiler.codegen.kernel import OPTIONS
from gpucache.compiler.codegen.templates import render
from gpucache.memo import Memo
from gpucache_runtime import BuildError, Device
from gpucache_runtime.opencl.programs import build
from gpucache_runtime.worker import Worker
from gpucache_schema import DeviceInfo, Program

NVIDIA_ONLY = ("ptx", "mma", "overlap")
"""Other drivers are never shown inline PTX."""


class Probes:
    """Each probe is built when it is first asked for, and once for each driver."""

    def __init__(self, device: DeviceInfo, worker: Worker, memo: Memo) -> None:
        self._identity, self._worker, self._memo = device.identity, worker, memo
        self._known: dict[str, bool] = {}

    def __call__(self, name: str) -> bool:
        if name not in self._known:
            eligible = name not in NVIDIA_ONLY or "NVIDIA" in self._identity.platform_name
            self._known[name] = eligible and self._builds(render(f"probes/{name}.cl"))
        return self._known[name]

    def _builds(self, source: str) -> bool:
        key = blake3(repr((astuple(self._identity), source)).encode()).hexdigest()
        finding = self._memo.finding(key)
        if finding is None:
            finding = "yes" if self._worker.call(builds, source) else "no"
            self._memo.keep_finding(key, finding)
        return finding == "yes"


def builds(device: Device, source: str) -> bool:
    """Runs in the worker."""
    try:
        build(device.queue, Program(source, OPTIONS))
    except BuildError:
        return False
    return True
