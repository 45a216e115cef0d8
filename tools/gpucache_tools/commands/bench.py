import tempfile
from pathlib import Path
from typing import Any

import click

import gpucache
from gpucache_tools import language_models, options, output
from gpucache_tools.models import title
from gpucache_tools.timing import median_seconds, time_start


@click.command()
@click.option("--seconds", type=click.FloatRange(0, 3600), default=2, show_default=True, help="How long to time runs.")
@language_models.position
@options.model
@options.json
def command(seconds: float, position: int | None, as_json: bool, **load: Any) -> None:
    """Measure a model's cold start, cached start and latency.

    A start is the time from a new process to its first result, with the driver's own cache empty. The cold start
    compiles into a temporary cache; --no-compile skips it. The other two use your cache's entry if there is one, so
    they show what `precompile` gained. Latency is the median time from host arrays to host arrays.

    A range is timed at its typical size. Without one, a batch is as small as it can be, and any other axis as large.

    A language model keeps its cache on the device, and each of its signatures is timed, in tokens a second.
    """
    title(load["source"], load["name"])
    load = language_models.with_carry(load)
    forecast, times = gpucache.explain(**load), {}
    with tempfile.TemporaryDirectory(prefix="gpucache-") as folder:
        if load["source"] and load["compile"] and forecast.origin != "file":
            scratch: dict[str, Any] = load | {"cache": Path(folder, "cache.db")}
            times["cold start"] = time_start(**scratch)["seconds"]
            load = load if forecast.hit else scratch
        times["cached start"] = time_start(users_tiers=True, **load | {"compile": False})["seconds"]
        with gpucache.load(**load) as model:
            timed = language_models.signatures_to_time(model, load["signature"])
            runs = {each.signature: _time(each, position, seconds / len(timed)) for each in timed}
    times["latency"] = runs[model.signature]["latency"]
    if as_json:
        named = {name.replace(" ", "_"): value for name, value in times.items()}
        output.print_json(named | {"signatures": runs, "report": model.report})
        return
    report = model.report
    facts = {"device": report.device, "executor": report.executor, "tuning": report.tune}
    facts |= {name: output.duration(value) for name, value in times.items()}
    if language_models.takes_tokens(model.inputs):
        del facts["latency"]
        for key, run in runs.items():
            facts[key] = f"{output.duration(run['latency'])}, {run['tokens_per_second']:,.0f} tokens a second"
    output.fields(facts)


def _time(model: gpucache.Model, position: int | None, seconds: float) -> dict[str, float]:
    inputs = language_models.inputs_at(model, position)
    latency = median_seconds(lambda: model.run(inputs), seconds)
    if not language_models.takes_tokens(inputs):
        return {"latency": latency}
    return {"latency": latency, "tokens_per_second": language_models.token_count(model) / latency}
