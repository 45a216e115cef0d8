"""Time a cached start of any model, in turns with a process that only imports NumPy and opens the device."""

import statistics
from typing import Any

import click

import gpucache
from gpucache_runtime import Device, find_device
from gpucache_runtime.drivers.vulkan.physical import physical_devices
from gpucache_tools import options, output
from gpucache_tools.timing import OWN_CACHE_ONLY, time_process

VARIABLES = OWN_CACHE_ONLY | {"PYTHONDONTWRITEBYTECODE": ""}
"""An installed package has its bytecode."""
BARE_OPENCL = """
import numpy, pyopencl
device = pyopencl.get_platforms()[arguments["platform"]].get_devices()[arguments["device"]]
context = pyopencl.Context([device])
queue = pyopencl.CommandQueue(context)
"""
BARE_CUDA = """
import ctypes, numpy
cuda = ctypes.CDLL("libcuda.so.1")
assert not cuda.cuInit(0) and not cuda.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), arguments["card"])
"""
BARE_VULKAN = """
import numpy
from gpucache_runtime.drivers.vulkan import logical, physical
logical.opened(physical.physical_devices()[arguments["device"]])
"""
LOAD_AND_RUN_ZEROS = """
import gpucache, numpy
model = gpucache.load(**arguments)
outputs = model.run(*(numpy.zeros(p.descriptor.shape, p.descriptor.dtype.numpy) for p in model.inputs.values()))
result = {"phases": model.report.seconds}
"""
"""On zeros, as a language model's first step is."""


def bare_process(device: Device) -> tuple[str, dict[str, Any]]:
    """Its script and arguments."""
    if device.driver.name == "cuda":
        return BARE_CUDA, {"card": device.adapter.handle}
    if device.driver.name == "vulkan":
        return BARE_VULKAN, {"device": physical_devices().index(device.adapter.handle)}
    import pyopencl as cl

    platform = device.handle.platform
    positions = {"platform": cl.get_platforms().index(platform), "device": platform.get_devices().index(device.handle)}
    return BARE_OPENCL, positions


@click.command(help=__doc__)
@click.argument("source", metavar="MODEL")
@options.cache
@options.device
@options.recipe
@click.option("--starts", type=click.IntRange(1), default=9, show_default=True)
def main(starts: int, **load: Any) -> None:
    gpucache.precompile(tune="off", **load)
    scripts = (LOAD_AND_RUN_ZEROS, load | {"compile": False}), bare_process(find_device(load["device"]))
    _, *pairs = ([time_process(script, given, VARIABLES) for script, given in scripts] for _ in range(1 + starts))
    ours, bare = (statistics.median(pair[side]["seconds"] for pair in pairs) for side in (0, 1))
    excess = sorted(first["seconds"] - second["seconds"] for first, second in pairs)
    output.line(f"To the first result {ours:.3f} s, the bare process {bare:.3f} s")
    output.line(f"Excess {statistics.median(excess):.3f} s, from {excess[0]:.3f} to {excess[-1]:.3f} s")
    output.line("Phases: " + ", ".join(f"{name} {seconds:.3f}" for name, seconds in pairs[-1][0]["phases"].items()))


if __name__ == "__main__":
    main()
