"""Finds out what a driver can do by building small kernels. Extension lists leave things out."""

from dataclasses import astuple

from blake3 import blake3

from gpucache.build.memo import Memo
from gpucache.compiler.codegen.includes import read
from gpucache_runtime.native import builds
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
            eligible = name not in NVIDIA_ONLY or self._workers.device.is_nvidia
            self._known[name] = eligible and self._builds(name)
        return self._known[name]

    def anticipate(self) -> None:
        """NVIDIA's driver is slow to start. If it is sure to be needed, it starts while the model is read."""
        if self._workers.device.is_nvidia and self._memo.tuning(self._key("overlap")) is None:
            self._workers.start(1)

    def _key(self, name: str) -> str:
        return blake3(repr((astuple(self._identity), _program(name).source)).encode()).hexdigest()

    def _builds(self, name: str) -> bool:
        answer = self._memo.tuning(key := self._key(name))
        if answer is None:
            self._workers.start(self.ahead)
            answer = "yes" if self._workers.members[0].call(builds, _program(name)) else "no"
            self._memo.keep_tuning(key, answer)
        return answer == "yes"


def _program(name: str) -> Program:
    return Program(read(f"probes/{name}.cl"), "-w")
