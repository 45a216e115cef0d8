"""Takes each measurement once. Each runs in a new process, so a crash or a hang loses only that one."""

import functools
import multiprocessing
import os
import statistics
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, TypeAlias

from measures import LITERT_GPU_MODEL
from starts import VARIABLES, bare_process
from workloads import Workload, read_case, write_case

from gpucache_runtime import find_device
from gpucache_tools.timing import LOAD_AND_RUN, time_process

Result: TypeAlias = dict[str, Any]


class Meter:
    def __init__(self, spec: str | None, folder: Path, budget: float, starts: int, timeout: float) -> None:
        self.spec, self.device = spec, find_device(spec)
        self.folder, self.budget, self.starts, self.timeout = folder, budget, starts, timeout
        self.case = functools.cache(lambda workload: write_case(workload, folder))
        self.compiled = functools.cache(self._compiled)
        self._torch_process = functools.cache(lambda _: ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
        self.take: Callable[..., Result] = functools.cache(lambda name, *more: getattr(self, name)(*more))
        """The result of the method with this name."""

    def compile_ahead(self, workloads: Iterable[Workload], in_pytorch: Iterable[Workload], jobs: int) -> None:
        """A failure is left for the row to meet again and report."""
        pending = list(dict.fromkeys(workloads))
        with ThreadPoolExecutor(jobs) as pool:
            files = {workload.stem: workload for workload in pending}
            wait([pool.submit(self.case, workload) for workload in files.values()])
            wait([pool.submit(self.compiled, workload) for workload in pending])
            for workload in in_pytorch:  # After ours, whose tuning they would disturb.
                pool.submit(self._in_pytorch, workload, 0)

    def host_to_host(self, workload: Workload) -> Result:
        return self._timed("latency", workload, through="run", **self.compiled(workload))

    def through_opencl(self, workload: Workload) -> Result:
        return self._timed("latency", workload, through="run", **self.compiled(workload, executor="opencl"))

    def enqueued(self, workload: Workload) -> Result:
        return self._timed("latency", workload, through="enqueue", **self.compiled(workload))

    def enqueued_from_host(self, workload: Workload) -> Result:
        return self._timed("latency", workload, through="enqueue_arrays", **self.compiled(workload))

    def on_device(self, workload: Workload) -> Result:
        return self._timed("latency", workload, through="replay", **self.compiled(workload))

    fully_tuned = enqueued
    """The row gives it the workload with tune="full"."""

    def xnnpack(self, workload: Workload) -> Result:
        return self._timed("xnnpack", workload, threads=self.device.info.limits.compute_units)

    def in_turns(self, workload: Workload) -> Result:
        return self._timed("latency", workload, through="turns", **self.compiled(workload))

    def xnnpack_in_turns(self, workload: Workload) -> Result:
        return {"value": self.take("in_turns", workload)["xnnpack"]}

    def litert_gpu(self, workload: Workload) -> Result:
        return self._timed("litert_gpu", workload)

    def pytorch(self, workload: Workload) -> Result:
        with self._torch_process(workload):
            return self._in_pytorch(workload, self.budget)

    def half_rate(self) -> Result:
        return self._call("torch_peer", "half_rate")

    def arena(self, workload: Workload) -> Result:
        return self._call("measures", "scratch", live=False, **self.compiled(workload))

    def live_set(self, workload: Workload) -> Result:
        return self._call("measures", "scratch", live=True, **self.compiled(workload))

    def cold_start(self, workload: Workload) -> Result:
        with tempfile.TemporaryDirectory() as empty:
            result = self._process(LOAD_AND_RUN, self._options(workload) | {"cache": Path(empty, "cache.db")})
        return {"value": result["seconds"], "phases": result["report"]["seconds"]}

    def tuning(self, workload: Workload) -> Result:
        """Into the cache of the later rows if that is still empty, which spares them the same work."""
        options = self._options(workload)
        with tempfile.TemporaryDirectory() as empty:
            cache = Path(empty, "cache.db") if options["cache"].exists() else options["cache"]
            return self._call("measures", "precompile", **options | {"cache": cache})

    def cached_start(self, workload: Workload) -> Result:
        self.take("host_to_host", workload)  # That checks the entry's outputs.
        return self._start(LOAD_AND_RUN, compile=False, **self.compiled(workload))

    def bare_start(self, workload: Workload) -> Result:
        script, arguments = bare_process(self.device)
        return self._start(script, **arguments)

    def litert_gpu_start(self, workload: Workload) -> Result:
        self.take("litert_gpu", workload)
        case = read_case(self.case(workload))
        first_run = f"run([numpy.ones({case.inputs[0].shape}, numpy.float32)], {case.expected[0][0].size})"
        return self._start(LITERT_GPU_MODEL + first_run, source=case.source)

    def rates(self) -> Result:
        return self._call("floors", "rates", device=self.spec)

    def _in_pytorch(self, workload: Workload, budget: float) -> Result:
        """In a process that keeps what it has compiled."""
        return self._torch_process(workload).submit(_torch_latency, workload, self.case(workload), budget).result()

    def _options(self, workload: Workload) -> dict[str, Any]:
        """Each effort has a cache of its own, as a load also gains from what other entries were tuned to."""
        return {
            "source": read_case(self.case(workload)).source,
            "cache": self.folder / f"{workload.tune}.db",
            "device": self.spec,
            "precision": workload.precision,
            "tune": workload.tune,
        }

    def _compiled(self, workload: Workload, **more: Any) -> dict[str, Any]:
        """The options that load it."""
        self._call("measures", "precompile", **self._options(workload), **more)
        return self._options(workload) | more

    def _timed(self, function: str, workload: Workload, **arguments: Any) -> Result:
        return self._call("measures", function, case=self.case(workload), budget=self.budget, **arguments)

    def _start(self, script: str, **arguments: Any) -> Result:
        """The first process only brings the files into memory."""
        _, *runs = (self._process(script, arguments) for _ in range(1 + self.starts))
        times = [run["seconds"] for run in runs]
        return {"value": statistics.median(times), "each": times, "phases": runs[-1].get("report", {}).get("seconds")}

    def _call(self, module: str, function: str, **arguments: Any) -> Result:
        script = f"sys.path.insert(0, {os.path.dirname(__file__)!r}); import {module}\n"
        script += f"result = {module}.{function}(**arguments)"
        result = self._process(script, arguments)
        del result["seconds"]
        return result

    def _process(self, script: str, arguments: dict[str, Any]) -> Result:
        return time_process(script, arguments, VARIABLES, self.timeout)


def _torch_latency(workload: Workload, case: Path, budget: float) -> Result:
    import torch_peer

    return torch_peer.latency(workload, case, budget)
