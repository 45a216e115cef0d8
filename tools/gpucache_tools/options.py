"""The click options that commands share. Their parameter names are the keywords of `gpucache.load`."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import click

from gpucache.api.options import CHOICES
from gpucache.dims import Axes, parse_axis
from gpucache_runtime.sizes import MAX_COUNT

Decorator: TypeAlias = Callable[[Callable[..., Any]], Callable[..., Any]]
Shapes: TypeAlias = dict[str, Axes]

_BETWEEN_AXES = re.compile(r"\s*,\s*|(?<=[0-9])\s*x\s*(?=[0-9]+(?:\b|x))|\s+")
"""A comma, an x between numbers, or spaces."""


def combine(*decorators: Decorator) -> Decorator:
    """One decorator that adds these options, in this order."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def shape_sets(texts: tuple[str, ...]) -> list[Shapes]:
    """Group `--shape` values: naming an input a second time starts the next set."""
    sets: list[Shapes] = []
    for text in texts:
        name, _, sizes = text.rpartition("=")
        tight = re.sub(r"\s*(:|\.\.|@)\s*", r"\1", sizes.strip("[](), "))
        try:
            axes = tuple(map(parse_axis, _BETWEEN_AXES.split(tight)))
        except ValueError as error:
            problem = f"{text!r} is not like image=8,224,224,3 or ids=1,tokens:1..512 ({error})"
            raise click.BadParameter(problem, param_hint="--shape") from None
        if not sets or name in sets[-1]:
            sets.append({})
        sets[-1][name] = axes
    return sets


def _one_shape_set(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> Shapes | None:
    sets = shape_sets(texts)
    if len(sets) > 1:
        raise click.BadParameter("this command takes one shape for each input")
    return sets[0] if sets else None


def _carried_pairs(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> bool | dict[str, str]:
    if not any(texts):
        return bool(texts)
    if unfit := [text for text in texts if "=" not in text]:
        raise click.BadParameter(f"{unfit[0]!r} is not like state_out=state_in; without names, give it last and once")
    return {output.strip(): name.strip() for output, _, name in (text.partition("=") for text in texts)}


def _choice(name: str, default: str, text: str) -> Decorator:
    return click.option(f"--{name}", type=click.Choice(CHOICES[name]), default=default, show_default=True, help=text)


def tune(default: str) -> Decorator:
    return _choice("tune", default, "How long to search for faster kernels when compiling.")


cache = click.option(
    "--cache", metavar="FILE", help="The cache file. Default: $GPUCACHE_PATH, else the user's cache folder."
)
device = click.option(
    "--device",
    metavar="DEVICE",
    help="gpu, cpu, cuda, opencl, vulkan, a number from `gpucache devices` or part of a name. "
    "Default: $GPUCACHE_DEVICE, else the best GPU.",
)
TARGET_HELP = "A GPU that need not be here: an architecture such as sm_87, or a file from `gpucache devices --export`."
target = click.option("--target", metavar="TARGET", help=f"{TARGET_HELP} It takes the place of --device.")
json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
shape_option = partial(click.option, "--shape", "shapes", metavar="[NAME=]SIZES", multiple=True)
shapes = shape_option(
    callback=_one_shape_set,
    help="An input's shape, such as image=8,224,224,3, or with a range: ids=1,tokens:1..512. "
    "A model's only input needs no name.",
)
precision = _choice("precision", "fp32", "mixed stores halves and sums in float.")
storage = _choice("storage", "auto", "Where tensors lie on the device.")
fallback = click.option("--fallback", is_flag=True, help="Run ops that gpucache lacks in LiteRT on the CPU.")
may_compile = click.option("--compile/--no-compile", default=True, help="With --no-compile, a miss is an error.")
max_count = click.option(
    "--max-count",
    type=click.IntRange(0),
    default=MAX_COUNT,
    show_default=True,
    help="The cap on a size that comes from the data and that no op bounds.",
)
recipe = combine(
    precision,
    storage,
    click.option("--signature", metavar="KEY", help="Compile only this signature of the model."),
    click.option(
        "--carry",
        metavar="[OUTPUT=INPUT]",
        is_flag=False,
        flag_value="",
        multiple=True,
        callback=_carried_pairs,
        help="Keep an output on the device, as that input of the next run. Without names: all that share one.",
    ),
    fallback,
)
"""The options that are part of the key, apart from the device and the shapes."""

model = combine(
    click.argument("source", metavar="[MODEL]", required=False),
    click.option("--name", help="Load what `precompile --name` stored, with no model file."),
    cache,
    device,
    shapes,
    recipe,
    tune("off"),
    may_compile,
    max_count,
)
"""All that names one compiled model: `gpucache.load(**these)`."""
