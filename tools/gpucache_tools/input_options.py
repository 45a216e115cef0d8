"""The options that give a model its inputs."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import click

import gpucache
from gpucache_tools import options
from gpucache_tools.arrays import Arrays, read_inputs, sample_inputs
from gpucache_tools.images import Scaling
from gpucache_tools.shapes import usual_shapes


class InputFiles(NamedTuple):
    texts: tuple[str, ...]
    scaling: Scaling

    def read(self, model: gpucache.Model) -> Arrays:
        return read_inputs(model.inputs, self.texts, self.scaling, usual_shapes(model))

    def read_or_sample(self, model: gpucache.Model) -> Arrays:
        return self.read(model) if self.texts else sample_inputs(model.inputs, usual_shapes(model))


def input_files(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds --input, --mean and --std, which reach the command as one InputFiles named `files`."""

    @functools.wraps(command)
    def gathered(texts: tuple[str, ...], mean: tuple[float, ...], std: tuple[float, ...], **others: Any) -> Any:
        return command(files=InputFiles(texts, Scaling(mean, std)), **others)

    return _options(gathered)


def _numbers(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.strip("[]() ").split(","))) if text else ()
    except ValueError:
        raise click.BadParameter(f"{text!r} is not like 127.5 or 123.7,116.3,103.5") from None


_options = options.combine(
    click.option(
        "--input",
        "-i",
        "texts",
        metavar="[NAME=]FILE",
        multiple=True,
        help="A .npy, .npz or image file. Files without a name fill the inputs in order.",
    ),
    click.option("--mean", metavar="NUMBERS", callback=_numbers, help="Subtracted from an image's pixels (0 to 255)."),
    click.option("--std", metavar="NUMBERS", callback=_numbers, help="Divides them after that."),
)
