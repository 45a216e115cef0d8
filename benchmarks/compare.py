"""Time gpucache beside each peer that is installed, and print the ratios against the targets.

Outputs are checked against LiteRT's CPU kernels before anything is timed. Start-up rows run in new processes with
empty driver caches. The floor is the largest of three bounds: the model's arithmetic at the device's measured rate,
its weights, inputs and outputs at the measured bandwidth, and its launches at the measured cost.
"""

import json
import os
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click
from floors import floor
from meter import Meter, Result
from results import COLUMNS, cells
from rows import BESIDE_XNNPACK, PEERS, Row, rows, vit_row
from workloads import Workload

from gpucache_runtime import find_device
from gpucache_tools import options, output

CORPUS_TARGET = 2.0
CORPUS_FROM = 2e-3
"""Models that take XNNPACK less time than this measure little but the cost of a launch."""

Folder = click.Path(file_okay=False, resolve_path=True, path_type=Path)


@click.command(help=__doc__)
@options.device
@click.option("--rows", "only", default="", help="Only these rows, with commas between. `corpus` is one too.")
@click.option("--skip", default="", help="Not these rows. `floor` leaves the floors out.")
@click.option("--corpus", type=Folder, help="Also compare every .tflite file in this folder with XNNPACK.")
@click.option("--vit", type=click.Path(exists=True, resolve_path=True), help="ViT-base as a .tflite file, for a CPU.")
@options.tune("quick")
@click.option("--half", type=click.Choice(["mixed", "fp16"]), default="fp16", show_default=True)
@click.option("--json", "destination", type=click.Path(path_type=Path), help="Rewritten after each row.")
@click.option("--keep", type=Folder, help="Keep the models and their caches here, for the next run.")
@click.option(
    "--jobs", type=click.IntRange(1), help="Models to compile at once. Default: a quarter of a GPU host's cores."
)
@click.option("--seconds", default=1.0, show_default=True, help="For each latency.")
@click.option(
    "--starts", type=click.IntRange(1), default=5, show_default=True, help="Processes for each start-up time."
)
@click.option("--timeout", default=1800.0, show_default=True, help="Seconds for any one process.")
def main(device: str | None, only: str, skip: str, corpus: Path | None, destination: Path | None, **given: Any) -> None:
    found = find_device(device)
    gpu = found.info.limits.gpu
    every = rows(found, given["tune"], given["half"])
    if given["vit"] and not gpu:
        every.append(vit_row(given["vit"], given["tune"]))
    names = [row.name for row in every] + ["corpus"]
    wanted, skipped = (set(filter(None, text.split(","))) for text in (only, skip))
    if unknown := (wanted | skipped) - {*names, "floor"}:
        raise click.UsageError(f"This device has no row {', '.join(unknown)}; it has {', '.join(names)}.")
    wanted = (wanted or set(names)) - skipped
    run: dict[str, Any] = {"device": str(found), "command": sys.argv[1:], "rates": {}, "rows": []}
    with tempfile.TemporaryDirectory() as scratch:
        folder = given["keep"] or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        meter = Meter(device, folder, given["seconds"], given["starts"], given["timeout"])
        if "floor" not in skipped and found.driver.name != "vulkan":  # The rates are measured by OpenCL kernels.
            run["rates"] = attempt(meter.rates)
        jobs = given["jobs"] or (max(1, (os.cpu_count() or 1) // 4) if gpu else 1)
        files = sorted(corpus.glob("*.tflite")) if corpus and "corpus" in wanted else []
        chosen = [row for row in every if row.name in wanted]
        for results in (measure_all(meter, chosen, jobs, run["rates"]), measure_corpus(meter, files, given["tune"])):
            for result in results:
                run["rows"].append(result)
                output.note("  ".join(filter(None, cells(result))))
                if destination:
                    destination.write_text(json.dumps(run, indent=1) + "\n")
    output.line(f"\n{found}")
    output.table(COLUMNS, map(cells, run["rows"]))
    output.line(f"Rates: {json.dumps(run['rates'])}")
    sys.exit(any("failure" in result["ours"] for result in run["rows"]))


def measure_all(meter: Meter, chosen: list[Row], jobs: int, rates: Result) -> Iterator[Result]:
    compiling = [row for row in chosen if row.ours in ("cold_start", "tuning")]
    others = [row for row in chosen if row not in compiling]
    yield from (measure(meter, row, rates) for row in compiling)
    if jobs > 1:
        workloads = (workload for row in others for workload in (row.workload, row.peer_workload))
        meter.compile_ahead(workloads, (row.workload for row in others if row.peer == "pytorch"), jobs)
    for row in others:
        if row.peer == "pytorch" and "fp32" in rates:
            rates |= attempt(meter.take, "half_rate")
        yield measure(meter, row, rates)


def measure(meter: Meter, row: Row, rates: Result) -> Result:
    ours = attempt(meter.take, row.ours, row.workload)
    peer = attempt(meter.take, row.peer, row.peer_workload) if row.peer else {}
    result: Result = {
        "name": row.name,
        "title": row.title,
        "against": PEERS.get(row.peer, "") + (f", {peer['form']}" if "form" in peer else ""),
        "ours": ours,
        "peer": peer,
    }
    result |= {"target": row.target, "is_ratio": bool(row.peer) and not row.excess, "in_bytes": row.ours == "arena"}
    if "value" in ours and "failure" not in peer:
        theirs = peer.get("value", 0)
        result["score"] = ours["value"] / theirs if result["is_ratio"] else ours["value"] - theirs
    if "flops" in ours and "fp32" in rates and not row.excess:
        result["floor"] = floor(ours, row.workload.precision, rates)
    return result


def measure_corpus(meter: Meter, files: list[Path], tune: str) -> Iterator[Result]:
    """A row for each model that is large enough, and one for their geometric mean."""
    results = []
    for file in files:
        row = Row("corpus", file.stem, Workload(str(file), tune=tune), *BESIDE_XNNPACK, 0)
        if attempt(meter.take, "xnnpack", row.workload).get("value", CORPUS_FROM) >= CORPUS_FROM:
            results.append(measure(meter, row, {}))
            yield results[-1]
    if scores := [result["score"] for result in results if "score" in result]:
        title = f"Geometric mean over {len(scores)} of {len(results)} models"
        mean = {"title": title, "ours": {}, "peer": {}, "target": CORPUS_TARGET}
        yield results[-1] | mean | {"score": statistics.geometric_mean(scores)}


def attempt(function: Callable[..., Result], *arguments: Any) -> Result:
    try:
        return function(*arguments)
    except Exception as error:
        return {"failure": f"{type(error).__name__}: {error}"}


if __name__ == "__main__":
    main()
