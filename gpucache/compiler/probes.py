"""Finds out what a driver can do by building small kernels. Extension lists leave things out."""

from dataclasses import astuple

from blake3 import blake3

from gpucache.compiler.codegen.kernel import OPTIONS
from gpucache.compiler.codegen.templates import render
from gpucache.memo import Memo
from gpucache_runtime import BuildError, Device
from gpucache_runtime.opencl.programs import build
from gpucache_runtime.workers import Workers
from gpucache_schema import Program

NVIDIA_ONLY = ("ptx", "mma", "overlap")
"""Other drivers are never shown inline PTX."""


class Probes:
    """Each probe is built when it is first asked for, and once for each driver."""

    def __init__(self, workers: Workers, memo: Memo) -> None:
        self._identity, self._workers, self._memo = workers.device.info.identity, workers, memo
        self._known: dict[str, bool] = {}
        self.ahead = 1
        """A driver that was never probed has built nothing either, so this many workers start with a probe."""

    def __call__(self, name: str) -> bool:
        if name not in self._known:
            eligible = name not in NVIDIA_ONLY or "NVIDIA" in self._identity.platform_name
            self._known[name] = eligible and self._builds(render(f"probes/{name}.cl"))
        return self._known[name]

    def _builds(self, source: str) -> bool:
        key = blake3(repr((astuple(self._identity), source)).encode()).hexdigest()
        finding = self._memo.finding(key)
        if finding is None:
            self._workers.start(self.ahead)
            finding = "yes" if self._workers.members[0].call(builds, source) else "no"
            self._memo.keep_finding(key, finding)
        return finding == "yes"


def builds(device: Device, source: str) -> bool:
    """Runs in the worker."""
    try:
        build(device.queue, Program(source, OPTIONS))
    except BuildError:
        return False
    return True
