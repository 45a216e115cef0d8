import json
from collections import defaultdict
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import click

import gpucache
from gpucache_schema import Operation
from gpucache_tools import language_models, options, output
from gpucache_tools.arrays import Arrays
from gpucache_tools.input_options import InputFiles, input_files
from gpucache_tools.models import load_model

BAR_WIDTH = 16

Kernels = list[dict[str, Any]]


@click.command()
@input_files
@click.option("--repeats", type=click.IntRange(1, 10_000), default=20, show_default=True, help="Runs to time.")
@click.option("--top", type=click.IntRange(1), metavar="N", help="Show only the N slowest kernels, slowest first.")
@click.option("--trace", type=click.Path(dir_okay=False, path_type=Path), help="Write a Chrome trace, for Perfetto.")
@language_models.position
@options.model
@options.json
def command(
    files: InputFiles,
    repeats: int,
    top: int | None,
    trace: Path | None,
    position: int | None,
    as_json: bool,
    **load: Any,
) -> None:
    """Time each kernel on the device.

    Times are medians from the device's own events, so they leave out copies, host steps and the gaps between launches.
    Without --input, the inputs are seeded random values. A language model then keeps its cache on the device, and each
    of its signatures gets a table, in which the layers' launches of one kernel share a row.
    """
    with load_model(**load if files.texts else language_models.with_carry(load)) as model:
        if files.texts:
            runs = [(model, files.read(model))]
        else:
            timed = language_models.signatures_to_time(model, load["signature"])
            runs = [(each, language_models.inputs_at(each, position)) for each in timed]
        profiles = {each.signature: _profile(each, inputs, repeats) for each, inputs in runs}
    if trace:
        trace.write_text(json.dumps(_trace([*chain(*profiles.values())], model.report.device)))
    if as_json:
        sums = {key: {"seconds": _total(found), "kernels": _slowest(found, top)} for key, found in profiles.items()}
        output.print_json({"report": model.report, **sums[model.signature], "signatures": sums})
        return
    has_layers = language_models.takes_tokens(model.inputs)
    for key, kernels in profiles.items():
        if has_layers:
            output.line(f"Signature {key}")
        _show(_slowest(_merged(kernels) if has_layers else kernels, top), _total(kernels))
        output.line(f"{len(kernels)} launches take {output.duration(_total(kernels))} on {model.report.device}")
    if model.report.host_ops:
        output.line(f"Not timed, as they run on the host: {output.few(model.report.host_ops)}")


def _profile(model: gpucache.Model, inputs: Arrays, repeats: int) -> Kernels:
    return [_kernel(*timed) for timed in model.session.profile(model.signature, [*inputs.values()], repeats)]


def _total(kernels: Kernels) -> float:
    return float(sum(kernel["seconds"] for kernel in kernels))


def _slowest(kernels: Kernels, count: int | None) -> Kernels:
    return sorted(kernels, key=lambda kernel: -kernel["seconds"])[:count] if count else kernels


def _merged(kernels: Kernels) -> Kernels:
    """Each kernel once, with the time of all its launches, and the rates and the ops of the first."""
    launches = defaultdict(list)
    for kernel in kernels:
        launches[kernel["kernel"]].append(kernel)
    return [same[0] | {"seconds": _total(same), "launches": len(same)} for same in launches.values()]


def _show(kernels: Kernels, total: float) -> None:
    longest, rows = max((kernel["seconds"] for kernel in kernels), default=0), []
    for kernel in kernels:
        seconds, rates = kernel["seconds"], [f"{kernel[rate]:.1f}" for rate in ("gflop_per_s", "gb_per_s")]
        share, bar = f"{seconds / (total or 1):.1%}", "#" * round(BAR_WIDTH * seconds / (longest or 1))
        family = kernel["variant"].partition(" ")[0] + (f" x{kernel['launches']}" if "launches" in kernel else "")
        rows.append([output.duration(seconds), share, bar, *rates, family, output.few(kernel["ops"])])
    output.table([">Time", ">Share", "", ">GFLOP/s", ">GB/s", "Kernel", "Ops"], rows)


def _kernel(operation: Operation, seconds: float) -> dict[str, Any]:
    giga = 1e-9 / seconds if seconds else 0
    named = {"kernel": operation.kernel, "variant": operation.variant, "ops": operation.origins}
    return named | {"seconds": seconds, "gflop_per_s": operation.flops * giga, "gb_per_s": operation.traffic * giga}


def _trace(kernels: Kernels, device: str) -> dict[str, Any]:
    """The launches end to end, in microseconds."""
    lengths = [kernel["seconds"] * 1e6 for kernel in kernels]
    events = [
        {"name": output.few(k["ops"]) or k["kernel"], "ph": "X", "pid": 1, "tid": 1, "ts": ts, "dur": dur, "args": k}
        for k, ts, dur in zip(kernels, accumulate(lengths, initial=0), lengths, strict=False)
    ]
    return {"traceEvents": [*events, {"name": "process_name", "ph": "M", "pid": 1, "args": {"name": device}}]}
