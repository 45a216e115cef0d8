"""Measurements of gpucache and LiteRT. Each runs in a process of its own, and gives its result as "value"."""

import math
import statistics
import time
from collections import Counter
from typing import Any

from workloads import read_case, xnnpack_runner

import gpucache
from gpucache.compiler.schedule.memory import live_ranges
from gpucache_schema import Lifetime
from gpucache_tools.timing import in_turns, median_seconds

REPLAYS = 20
"""Runs between two waits, when the data stays on the device."""
TURNS = 11


def precompile(**options: Any) -> dict[str, Any]:
    start = time.perf_counter()
    gpucache.precompile(**options)
    return {"value": time.perf_counter() - start}


def latency(case: str, budget: float, through: str, **options: Any) -> dict[str, Any]:
    """With the work that the floor is computed from.

    `through` is "run", "replay", "enqueue", "enqueue_arrays" or "turns", which also gives the seconds of "xnnpack".
    """
    sample = read_case(case)
    with gpucache.load(compile=False, **options) as model:
        error = sample.check(list(model.run(*sample.inputs).values()), options["precision"])
        peers = {}
        if through == "turns":
            litert = xnnpack_runner(sample.source, sample.inputs, model.device.info.limits.compute_units)
            times = in_turns([lambda: model.run(*sample.inputs), litert], TURNS, budget)
            seconds, peers["xnnpack"] = map(statistics.median, times)
        elif through == "replay":
            seconds = median_seconds(lambda: model.session.replay(model.signature, REPLAYS), budget) / REPLAYS
        elif through == "enqueue":
            tensors = [gpucache.DeviceTensor.of(array, device=model.device) for array in sample.inputs]
            seconds = median_seconds(lambda: _enqueue_many(model, tensors), budget) / REPLAYS
        elif through == "enqueue_arrays":
            seconds = median_seconds(lambda: _enqueue_many(model, sample.inputs), budget) / REPLAYS
        else:
            seconds = median_seconds(lambda: model.run(*sample.inputs), budget)
        operations = list(model.compiled.operations())
        weights = {item.descriptor for operation in operations for item in operation.arguments.objects}
        ports = [port.descriptor for port in (*model.inputs.values(), *model.outputs.values())]
        # A lookup reads only some rows of its table, so the kernels' own traffic may be the smaller.
        traffic = min(sum(d.nbytes for d in (*weights, *ports)), sum(operation.traffic for operation in operations))
        work = {"launches": len(operations), "flops": sum(op.flops for op in operations), "bytes": traffic}
        return {"value": seconds, "error": error, "executor": model.session.executor, **work, **peers}


def _enqueue_many(model: gpucache.Model, inputs: list[Any]) -> None:
    for _ in range(REPLAYS):
        model.enqueue(*inputs)
    model.wait()


def scratch(live: bool, **options: Any) -> dict[str, Any]:
    """The bytes of the arenas or, with `live`, of the largest set of intermediate tensors that is live at once."""
    with gpucache.load(compile=False, **options) as model:
        compiled = model.compiled
    at = Counter[int]()
    for tensor, (first, last) in live_ranges(compiled.signatures[0].all_steps()).items():
        if (region := compiled.regions[compiled.tensors[tensor].region]).lifetime is Lifetime.SCRATCH:
            at.update(dict.fromkeys(range(first, last + 1), region.size))
    return {"value": max(at.values()) if live else sum(compiled.arenas)}


def xnnpack(case: str, budget: float, threads: int) -> dict[str, Any]:
    sample = read_case(case)
    run = xnnpack_runner(sample.source, sample.inputs, threads)
    return {"value": median_seconds(run, budget), "threads": threads}


LITERT_GPU_MODEL = """
import numpy
from ai_edge_litert.compiled_model import CompiledModel, GpuOptions, HardwareAccelerator, Options
options = Options(HardwareAccelerator.GPU | HardwareAccelerator.CPU, gpu_options=GpuOptions(enforce_f32=True))
model = CompiledModel.from_file(arguments["source"], options=options)
inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)

def run(arrays, count):
    for buffer, array in zip(inputs, arrays):
        buffer.write(array)
    model.run_by_index(0, inputs, outputs)
    return outputs[0].read(count, numpy.float32)
"""
"""A script, so that the start-up row can run the same lines with nothing else imported."""


def litert_gpu(case: str, budget: float) -> dict[str, Any]:
    sample = read_case(case)
    [(_, output)], names = sample.expected, dict[str, Any](arguments={"source": str(sample.source)})
    exec(LITERT_GPU_MODEL, names)
    run, count = names["run"], math.prod(output.shape)
    error = sample.check([run(sample.inputs, count).reshape(output.shape)], "fp32")
    form = {} if names["model"].is_fully_accelerated() else {"form": "some ops on the CPU"}
    return {"value": median_seconds(lambda: run(sample.inputs, count), budget), "error": error, **form}
