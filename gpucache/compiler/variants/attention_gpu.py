"""Attention on any GPU."""

import itertools
from dataclasses import dataclass

from gpucache.compiler.codegen.kernel import Kernel, KernelWriter
from gpucache.compiler.sizes import Size, ceil_div
from gpucache.compiler.target import Target
from gpucache.compiler.variants.attention_operands import KEYS, AttentionOperands, Extents
from gpucache.compiler.variants.variant import Variant, price

COSTS = {
    "wait": 78.2,
    "serial fill": 15.9,
    "serial product": 1.79,
    "product": 0.411,
    "local load": 1.78,
    "row": 9.65,
}
"""Nanoseconds, fitted to the tuner's timings (docs/performance.md)."""
MAX_SUMS = 256
"""Of a work item."""


@dataclass(frozen=True)
class GpuAttention(Variant):
    file = "attention_gpu.c"
    rows: int
    threads_m: int
    threads_n: int

    @property
    def threads(self) -> int:
        return self.threads_m * self.threads_n

    def local_bytes(self, depth: int, channels: int) -> int:
        queries, keys = self.rows * self.threads_m, 4 * self.threads_n
        depth, channels = ceil_div(depth, 4) * 4 + 4, ceil_div(channels, 4) * 4
        return 4 * (queries * (depth + keys + 4 + self.threads_n) + keys * (depth + channels))

    def write(self, writer: KernelWriter, target: Target) -> Kernel:
        operands = AttentionOperands(writer)
        given = {**self.settings(), **operands.common(4, KEYS), **operands.read_keys_and_values(4)}
        groups = operands.extents.batch * ceil_div(operands.extents.m, self.rows * self.threads_m)
        return writer.finish(self.file, groups, self.threads, given)

    def workload(self, e: Extents[int], units: int) -> dict[str, float]:
        """What the busiest compute unit has to do, counted in the things that COSTS prices."""
        tile, groups = 4 * self.threads_n, ceil_div(e.batch * ceil_div(e.m, self.rows * self.threads_m), units)
        resident = min((220 << 10) // self.local_bytes(e.depth, e.channels), 768 // self.threads, 32)
        tiles, width = ceil_div(e.n, tile), e.depth + ceil_div(e.channels, tile) * tile
        in_turn, warps = ceil_div(groups, max(resident, 1)) * tiles, groups * ceil_div(self.threads, 32) * tiles
        return {
            "wait": in_turn,
            "serial fill": in_turn * tile * (e.depth + e.channels) / self.threads,
            "serial product": in_turn * width * self.rows,
            "product": warps * width * self.rows,
            "local load": warps * width,
            "row": warps * self.rows,
        }

    def cost(self, e: Extents[int], units: int) -> float:
        return price(self.workload(e, units), COSTS)


def candidates(e: Extents[Size], target: Target) -> list[GpuAttention]:
    shapes = itertools.starmap(GpuAttention, itertools.product((1, 2, 4), (1, 2, 4, 8, 16, 32), (1, 2, 4, 8, 16)))
    fitting = (x for x in shapes if x.local_bytes(e.depth, e.channels) <= target.local_memory)
    return [x for x in fitting if x.threads <= target.group_size and x.rows * e.channels <= MAX_SUMS * x.threads_n]
