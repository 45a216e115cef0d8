import tempfile
from pathlib import Path

import click

from gpucache_runtime import find_device
from gpucache_schema import Error
from gpucache_tools import networks, options, output
from gpucache_tools.timing import time_start


@click.command()
@options.device
@click.option("--small", is_flag=True, help="Use a quarter-width MobileNetV2 on 32x32 images.")
@options.json
def command(device: str | None, small: bool, as_json: bool) -> None:
    """Show the main job on a MobileNetV2, with no download.

    It builds the model with seeded weights. One process precompiles it into a temporary cache, and another starts from
    there and may not compile. Each is timed from its start to its first result.
    """
    say = output.note if as_json else output.line
    say(f"Device: {find_device(device)}")
    with tempfile.TemporaryDirectory(prefix="gpucache-") as folder:
        source, cache = Path(folder, "mobilenet_v2.tflite"), Path(folder, "cache.db")
        size = source.write_bytes(networks.mobilenet_v2(width=0.25, size=32) if small else networks.mobilenet_v2())
        say(f"Model:  MobileNetV2 with seeded weights, {output.size(size)}. Compiling it...")
        starts = []
        for label, may_compile in (("Cold start:  ", True), ("Cached start:", False)):
            starts.append(start := time_start(source=source, cache=cache, device=device, compile=may_compile))
            say(f"{label} {start['seconds']:6.2f} s, {start['report']['compiled_kernels']} kernels compiled")
    cold, cached = starts
    if cold["outputs"] != cached["outputs"]:
        raise Error("the two processes gave different results")
    say(f"The same result, {cold['seconds'] / cached['seconds']:.0f} times sooner.")
    if as_json:
        output.print_json(
            {"cold_start": cold["seconds"], "cached_start": cached["seconds"], "report": cached["report"]}
        )
