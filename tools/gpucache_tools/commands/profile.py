import json
from itertools import accumulate
from pathlib import Path
from typing import Any

import click

from gpucache_schema import Operation
from gpucache_tools import options, output
from gpucache_tools.input_options import InputFiles, input_files
from gpucache_tools.models import load_model

BAR_WIDTH = 16


@click.command()
@input_files
@click.option("--repeats", type=click.IntRange(1, 10_000), default=20, show_default=True, help="Runs to time.")
@click.option("--top", type=click.IntRange(1), metavar="N", help="Show only the N slowest kernels, slowest first.")
@click.option("--trace", type=click.Path(dir_okay=False, path_type=Path), help="Write a Chrome trace, for Perfetto.")
@options.model
@options.json
def command(files: InputFiles, repeats: int, top: int | None, trace: Path | None, as_json: bool, **load: Any) -> None:
    """Time each kernel on the device.

    Times are medians from the device's own events, so they leave out copies, host steps and the gaps between launches.
    Without --input, the inputs are seeded random values.
    """
    with load_model(**load) as model:
        inputs = files.read_or_sample(model)
        kernels = [_kernel(*timed) for timed in model.session.profile(model.signature, [*inputs.values()], repeats)]
    if trace:
        trace.write_text(json.dumps(_trace(kernels, model.report.device)))
    total = sum(kernel["seconds"] for kernel in kernels)
    shown = sorted(kernels, key=lambda kernel: -kernel["seconds"])[:top] if top else kernels
    if as_json:
        output.print_json({"report": model.report, "seconds": total, "kernels": shown})
        return
    longest = max((kernel["seconds"] for kernel in kernels), default=0)
    rows = []
    for kernel in shown:
        seconds, rates = kernel["seconds"], [f"{kernel[rate]:.1f}" for rate in ("gflop_per_s", "gb_per_s")]
        share, bar = f"{seconds / (total or 1):.1%}", "#" * round(BAR_WIDTH * seconds / (longest or 1))
        family = kernel["variant"].partition(" ")[0]
        rows.append([output.duration(seconds), share, bar, *rates, family, output.few(kernel["ops"])])
    output.table([">Time", ">Share", "", ">GFLOP/s", ">GB/s", "Kernel", "Ops"], rows)
    output.line(f"{len(kernels)} launches take {output.duration(total)} on {model.report.device}")
    if model.report.host_ops:
        output.line(f"Not timed, as they run on the host: {output.few(model.report.host_ops)}")


def _kernel(operation: Operation, seconds: float) -> dict[str, Any]:
    giga = 1e-9 / seconds if seconds else 0
    named = {"kernel": operation.kernel, "variant": operation.variant, "ops": operation.origins}
    return named | {"seconds": seconds, "gflop_per_s": operation.flops * giga, "gb_per_s": operation.traffic * giga}


def _trace(kernels: list[dict[str, Any]], device: str) -> dict[str, Any]:
    """The launches end to end, in microseconds."""
    lengths = [kernel["seconds"] * 1e6 for kernel in kernels]
    events = [
        {"name": output.few(k["ops"]) or k["kernel"], "ph": "X", "pid": 1, "tid": 1, "ts": ts, "dur": dur, "args": k}
        for k, ts, dur in zip(kernels, accumulate(lengths, initial=0), lengths, strict=False)
    ]
    return {"traceEvents": [*events, {"name": "process_name", "ph": "M", "pid": 1, "args": {"name": device}}]}
