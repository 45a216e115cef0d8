"""The compiler's stages, in order."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gpucache.build.binaries import with_binaries
from gpucache.build.features import FeatureQuery
from gpucache.build.memo import Memo
from gpucache.build.progress import Progress
from gpucache.build.workers import Workers
from gpucache.compiler.codegen.assembly import assemble, program_count
from gpucache.compiler.ir import Graph
from gpucache.compiler.passes import optimise
from gpucache.compiler.schedule.scheduler import schedule
from gpucache.compiler.schedule.size_table import SizeTable
from gpucache.compiler.target import Target
from gpucache.compiler.tuning import choose_kernels
from gpucache_runtime import Device, LaunchLimitError
from gpucache_schema import Catalog, CompiledModel, DeviceLimits, Payload, Recipe, encode

LEAST_LOCAL_MEMORY = 8 << 10
NODES_PER_KERNEL = 12
"""Roughly, for each distinct kernel."""


def compile_graph(
    make_graph: Callable[[], Graph], recipe: Recipe, device: Device, memo: Memo, progress: Progress | None = None
) -> tuple[CompiledModel, int]:
    """The model with its binaries, and how many kernels had to be compiled for it."""
    progress = progress or (lambda *_: None)
    # A constant may overflow a half. The run that meets it says so.
    with Workers(device) as workers, np.errstate(over="ignore"):
        # A worker starts the driver while the graph is made and its kernels are written.
        query = FeatureQuery(workers, memo)
        graph = make_graph()
        language, nodes = device.driver.language, sum(len(block.nodes) for block in graph.blocks())
        guess = query.guess(program_count(nodes // NODES_PER_KERNEL, language))
        features = guess if recipe.tune == "off" else query.result()  # A search builds, so it needs the real ones.
        target = Target(language, device.info.limits, features, recipe.precision, recipe.storage)
        optimise(graph, target)
        while True:
            steps = schedule(graph, target)
            kernels = choose_kernels(steps.jobs, target, recipe.tune, workers, memo, progress)
            if query.result() != target.features:
                target = replace(target, features=query.result())
                continue
            progress("building", 0, 1)
            catalog = _catalog(graph, steps.sizes)
            sources = assemble(steps, kernels, device.target, target, final=True)
            try:
                model, compiled = with_binaries(sources, workers, memo)
                break
            except LaunchLimitError as error:
                target = replace(target, limits=_tighter_limits(target, error))
    progress("building", 1, 1)
    labels = Payload.of(graph.labels) if graph.labels else None
    recipe = replace(recipe, architecture=graph.architecture)
    return replace(model, recipe=recipe, catalog=catalog, labels=labels), compiled


def _tighter_limits(target: Target, error: LaunchLimitError) -> DeviceLimits:
    """A driver may add to a kernel's local memory, and give one with many registers fewer work items than it has."""
    if error.for_local_memory and target.limits.local_memory >= 2 * LEAST_LOCAL_MEMORY:
        return replace(target.limits, local_memory=target.limits.local_memory // 2)
    if target.group_size == 1:
        raise error
    return replace(target.limits, work_group_size=max(min(target.group_size // 2, error.work_group_size), 1))


def _catalog(graph: Graph, sizes: SizeTable) -> Payload | None:
    if graph.catalog is None:
        return None
    tensors = list(graph.catalog.tensors)
    for position, shape in graph.catalog_shapes.items():
        tensors[position] = replace(tensors[position], sizes=sizes.indices(shape))
    return Payload.of(encode(Catalog(tuple(tensors))))
