"""Time a classifier under every storage and precision, and fail unless all give LiteRT's top class for the photo."""

import itertools
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from measures import REPLAYS
from numpy.typing import NDArray
from PIL import Image

import gpucache
from gpucache.api.options import CHOICES
from gpucache_tools import options, output
from gpucache_tools.timing import median_seconds

STORAGES, PRECISIONS = CHOICES["storage"], CHOICES["precision"]


@click.command(help=__doc__)
@click.argument("model", type=click.Path(exists=True, dir_okay=False))
@click.argument("photo", type=click.Path(exists=True, dir_okay=False))
@options.device
@click.option("--seconds", default=0.3, show_default=True, help="For each latency.")
def main(model: str, photo: str, device: str | None, seconds: float) -> None:
    image, expected = reference(model, photo)
    choices = list(itertools.product(STORAGES, PRECISIONS))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(max(1, (os.cpu_count() or 1) // 3)) as pool:

        def load(choice: tuple[str, str]) -> gpucache.Model:
            # Images run on OpenCL alone, so all do.
            cache, (storage, precision) = Path(folder, "cache.db"), choice
            return gpucache.load(
                model, cache=cache, device=device, storage=storage, precision=precision, executor="opencl"
            )

        loaded = dict(zip(choices, pool.map(load, choices), strict=True))
    results = {choice: measure(one, image, seconds) for choice, one in loaded.items()}
    rows = [[storage, *(output.duration(results[storage, p][1]) for p in PRECISIONS)] for storage in STORAGES]
    output.line(next(iter(loaded.values())).report.device)
    output.table(["Storage", *(f">{precision}" for precision in PRECISIONS)], rows)
    wrong = {choice: top for choice, (top, _) in results.items() if top != expected}
    output.line(f"LiteRT's top class is {expected}. Others: {wrong or 'none'}")
    sys.exit(bool(wrong))


def reference(model: str, photo: str) -> tuple[NDArray[np.float32], int]:
    """The photo as the model's input, from -1 to 1, and LiteRT's top class for it."""
    interpreter = Interpreter(model)
    interpreter.allocate_tensors()
    (source,), (scores,) = interpreter.get_input_details(), interpreter.get_output_details()
    _, height, width, _ = source["shape"]
    image = np.asarray(Image.open(photo).convert("RGB").resize((width, height)), np.float32)[None] / 127.5 - 1
    interpreter.set_tensor(source["index"], image)
    interpreter.invoke()
    return image, int(interpreter.get_tensor(scores["index"]).argmax())


def measure(model: gpucache.Model, image: NDArray[np.float32], budget: float) -> tuple[int, float]:
    """The top class, and the seconds of a run with its data on the device."""
    (scores,) = model.run(image).values()
    seconds = median_seconds(lambda: model.session.replay(model.signature, REPLAYS), budget)
    return int(scores.argmax()), seconds / REPLAYS


if __name__ == "__main__":
    main()
