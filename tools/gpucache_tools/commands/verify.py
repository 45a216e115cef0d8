from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import click

import gpucache
from gpucache.containers.reading import open_model
from gpucache.frontends import tflite
from gpucache.frontends.tflite.outline import inner_tensors
from gpucache_runtime.inputs import checked_array
from gpucache_tools import options, output
from gpucache_tools.arrays import Arrays, real_values
from gpucache_tools.input_options import InputFiles, input_files
from gpucache_tools.models import load_model
from gpucache_tools.reference import default_tolerance, is_quantized, litert_tensors, relative_error


@click.command()
@click.argument("source", metavar="MODEL")
@input_files
@click.option(
    "--tolerance",
    type=click.FloatRange(0),
    help="The largest relative error. Default: 1e-4, 2e-2 in half precision, 5e-2 for a quantized model.",
)
@click.option("--all", "every_op", is_flag=True, help="List every op's error, even if the outputs agree.")
@options.cache
@options.device
@options.shapes
@options.recipe
@options.tune("off")
@options.max_count
@options.json
def command(
    source: str, files: InputFiles, tolerance: float | None, every_op: bool, as_json: bool, **load: Any
) -> None:
    """Compare a model on this device with LiteRT on the CPU, and name the first op that departs.

    The error is the L2 norm of the difference over that of LiteRT's result. If an output's is over the tolerance, the
    model is compiled again with every op's result kept, and the exit status is 1. Give real inputs to judge half
    precision; without --input they are seeded random values.
    """
    if load["carry"]:
        raise click.UsageError("LiteRT carries nothing, so verify takes no --carry.")
    data = bytes(open_model(source))
    file = tflite.read(data)
    quantized = is_quantized(file)
    if tolerance is None:
        tolerance = default_tolerance(load["precision"], quantized)
    with load_model(source, **load) as model:
        inputs = _in_own_types(model, files.read_or_sample(model))
        by_index = _errors(model, data, inputs, quantized)
    outputs = {name: by_index[port.index] for name, port in model.outputs.items()}
    agrees, ops = all(error <= tolerance for error in outputs.values()), list[dict[str, Any]]()
    if every_op or not agrees:
        origins = inner_tensors(file, model.signature)
        with load_model(source, keep=list(origins), **load | {"cache": False}) as opened:
            by_index = _errors(opened, data, inputs, quantized)
        ops = [{"op": origin, "tensor": index, "error": by_index[index]} for index, origin in origins.items()]
    first = next((op for op in ops if op["error"] > tolerance), None)
    if as_json:
        output.print_json({"agrees": agrees, "tolerance": tolerance, "outputs": outputs, "first": first, "ops": ops})
    else:
        _show(outputs, ops if every_op else [])
        verdict = "agrees with" if agrees else "departs from"
        output.line(f"{load['precision']} on {model.device} {verdict} LiteRT, at a tolerance of {tolerance:g}.")
        if first:
            output.line(f"The first op to depart is {first['op']}, with an error of {first['error']:.2e}.")
        elif not agrees:
            output.line("No op departs when each result is kept, so the cause lies in fused or tuned kernels.")
    if not agrees:
        raise click.exceptions.Exit(1)


def _in_own_types(model: gpucache.Model, given: Arrays) -> Arrays:
    """LiteRT converts nothing. The model itself checks the shapes."""
    wanted = {name: replace(port.descriptor, shape=given[name].shape) for name, port in model.inputs.items()}
    return {name: checked_array(given[name], descriptor, f"the input {name!r}") for name, descriptor in wanted.items()}


def _errors(model: gpucache.Model, data: bytes, inputs: Arrays, quantized: bool) -> dict[int, float]:
    """By tensor index."""
    signature = next(found for found in model.compiled.signatures if found.key == model.signature)
    results = model.run(inputs).values()
    expected = litert_tensors(data, signature, inputs, quantized)
    return {
        port.index: relative_error(*(real_values(array, port.descriptor) for array in (got, expected[port.index])))
        for port, got in zip(signature.outputs, results, strict=True)
    }


def _show(outputs: Mapping[str, float], ops: list[dict[str, Any]]) -> None:
    if ops:
        output.table(["Op", ">Tensor", ">Error"], [[op["op"], op["tensor"], f"{op['error']:.2e}"] for op in ops])
        output.line()
    output.table(["Output", ">Error"], [[name, f"{error:.2e}"] for name, error in outputs.items()])
