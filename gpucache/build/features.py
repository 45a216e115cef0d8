"""Finds out what a device's kernels may use beyond the standard of their language."""

from dataclasses import astuple, replace

from gpucache.build.memo import Memo
from gpucache.build.workers import Workers
from gpucache_runtime import BuildError, Device
from gpucache_schema import Program
from gpucache_schema.payload import digest


class FeatureQuery:
    """Probes are built once for each driver. Making the query starts the worker for that, and `result` waits for it."""

    def __init__(self, workers: Workers, memo: Memo) -> None:
        device = workers.device
        self._workers, self._memo = workers, memo
        self._listed, probes = device.compiler.features(device.adapter), device.compiler.probes(device.adapter)
        self._key = digest(repr((astuple(device.info.identity), [p.source for p in probes.values()])).encode()).hex()
        self._probes, self._probed = frozenset(probes), memo.tuning(self._key) if probes else ""
        if self._probed is None:
            workers.start(1)

    def guess(self, workers_needed: int) -> frozenset[str]:
        """The likely result, at once. A driver that was never probed has built nothing either, so workers start.

        So do those that open no device, as they cost little if it turns out that all was built before.
        """
        if self._probed is None or not self._workers.device.compiler.needs_device:
            self._workers.start(workers_needed)
        return self._listed | self._probes if self._probed is None else self.result()

    def result(self) -> frozenset[str]:
        if self._probed is None:
            self._probed = " ".join(self._workers.members[0].call(_probe))
            self._memo.keep_tuning(self._key, self._probed)
        return self._listed | frozenset(self._probed.split())


def _probe(device: Device) -> list[str]:
    """One build is enough for a device that has them all."""
    probes = device.compiler.probes(device.adapter)
    together = replace(next(iter(probes.values())), source="\n".join(probe.source for probe in probes.values()))
    if _builds(device, together):
        return list(probes)
    return [name for name, probe in probes.items() if _builds(device, probe)]


def _builds(device: Device, program: Program) -> bool:
    try:
        with (backend := device.backend()).active():
            backend.load(program, None)
    except BuildError:
        return False
    return True
