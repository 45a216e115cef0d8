"""Attention in half precision on NVIDIA's matrix units."""

import itertools
from dataclasses import dataclass

from gpucache.compiler.codegen.kernel import Kernel, KernelWriter
from gpucache.compiler.sizes import Size, ceil_div, high
from gpucache.compiler.target import Target
from gpucache.compiler.variants.attention_operands import KEYS, AttentionOperands, Extents
from gpucache.compiler.variants.matrix_units import HOPPER_MEMORY, RESERVED, WARP, add_prelude
from gpucache.compiler.variants.variant import REGISTERS, Variant, price

COSTS = {
    "wait": 31.8,
    "serial copy": 0.0773,
    "serial score": 0.203,
    "copy": 0.0107,
    "score": 0.0442,
    "fragment": 0.00405,
    "barrier": 1.37,
    "query": 0.0523,
}
"""Nanoseconds, fitted to the tuner's timings (docs/performance.md)."""
MAX_REGISTERS = 232
"""A variant that needs more is offered only if all others do."""


@dataclass(frozen=True)
class MmaAttention(Variant):
    file = "attention_mma.c"
    rows: int
    warps: int
    tile: int
    stages: int
    warpgroups: bool = False

    def local_bytes(self, depth: int, channels: int) -> int:
        pieces = 4 * ceil_div(depth, 32) + 4 * ceil_div(channels, 32) + (0 if self.warpgroups else 2)
        return self.stages * self.tile * pieces * 16 + (self.rows * self.warps * depth * 2 if self.warpgroups else 0)

    def registers(self, depth: int, channels: int) -> int:
        """About how many a work item needs."""
        return self.rows * ((0 if self.warpgroups else depth // 2) + channels + self.tile) // 32 + 48

    def resident_groups(self, depth: int, channels: int) -> int:
        by_registers = REGISTERS // (self.warps * WARP * self.registers(depth, channels))
        return max(1, min(by_registers, HOPPER_MEMORY // (self.local_bytes(depth, channels) + RESERVED)))

    def write(self, writer: KernelWriter, target: Target) -> Kernel:
        operands = AttentionOperands(writer)
        batch, m, _, depth, channels = operands.extents
        add_prelude(writer, hopper=self.warpgroups)
        given = {**self.settings(), **operands.common(8, KEYS), **operands.fetch_pieces()}
        groups, resident = batch * ceil_div(m, self.rows * self.warps), min(self.resident_groups(depth, channels), 4)
        kernel = writer.finish(self.file, groups, WARP * self.warps, given, resident_groups=resident)
        return kernel.with_local_memory(self.local_bytes(depth, channels) if self.warpgroups else 0)

    def workload(self, e: Extents[int], units: int) -> dict[str, float]:
        """What the busiest compute unit has to do, counted in the things that COSTS prices."""
        groups, width = ceil_div(e.batch * ceil_div(e.m, self.rows * self.warps), units), e.depth + e.channels
        tiles, rounds = ceil_div(e.n, self.tile), ceil_div(groups, self.resident_groups(e.depth, e.channels))
        keys, warps = tiles * self.tile, groups * self.warps
        return {
            "wait": rounds * tiles,
            "serial copy": rounds * keys * width / self.warps,
            "serial score": rounds * keys * self.rows,
            "copy": groups * keys * width,
            "score": warps * keys * self.rows,
            "fragment": 0 if self.warpgroups else warps * keys * width,
            "barrier": warps * tiles * self.warps,
            "query": warps * self.rows * width,
        }

    def cost(self, e: Extents[int], units: int) -> float:
        return price(self.workload(e, units), COSTS)


def candidates(e: Extents[Size], target: Target) -> list[MmaAttention]:
    if not target.multiplies_halves:
        return []
    found, widths = [], (e.depth, e.channels)
    for rows, warps, tile in itertools.product((16, 32), (1, 2, 4, 8), (32, 64)):
        staged = (MmaAttention(rows, warps, tile, stages) for stages in ((2, 1) if high(e.n) > tile else (1,)))
        found += [x for x in staged if x.local_bytes(*widths) <= target.local_memory][:1]
    if "wgmma" in target.features and e.depth % 64 == e.channels % 64 == 0:
        large = (MmaAttention(16, 4, tile, 2, True) for tile in (64, 128))
        found += [x for x in large if x.local_bytes(*widths) <= HOPPER_MEMORY - RESERVED]
    most = max(min((x.registers(*widths) for x in found), default=0), MAX_REGISTERS)
    return [x for x in found if WARP * x.warps <= target.group_size and x.registers(*widths) <= most]
