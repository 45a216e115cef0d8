from pathlib import Path
from typing import Any
from zipfile import ZipFile

import click
import numpy as np

import gpucache
from gpucache_runtime import InputError
from gpucache_tools import options, output
from gpucache_tools.arrays import Arrays, real_values
from gpucache_tools.input_options import InputFiles, input_files
from gpucache_tools.labels import class_scores, parse_labels, top_classes
from gpucache_tools.models import load_model


@click.command()
@input_files
@click.option("--labels", type=click.File("rb"), help="One class label a line. Default: those in the model's metadata.")
@click.option("--top", type=click.IntRange(1), metavar="N", help="Show the N best classes. Default: 5, with labels.")
@click.option(
    "--output", "-o", "destination", type=click.Path(dir_okay=False, path_type=Path), help="Write a .npz file."
)
@options.model
@options.json
def command(
    files: InputFiles, labels: Any, top: int | None, destination: Path | None, as_json: bool, **load: Any
) -> None:
    """Run a model once on arrays or an image.

    An image is stretched to the input's size, and each pixel becomes (pixel - mean) / std, with one number or one per
    channel. Without --mean and --std, a float input gets values from -1 to 1, and an 8-bit input gets the pixels over
    its whole range. Real numbers for a quantized input are quantized. What is printed is in real numbers; the .npz file
    holds the outputs as the model gives them.

    A range takes its size from the array. For an image it is the typical size or, without one, the smallest batch and
    the largest height and width.

    An image of more than 8 bits is read as its 8-bit twin. Floats must run from 0 to 1, or be whole and at most 255.
    """
    if destination and destination.suffix.lower() != ".npz":
        raise click.BadParameter("the outputs go into a file whose name ends in .npz", param_hint="--output")
    names = parse_labels(labels.read(), labels.name) if labels else None
    with load_model(**load) as model:
        arrays = model.run(files.read(model))
    if destination:
        _save(destination, arrays)
    values = {name: real_values(array, model.outputs[name].descriptor) for name, array in arrays.items()}
    summary = [_summary(name, array.dtype, values[name]) for name, array in arrays.items()]
    best = _best(model, values, names, top)
    if as_json:
        output.print_json({"report": model.report, "outputs": summary, "top": best})
        return
    output.note(model.report)
    if not best:
        output.table(["Output", "Type", "Shape", ">Min", ">Mean", ">Max"], [_cells(*row.values()) for row in summary])
    for classes in best:
        output.table([">Class", ">Score", "Label"], [_cells(*row.values()) for row in classes])


def _best(
    model: gpucache.Model, values: Arrays, labels: dict[int, str] | None, top: int | None
) -> list[list[dict[str, Any]]]:
    """For each item of the batch, the best classes of the output that the labels fit."""
    required, scores = labels is not None, class_scores(values)
    if labels is None:
        stored = model.compiled.labels
        labels = parse_labels(stored.read().decode(errors="replace").encode(), "the model's labels") if stored else {}
    count = max(labels, default=-1) + 1
    fitting = [rows for rows in scores.values() if rows.shape[1] == count]
    if not fitting and (required or (top and not scores)):
        shapes = ", ".join(str(list(array.shape)) for array in values.values())
        raise InputError(
            f"no output has a score for each of {count if required else 'some'} classes: their shapes are {shapes}."
            + (" Check for a header or a background class in the labels" if required else "")
        )
    if fitting:
        return [top_classes(row, labels, top or 5) for row in fitting[0]]
    return [top_classes(row, {}, top) for row in next(iter(scores.values()))] if top else []


def _summary(name: str, dtype: np.dtype[Any], values: Any) -> dict[str, Any]:
    numbers = np.abs(values) if dtype.kind == "c" else values.astype(float)
    statistics = {f.__name__: float(f(numbers)) if values.size else None for f in (np.min, np.mean, np.max)}
    return {"name": name, "type": dtype.name, "shape": list(values.shape), **statistics}


def _cells(*values: object) -> list[object]:
    return [f"{value:.4g}" if isinstance(value, float) else value for value in values]


def _save(path: Path, arrays: Arrays) -> None:
    """As numpy.savez, which cannot take outputs that are named like its own parameters."""
    with ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array)
