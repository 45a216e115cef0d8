"""Rewrites of the graph that come before fusion. Each changes one block in place."""

from collections.abc import Callable
from functools import partial

from gpucache.compiler.ir import Block, Graph
from gpucache.compiler.passes.attention import find_attention
from gpucache.compiler.passes.bottlenecks import find_bottlenecks
from gpucache.compiler.passes.computes import expand_to_computes
from gpucache.compiler.passes.dead_nodes import drop_dead_nodes
from gpucache.compiler.passes.few_channels import widen_pixels
from gpucache.compiler.passes.matvecs import find_matvecs
from gpucache.compiler.passes.padding import fold_padding
from gpucache.compiler.passes.parallel import parallelise
from gpucache.compiler.passes.requirements import hoist_requirements
from gpucache.compiler.passes.scales import fold_scales, hoist_scales
from gpucache.compiler.passes.siblings import join_siblings
from gpucache.compiler.passes.tables import tabulate
from gpucache.compiler.passes.views import merge_views
from gpucache.compiler.passes.weights import plan_weights
from gpucache.compiler.target import Target


def optimise(graph: Graph, target: Target) -> None:
    inner_first = list(graph.blocks())[::-1]

    def apply(*rewrites: Callable[[Block], None]) -> None:
        for rewrite in rewrites:
            for block in inner_first:
                rewrite(block)

    apply(partial(parallelise, target=target), merge_views, drop_dead_nodes)
    apply(partial(find_attention, target=target), drop_dead_nodes)
    plan_weights(graph, target)
    apply(join_siblings, merge_views, drop_dead_nodes)
    apply(fold_padding, hoist_scales, fold_scales, partial(widen_pixels, target=target))
    apply(drop_dead_nodes, partial(find_bottlenecks, target=target))
    apply(partial(find_matvecs, target=target), drop_dead_nodes)
    apply(partial(tabulate, target=target), partial(expand_to_computes, target=target))
    apply(drop_dead_nodes, hoist_requirements)
