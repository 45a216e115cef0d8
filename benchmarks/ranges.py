"""Time one entry for a range of sizes beside entries for exactly those sizes, and the cost of changing size.

At each size the range's outputs are first checked against LiteRT. Times are of `run`, from host to host. The two take
turns, and each time is the median over the turns of the best of three runs, or of one run if that is long.

"Changing" is what a run takes longer when every call has another size than the last, by 1 on one axis. That is the
host's work, whatever the size, so it is timed only where runs are short enough to show it.
"""

import itertools
import multiprocessing
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from numpy.typing import NDArray
from workloads import xnnpack_runner

import gpucache
from gpucache import Dim
from gpucache.dims import Axes
from gpucache_tools import networks, options, output
from gpucache_tools.reference import default_tolerance, relative_error

MAX_RATIO, MAX_CHANGING = 1.25, 0.2e-3
SHORT_RUN, LONG_RUN = 10e-3, 0.2
SETTLING, MIN_ROUNDS = 4, 5

Sizes = tuple[int, ...]
"""A size for each Dim of a subject."""


class Subject(NamedTuple):
    write: Callable[[], bytes]
    inputs: Sequence[str]
    shape: Axes
    """Of each input."""
    timed_sizes: Sequence[Sizes]

    @property
    def dims(self) -> list[Dim]:
        return [axis for axis in self.shape if isinstance(axis, Dim)]

    def shapes(self, sizes: Sizes | None = None) -> dict[str, Any]:
        by_dim = dict(zip(self.dims, sizes, strict=True)) if sizes else {}
        return dict.fromkeys(self.inputs, tuple(by_dim.get(x, x) if isinstance(x, Dim) else x for x in self.shape))

    def arrays(self, sizes: Sizes) -> list[NDArray[Any]]:
        random, shape = np.random.default_rng(0), self.shapes(sizes)[self.inputs[0]]
        if "ids" in self.inputs:
            return [random.integers(1000, 20000, shape, np.int32), np.ones(shape, np.int32)]
        return [random.random(shape, np.float32)]


SUBJECTS = {
    "encoder": Subject(
        partial(networks.encoder, free=True, tokens=512),
        ("ids", "mask"),
        (Dim("batch", 32), Dim("tokens", 512)),
        [
            *((1, tokens) for tokens in (1, 7, 33, 128, 200, 512)),
            *((2, 350), (4, 61), (8, 128), (19, 301), (32, 2), (32, 16), (32, 512)),
        ],
    ),
    "batch": Subject(
        networks.mobilenet_v2, ("image",), (Dim("batch", 64), 224, 224, 3), [(1,), (2,), (3,), (8,), (21,), (64,)]
    ),
    "image": Subject(
        networks.mobilenet_v2,
        ("image",),
        (1, Dim("height", 640, min=32), Dim("width", 640, min=32), 3),
        [(32, 32), (97, 65), (224, 224), (333, 500), (640, 640)],
    ),
}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(SUBJECTS)))
@options.device
@options.tune("off")
@click.option("--precision", type=click.Choice(["fp32", "mixed", "fp16"]), default="fp32", show_default=True)
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="Keep the models and caches here.")
@click.option("--jobs", type=click.IntRange(1), default=1, show_default=True, help="Entries to compile at once.")
@click.option("--seconds", default=1.0, show_default=True, help="For each size.")
def main(names: Sequence[str], keep: Path | None, jobs: int, seconds: float, **chosen: Any) -> None:
    rows, met = [], True
    with tempfile.TemporaryDirectory() as scratch:
        folder = keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        subjects = {folder / f"{name}.tflite": SUBJECTS[name] for name in names or SUBJECTS}
        compile_all(subjects, jobs, chosen)
        for source, subject in subjects.items():
            load = partial(gpucache.load, source, cache=folder / "cache.db", compile=False, **chosen)
            with load(shapes=subject.shapes()) as ranged:
                for sizes in subject.timed_sizes:
                    error = check(ranged, source, subject.arrays(sizes), chosen["precision"])
                    with load(shapes=subject.shapes(sizes)) as exact:
                        ours, theirs, changing = measure(ranged, exact, subject, sizes, seconds)
                    met &= ours <= MAX_RATIO * theirs and (ours > SHORT_RUN or changing <= MAX_CHANGING)
                    extra = f"{changing * 1e3:.2f} ms" if ours <= SHORT_RUN else ""
                    times = *map(output.duration, (ours, theirs)), f"{ours / theirs:.2f}", extra
                    rows.append([source.stem, " x ".join(map(str, sizes)), *times, f"{error:.0e}"])
                    output.note("  ".join(rows[-1]))
        output.line(ranged.report.device)
    output.table(["Model", ">Sizes", ">Range", ">Exact", ">Ratio", ">Changing", ">Error"], rows)
    output.line(f"At most {MAX_RATIO} and {output.duration(MAX_CHANGING)}: {'met' if met else 'not met'}")


def compile_all(subjects: Mapping[Path, Subject], jobs: int, chosen: Mapping[str, Any]) -> None:
    for source, subject in subjects.items():
        source.write_bytes(subject.write())
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        started = [
            pool.submit(gpucache.precompile, source, cache=source.with_name("cache.db"), shapes=shapes, **chosen)
            for source, subject in subjects.items()
            for shapes in map(subject.shapes, [None, *subject.timed_sizes])
        ]
        for future in started:
            future.result()


def check(model: gpucache.Model, source: Path, arrays: Sequence[NDArray[Any]], precision: str) -> float:
    (expected,) = xnnpack_runner(source, arrays, multiprocessing.cpu_count())()
    (got,) = model.run(*arrays).values()
    error = relative_error(got, expected)
    if error > default_tolerance(precision, False):
        sys.exit(f"{source.stem} at {list(arrays[0].shape)} is off by {error:.2g}")
    return error


def measure(
    ranged: gpucache.Model, exact: gpucache.Model, subject: Subject, sizes: Sizes, budget: float
) -> tuple[float, float, float]:
    """The seconds of the range, those of the exact entry, and those that changing size adds."""
    # Both neighbours come first. One alone may have other kernels, and then leaves those of this size as they were.
    dim, here = subject.dims[-1], subject.arrays(sizes)
    near = [subject.arrays((*sizes[:-1], n)) for n in (sizes[-1] - 1, sizes[-1] + 1) if dim.min <= n <= dim.max]
    rounds, end = list[tuple[float, float, float]](), time.perf_counter() + budget
    while time.perf_counter() < end or len(rounds) < MIN_ROUNDS:
        theirs, ours = (settled(model, here) for model in (exact, ranged))
        changing = min(runs(ranged, [*near, here])[-1] for _ in range(3)) - ours if ours <= SHORT_RUN else 0
        rounds.append((ours, theirs, changing))
    ours, theirs, changing = map(statistics.median, zip(*rounds, strict=True))
    return ours, theirs, changing


def settled(model: gpucache.Model, arrays: Sequence[NDArray[Any]]) -> float:
    """A short run is timed once its driver has recorded it."""
    (first,) = runs(model, [arrays])
    return first if first > LONG_RUN else min(runs(model, [arrays] * (SETTLING + 3))[SETTLING:])


def runs(model: gpucache.Model, inputs: Sequence[Sequence[NDArray[Any]]]) -> list[float]:
    marks = [time.perf_counter()]
    for arrays in inputs:
        model.run(*arrays)
        marks.append(time.perf_counter())
    return [end - start for start, end in itertools.pairwise(marks)]


if __name__ == "__main__":
    main()
