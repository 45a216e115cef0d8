"""Timing of runs, and of new processes. `bench`, `demo` and the benchmarks share it."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gpucache_schema import Error

OWN_CACHE_ONLY = {"GPUCACHE_LAYERS": "", "GPUCACHE_REMOTE": ""}
LOAD_AND_RUN = """
import gpucache, numpy
from gpucache.dims import parse_axis
from gpucache_tools.shapes import usual_shapes
if arguments.get("shapes"):
    arguments["shapes"] = {name: [parse_axis(str(x)) for x in axes] for name, axes in arguments["shapes"].items()}
try:
    model = gpucache.load(**arguments)
    shapes = usual_shapes(model)
    outputs = model.run({name: numpy.ones(shapes[name], p.descriptor.dtype.numpy) for name, p in model.inputs.items()})
except gpucache.Error as error:
    sys.exit(str(error))
result = {"report": vars(model.report), "outputs": [array.ravel()[:64].tobytes().hex() for array in outputs.values()]}
"""


def median_seconds(run: Callable[[], object], budget: float = 1.0) -> float:
    """Of at least five calls, in about `budget` seconds, a fifth of which warms caches and clocks up."""

    def sample(seconds: float, at_least: int) -> list[float]:
        times, end = list[float](), time.perf_counter() + seconds
        while (start := time.perf_counter()) < end or len(times) < at_least:
            run()
            times.append(time.perf_counter() - start)
        return times

    sample(0.2 * budget, 1)
    return statistics.median(sample(0.8 * budget, 5))


def in_turns(runs: Sequence[Callable[[], object]], turns: int, budget: float) -> list[tuple[float, ...]]:
    """For each run, its median in each turn. Other work on a shared host then slows them alike.

    Each run takes about `budget` seconds in all.
    """
    return list(zip(*([median_seconds(run, budget / turns) for run in runs] for _ in range(turns)), strict=True))


def time_process(
    script: str,
    arguments: Mapping[str, Any],
    variables: Mapping[str, str] = OWN_CACHE_ONLY,
    timeout: float | None = None,
) -> dict[str, Any]:
    """Run `script` in a new Python whose drivers have empty caches. It reads `arguments` and sets the dict `result`.

    Returns that with "seconds", from the start of the process to the end of the script.
    """
    program = f"""import json, sys, time
arguments, result = json.loads(sys.argv[1]), {{}}
{script}
print("\\n" + json.dumps(result | {{"seconds": time.time()}}))"""
    with tempfile.TemporaryDirectory(prefix="gpucache-") as folder:
        caches = ("POCL_CACHE_DIR", "CUDA_CACHE_PATH", "__GL_SHADER_DISK_CACHE_PATH", "MESA_SHADER_CACHE_DIR")
        command = [sys.executable, "-P", "-c", program, json.dumps(arguments, default=str)]
        environment, start = {**os.environ, **variables, **dict.fromkeys(caches, folder)}, time.time()
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=timeout)
    if done.returncode:
        raise Error(done.stderr.strip() or f"the process ended with status {done.returncode}")
    result = json.loads(done.stdout.splitlines()[-1])
    return result | {"seconds": result["seconds"] - start}


def time_start(*, users_tiers: bool = False, **options: Any) -> dict[str, Any]:
    """From a new process to the first result of `gpucache.load(**options)`: "seconds", "report" and "outputs".

    The layers and the remote that the environment names are left out, unless `users_tiers` is set.
    """
    return time_process(LOAD_AND_RUN, options, {} if users_tiers else OWN_CACHE_ONLY)
