"""Time single ops beside LiteRT, with XNNPACK on all cores, and list the slowest first.

Both are timed from host arrays to host arrays, once their results agree. NAMES choose ops or remarks.
"""

import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from op_cases import Case, Fed, State, Stored, cases
from workloads import xnnpack_runner

import gpucache
from gpucache.frontends.tflite.file.writer import ModelWriter
from gpucache_tools import options, output
from gpucache_tools.reference import default_tolerance, relative_error
from gpucache_tools.timing import in_turns

MAX_RATIO = 3
COUNTS_FROM = 0.2e-3
"""An op that takes LiteRT less measures little but the cost of a launch."""
TURNS = 3


@click.command(help=__doc__)
@click.argument("names", nargs=-1)
@options.device
@options.tune("off")
@click.option("--seconds", default=0.6, show_default=True, help="For each op.")
def main(names: Sequence[str], seconds: float, **chosen: Any) -> None:
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for case in (case for case in cases() if not names or {case.op, case.remark} & set(names)):
            ours, theirs = measure(case, Path(folder), seconds, chosen)
            results.append((f"{case.op} {case.remark}".strip(), ours, theirs))
            output.note("  ".join(cells(*results[-1])))
    results.sort(key=lambda result: result[2] / result[1])
    output.table(["Op", ">Ours", ">LiteRT", ">Ratio"], [cells(*result) for result in results])
    ratios = [ours / theirs for _, ours, theirs in results if theirs >= COUNTS_FROM]
    over = sum(ratio > MAX_RATIO for ratio in ratios)
    output.line(f"Of the {len(ratios)} that take LiteRT over {output.duration(COUNTS_FROM)}, {over} pass {MAX_RATIO}.")


def cells(title: str, ours: float, theirs: float) -> list[str]:
    return [title, output.duration(ours), output.duration(theirs), f"{ours / theirs:.2f}"]


def measure(case: Case, folder: Path, budget: float, chosen: dict[str, Any]) -> tuple[float, float]:
    """Our seconds and LiteRT's, each of its best turn."""
    source, arrays = folder / "op.tflite", [x.array for x in case.operands if isinstance(x, Fed)]
    source.write_bytes(written(case, output_shapes(case, arrays)))
    litert = xnnpack_runner(source, arrays, os.cpu_count() or 1)
    with gpucache.load(source, cache=folder / "cache.db", **chosen) as model:
        for got, expected in zip(model.run(*arrays).values(), litert(), strict=True):
            if (error := relative_error(got, expected)) > default_tolerance("fp32", "int8" in case.remark):
                sys.exit(f"{case.op} {case.remark} is off by {error:.2g}")
        ours, theirs = map(min, in_turns([lambda: model.run(*arrays), litert], TURNS, budget / 2))
    return ours, theirs


def written(case: Case, shapes: Sequence[Sequence[int]]) -> bytes:
    writer = ModelWriter()

    def operand(position: int, x: Any) -> int:
        match x:
            case None:
                return -1
            case Fed(array, quant):
                return writer.input(f"in{position}", array.shape, array.dtype, quant)
            case Stored(array, quant):
                return writer.constant(array, quant)
            case State(shape):
                return writer.tensor(shape, variable=True)
        return writer.constant(np.array(x, np.int32) if isinstance(x, int | list) else x)

    inputs = [operand(position, x) for position, x in enumerate(case.operands)]
    outputs = [writer.tensor(shape, dtype, case.quant) for shape, dtype in zip(shapes, case.outputs, strict=True)]
    writer.node(case.op, inputs, outputs, **case.options)
    return writer.finish({f"out{position}": index for position, index in enumerate(outputs)})


def output_shapes(case: Case, arrays: Sequence[Any]) -> list[tuple[int, ...]]:
    """XNNPACK takes an op only if the file declares them. LiteRT's own kernels work them out."""
    interpreter = Interpreter(
        model_content=written(case, [()] * len(case.outputs)),
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )
    interpreter.allocate_tensors()
    for detail, array in zip(interpreter.get_input_details(), arrays, strict=True):
        interpreter.set_tensor(detail["index"], array)
    interpreter.invoke()
    return [tuple(detail["shape"]) for detail in interpreter.get_output_details()]


if __name__ == "__main__":
    main()
