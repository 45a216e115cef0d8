import tempfile
from pathlib import Path
from typing import Any

import click

import gpucache
from gpucache_tools import options, output
from gpucache_tools.arrays import sample_inputs
from gpucache_tools.models import title
from gpucache_tools.shapes import usual_shapes
from gpucache_tools.timing import median_seconds, time_start


@click.command()
@click.option("--seconds", type=click.FloatRange(0, 3600), default=2, show_default=True, help="How long to time runs.")
@options.model
@options.json
def command(seconds: float, as_json: bool, **load: Any) -> None:
    """Measure a model's cold start, cached start and latency.

    A start is the time from a new process to its first result, with the driver's own cache empty. The cold start
    compiles into a temporary cache; --no-compile skips it. The other two use your cache's entry if there is one, so
    they show what `precompile` gained. Latency is the median time from host arrays to host arrays.

    A range is timed at its typical size. Without one, a batch is as small as it can be, and any other axis as large.
    """
    title(load["source"], load["name"])
    forecast, times = gpucache.explain(**load), {}
    with tempfile.TemporaryDirectory(prefix="gpucache-") as folder:
        if load["source"] and load["compile"] and forecast.origin != "file":
            scratch: dict[str, Any] = load | {"cache": Path(folder, "cache.db")}
            times["cold start"] = time_start(**scratch)["seconds"]
            load = load if forecast.hit else scratch
        times["cached start"] = time_start(users_tiers=True, **load | {"compile": False})["seconds"]
        with gpucache.load(**load) as model:
            inputs = sample_inputs(model.inputs, usual_shapes(model))
            times["latency"] = median_seconds(lambda: model.run(inputs), seconds)
    if as_json:
        output.print_json({name.replace(" ", "_"): value for name, value in times.items()} | {"report": model.report})
        return
    report = model.report
    facts = {"device": report.device, "executor": report.executor, "tuning": report.tune}
    output.fields(facts | {name: output.duration(value) for name, value in times.items()})
