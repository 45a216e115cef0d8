"""Rewrites of the graph that come before fusion. Each changes one block in place."""

from functools import partial

from gpucache.compiler.ir import Graph
from gpucache.compiler.passes.computes import expand_to_computes
from gpucache.compiler.passes.dead_nodes import drop_dead_nodes
from gpucache.compiler.passes.padding import fold_padding
from gpucache.compiler.passes.parallel import parallelise
from gpucache.compiler.passes.requirements import hoist_requirements
from gpucache.compiler.passes.scales import fold_scales, hoist_scales
from gpucache.compiler.passes.views import merge_views
from gpucache.compiler.target import Target


def optimise(graph: Graph, target: Target) -> None:
    inner_first, expand = list(graph.blocks())[::-1], partial(expand_to_computes, target=target)
    rewrites = merge_views, drop_dead_nodes, fold_padding, hoist_scales, fold_scales, expand, drop_dead_nodes
    for rewrite in (partial(parallelise, target=target), *rewrites, hoist_requirements):
        for block in inner_first:
            rewrite(block)
