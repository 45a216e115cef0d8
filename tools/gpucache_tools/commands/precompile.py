from itertools import product
from typing import Any

import click
from click.core import ParameterSource

import gpucache
from gpucache_runtime import find_device
from gpucache_runtime.targets import find_target
from gpucache_tools import options, output
from gpucache_tools.models import title


@click.command()
@click.argument("sources", metavar="MODEL...", nargs=-1, required=True)
@options.cache
@click.option(
    "--device",
    "devices",
    metavar="DEVICE",
    multiple=True,
    help="Repeat it for several, or say `all`. Default: $GPUCACHE_DEVICE, else the best GPU.",
)
@click.option(
    "--target",
    "targets",
    metavar="TARGET",
    multiple=True,
    help=f"{options.TARGET_HELP} Repeat it for several. Its kernels are not timed.",
)
@options.shape_option(
    help="An input's shape, such as image=8,224,224,3, or with a range: ids=1,tokens:1..512 (add @128 for a typical "
    "size). Naming an input again starts another set of shapes."
)
@options.recipe
@options.tune("quick")
@click.option("--name", help="Let applications load the model by this name, with no model file.")
@click.option("--output", "-o", "destination", type=click.Path(dir_okay=False), help="Also write a .gpum file.")
@options.json
def command(
    sources: tuple[str, ...],
    devices: tuple[str, ...],
    targets: tuple[str, ...],
    shapes: tuple[str, ...],
    destination: str | None,
    as_json: bool,
    **load: Any,
) -> None:
    """Compile and tune models, and store them in the cache.

    Each model gets an entry for each device or target and each set of shapes. If one fails, the others are still done.
    """
    places = _places(devices, targets, load.pop("tune"))
    jobs = list(product(sources, places, options.shape_sets(shapes) or [{}]))
    if destination and len(jobs) > 1:
        raise click.UsageError("A .gpum file holds one model, for one device or target and one set of shapes.")
    if load["name"] and len(sources) > 1:
        raise click.UsageError("--name names one model.")
    results: list[dict[str, Any]] = []
    for source, place, shape_set in jobs:
        texts = (f"{name}=[{', '.join(map(str, axes))}]".lstrip("=") for name, axes in shape_set.items())
        label = " ".join([title(source, None), *texts])
        results.append({"model": source, "shapes": shape_set})
        try:
            with output.progress(label) as progress:
                report = gpucache.precompile(
                    source, shapes=shape_set, output=destination, progress=progress, **place, **load
                )
        except gpucache.Error as error:
            output.note(f"Error: {label}: {error}")
            results[-1]["error"] = str(error)
        else:
            results[-1]["report"] = report
            if not as_json:
                output.line(f"{label}: {report}")
    if as_json:
        output.print_json(results)
    if any("error" in result for result in results):
        raise click.exceptions.Exit(1)


def _places(devices: tuple[str, ...], targets: tuple[str, ...], tune: str) -> list[dict[str, Any]]:
    """The options that say what to compile for, and how hard to tune there. Each is checked before any work."""
    chosen = gpucache.devices() if "all" in devices else [find_device(spec) for spec in devices]
    if not chosen and not targets:
        chosen = [find_device()]
    for target in targets:
        find_target(target)
    tune_given = click.get_current_context().get_parameter_source("tune") is not ParameterSource.DEFAULT
    for_targets = {"tune": tune} if tune_given and not chosen else {}
    places: list[dict[str, Any]] = [{"device": device, "tune": tune} for device in dict.fromkeys(chosen)]
    return places + [{"target": target, **for_targets} for target in dict.fromkeys(targets)]
