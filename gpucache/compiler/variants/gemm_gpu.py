"""Products on any GPU: register tiles, local memory, and a split depth for small outputs."""

import functools
import itertools
from dataclasses import dataclass, replace

import numpy as np

from gpucache.compiler.codegen import ctype, includes
from gpucache.compiler.codegen.includes import Macros
from gpucache.compiler.codegen.kernel import Kernel, KernelWriter
from gpucache.compiler.codegen.languages import SYNTAXES
from gpucache.compiler.sizes import ceil_div, high
from gpucache.compiler.target import Target
from gpucache.compiler.variants import matrix_units
from gpucache.compiler.variants.operands import Operands
from gpucache.compiler.variants.product import Product
from gpucache.compiler.variants.variant import REGISTERS, Variant, power_of_two, price, shortlist

MAX_HALF_TERMS = 256
"""A longer sum loses too much in half precision, and is kept in float."""
MAX_RESIDENT = 768
"""More work items on a compute unit would leave each too few registers to keep its loads in flight."""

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
    file = "gemm_gpu.c"
    rows: int
    width: int
    threads_n: int
    threads_m: int
    split: int
    chunk: int

    @property
    def threads(self) -> int:
        return self.threads_n * self.threads_m * self.split

    @property
    def resident_groups(self) -> int:
        """How many a compute unit's registers hold at once."""
        return max(1, REGISTERS // (self.threads * (48 + self.rows * self.width * 2)))

    def step(self, p: Product) -> int:
        """How much of the depth a work item reads at once."""
        return ctype.widest(4, p.exact.k if self.chunk else p.exact.channels)

    def gathered_columns(self, p: Product) -> int:
        """Weights as they are stored go through local memory with the rows."""
        return self.block[1] if p.bits else 0

    @property
    def block(self) -> tuple[int, int]:
        return self.rows * self.threads_m, self.width * self.threads_n

    def write(self, writer: KernelWriter, target: Target) -> Kernel:
        operands = Operands(writer)
        p = operands.product
        in_half = target.precision == "fp16" and p.weight_dtype == np.float16 and "half_arithmetic" in target.features
        in_half = in_half and not p.bits and high(p.exact.k) <= MAX_HALF_TERMS * self.split
        if in_half:
            writer.preludes[includes.prelude(f"half_arithmetic.{writer.syntax.extension}")] = None
        factor = "half" if in_half else p.sum_type
        given: Macros = {
            **p.macros(*p.blocks(self.block)),
            **self.settings(),
            "STEP": self.step(p),
            "GATHERS_COLUMNS": bool(self.chunk and self.gathered_columns(p)),
            "GATHERS_IN_FLIGHT": 2 if p.computed else 8,
            "STEPS_IN_FLIGHT": self.unroll(p),
            "PARTS_IN_FLIGHT": min(self.split, 16),
            "Factor": factor,
            "add_product(sums, x, y)": "add_half_product(sums, x, y)" if in_half else "sums += x * y",
            "widened(sums)": f"from_half{self.width}(sums)" if in_half else "(sums)",
            **operands.read_src(ctype.widest(4, p.exact.channels), factor),
            **self._weights(operands, factor, target),
            **operands.destination(self.width),
        }
        share = ceil_div(max(near.aimed_groups(self.block) for near in p.nearby()), target.limits.compute_units)
        resident = min(share, self.resident_groups, MAX_RESIDENT // self.threads)
        return writer.finish(self.file, p.groups(self.block), self.threads, given, resident_groups=resident)

    def _weights(self, operands: Operands, factor: str, target: Target) -> Macros:
        """Where more rows use matrix units, it reads the weights as they are packed for those."""
        p = operands.product
        if p.bits or (p.most_rows and matrix_units.can_run(p, operands.writer.job, target)):
            return {"BY_COLUMNS": True, **operands.read_column(factor, self.step(p))}
        return {"BY_COLUMNS": False, **operands.read_weights(factor, self.width, ceil_div(p.n, 8) * 8)}

    def unroll(self, p: Product) -> int:
        """Steps whose loads are in flight together."""
        steps = ceil_div(self.chunk or p.k, self.split * self.step(p))
        return min(steps, max(2, 128 // (self.step(p) * (self.width + self.rows))))

    def workload(self, p: Product, units: int) -> dict[str, float]:
        """What the busiest compute unit has to do, counted in the things that COSTS prices."""
        step, block_rows = self.step(p), self.rows * self.threads_m
        groups = ceil_div(p.aimed_groups(self.block), units)
        warps = groups * ceil_div(self.threads, 32)
        rounds = ceil_div(groups, self.resident_groups)
        chunks = ceil_div(p.k, self.chunk or p.k)
        steps = chunks * ceil_div(self.chunk or p.k, self.split * step)
        gathered = (block_rows + self.gathered_columns(p)) * self.chunk
        gathers = chunks * ceil_div(gathered // ctype.widest(4, p.exact.channels), self.threads)
        addressing = 2 if p.pointwise else 14
        instructions = steps * (self.rows * (step * self.width + (2 if self.chunk else addressing)) + step * 2)
        instructions += gathers * (10 + addressing + 14 * p.computed) + self.rows * self.width * 6
        # A warp's load costs as much as the cache lines that it touches.
        warp_rows = min(self.threads_m, 32 // self.threads_n)
        warp_parts = max(1, 32 // (self.threads_n * self.threads_m))
        lines = step * warp_parts * self.width / 4 + (0 if self.chunk else self.rows * warp_rows)
        return {
            "wait": rounds * steps / self.unroll(p),
            "gather": rounds * gathers * (1 + p.computed / 3),
            "serial instruction": rounds * instructions,
            "instruction": warps * instructions,
            "line": warps * steps * lines,
            "stored line": groups * block_rows * ceil_div(self.threads_n * self.width, 32),
            "byte": groups * p.k * (block_rows * (1 + p.computed / 2) + self.width * self.threads_n) * 4,
            "warp": warps,
        }


@functools.lru_cache(maxsize=256)
def variants(p: Product, target: Target) -> list[Variant]:
    """Remembered, as ranking them is slow and layers repeat."""
    widths = [width for width in (4, 8) if width <= SYNTAXES[target.language].widest_vector]
    sizes = {min(size, target.group_size) for size in (64, 128, 256)}
    found = []
    for rows, width, threads_n, split, size in itertools.product(
        (1, 2, 4, 8), widths, (1, 2, 4, 8, 16, 32), (1, 2, 4, 8, 16, 32, 64), sizes
    ):
        shape = GpuGemm(rows, width, threads_n, size // (threads_n * split), split, 0)
        if shape.threads_m and _suits(shape, p):
            found += [replace(shape, chunk=chunk) for chunk in _chunks(shape, p, target.local_memory)]
    staged = [variant for variant in found if variant.chunk]
    offered = staged if (p.computed or p.bits) and staged else found
    return [*shortlist(offered, p, lambda variant, at: price(variant.workload(at, target.limits.compute_units), COSTS))]


def _suits(shape: GpuGemm, p: Product) -> bool:
    """Whether its tiles are of a useful form, and not much larger than the product."""
    useful = (shape.width == 4 or shape.rows >= 4) and (shape.threads_n > 1 or p.n <= 4)
    columns_fit = shape.threads_n * shape.width <= power_of_two(max(p.n, 4))
    rows_fit = shape.rows == 1 or shape.rows * shape.threads_m <= power_of_two(p.m)
    return useful and columns_fit and rows_fit and (shape.split == 1 or shape.split * 4 <= p.k)


def _chunks(shape: GpuGemm, p: Product, local_memory: int) -> list[int]:
    """Those that are worth trying and fit in local memory, beside the partial sums of a split depth."""
    partials = shape.threads * shape.rows * shape.width if shape.split > 1 else 0
    room = local_memory // max(p.sum_dtype.itemsize, 4) - partials
    if room < 0:
        return []
    longest, whole = room // (shape.block[0] + shape.gathered_columns(p)) - 4, ceil_div(p.k, 4) * 4
    parts = [chunk for chunk in (512, 256, 128, 64, 32, 16) if 4 * shape.split <= chunk <= longest]
    return [whole, 0] if whole <= longest else [*parts[:2], 0]
