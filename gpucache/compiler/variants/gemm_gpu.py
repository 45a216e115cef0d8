"""Products on any GPU: register tiles, local memory, and a split depth for small outputs."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from gpucache.compiler.codegen import ctype
from gpucache.compiler.codegen.kernel import Kernel, KernelWriter
from gpucache.compiler.codegen.templates import render
from gpucache.compiler.target import Target
from gpucache.compiler.variants import weights
from gpucache.compiler.variants.product import Product
from gpucache.compiler.variants.variant import SHORTLIST, Variant, ceil_div, power_of_two, price

MAX_HALF_TERMS = 256
"""A longer sum loses too much in half precision, and is kept in float."""

COSTS = {
    "wait": 128.0,
    "gather": 86.0,
    "serial instruction": 0.353,
    "instruction": 0.119,
    "line": 0.553,
    "stored line": 1.09,
    "byte": 0.000972,
    "warp": 18.8,
}
"""Nanoseconds, fitted to the tuner's timings (docs/performance.md)."""


@dataclass(frozen=True)
class GpuGemm(Variant):
    template = "gemm_gpu"
    rows: int
    width: int
    across: int
    down: int
    split: int
    chunk: int

    @property
    def threads(self) -> int:
        return self.across * self.down * self.split

    def step(self, p: Product) -> int:
        """How much of the depth a work item reads at once."""
        return ctype.widest(4, p.k if self.chunk else p.channels)

    def blocks(self, p: Product) -> tuple[int, int]:
        return ceil_div(p.m, self.rows * self.down), ceil_div(p.n, self.width * self.across)

    def write(self, writer: KernelWriter, target: Target) -> Kernel:
        p = Product.of(writer.job, target)
        in_half = target.precision == "fp16" and p.weight_dtype == np.float16 and p.k <= MAX_HALF_TERMS * self.split
        type_name = "half" if in_half and target.has("half_arithmetic") else p.sum_type
        if type_name == "half":
            writer.preludes[render("half.cl")] = None
        gather, step = ctype.widest(4, p.channels), self.step(p)
        names = p.selectors(writer, gather, self.width)
        names["weights"] = weights.selectors(p, writer, type_name, self.width, ceil_div(p.n, 8) * 8)
        row_blocks, column_blocks = self.blocks(p)
        context = {"p": p, "type": type_name, "gather": gather, "step": step, "unroll": self.unroll(p)}
        context |= {"row_blocks": row_blocks, "column_blocks": column_blocks}
        groups = p.batch * row_blocks * column_blocks
        return writer.finish(self.template, names, groups, self.threads, **context, **self.settings())

    def unroll(self, p: Product) -> int:
        """Steps whose loads are in flight together."""
        steps = ceil_div(self.chunk or p.k, self.split * self.step(p))
        return min(steps, max(2, 128 // (self.step(p) * (self.width + self.rows))))

    def load(self, p: Product, units: int) -> dict[str, float]:
        """What the busiest compute unit has to do, counted in the things that COSTS prices."""
        step, block_rows = self.step(p), self.rows * self.down
        groups = ceil_div(p.batch * math.prod(self.blocks(p)), units)
        warps = groups * ceil_div(self.threads, 32)
        rounds = ceil_div(groups, max(1, 65536 // (self.threads * (48 + self.rows * self.width * 2))))
        chunks = ceil_div(p.k, self.chunk or p.k)
        steps = chunks * ceil_div(self.chunk or p.k, self.split * step)
        gathers = chunks * ceil_div(block_rows * self.chunk // ctype.widest(4, p.channels), self.threads)
        addressing = 2 if p.pointwise else 14
        instructions = steps * (self.rows * (step * self.width + (2 if self.chunk else addressing)) + step * 2)
        instructions += gathers * (10 + addressing + 14 * p.computed) + self.rows * self.width * 6
        # A warp's load costs as much as the cache lines that it touches.
        warp_rows, warp_parts = min(self.down, 32 // self.across), max(1, 32 // (self.across * self.down))
        lines = step * warp_parts * self.width / 4 + (0 if self.chunk else self.rows * warp_rows)
        return {
            "wait": rounds * steps / self.unroll(p),
            "gather": rounds * gathers * (1 + p.computed / 3),
            "serial instruction": rounds * instructions,
            "instruction": warps * instructions,
            "line": warps * steps * lines,
            "stored line": groups * block_rows * ceil_div(self.across * self.width, 32),
            "byte": groups * p.k * (block_rows * (1 + p.computed / 2) + self.width * self.across) * 4,
            "warp": warps,
        }


def variants(p: Product, target: Target) -> list[Variant]:
    if p not in target.rankings:
        target.rankings[p] = _ranked(p, target.group_size, target.local_memory, target.limits.compute_units)
    return target.rankings[p]


def _ranked(p: Product, group_size: int, local_memory: int, units: int) -> list[GpuGemm]:
    found, itemsize = [], 8 if p.sum_type in ("long", "ulong", "double") else 4
    sizes = {min(size, group_size) for size in (64, 128, 256)}
    for rows, width, across, split, size in itertools.product(
        (1, 2, 4, 8), (4, 8), (1, 2, 4, 8, 16, 32), (1, 2, 4, 8, 16, 32, 64), sizes
    ):
        down = size // (across * split)
        if (
            not down
            or (width > 4 and rows < 4)
            or (across == 1 and p.n > 4)
            or across * width > power_of_two(max(p.n, 4))
        ):
            continue
        if (split > 1 and split * 4 > p.k) or (rows > 1 and rows * down > power_of_two(p.m)):
            continue
        room = local_memory // itemsize - (split > 1) * size * rows * width
        longest = room // (rows * down) - 4
        whole = ceil_div(p.k, 4) * 4
        chunks = (
            [whole] if whole <= longest else [c for c in (512, 256, 128, 64, 32, 16) if 4 * split <= c <= longest][:2]
        )
        if room >= 0:
            found += [GpuGemm(rows, width, across, down, split, chunk) for chunk in (*chunks, 0)]
    staged = [variant for variant in found if variant.chunk]
    return sorted(staged if p.computed and staged else found, key=lambda variant: price(variant.load(p, units), COSTS))[
        :SHORTLIST
    ]
