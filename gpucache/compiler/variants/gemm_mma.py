"""Products of halves and of bytes on NVIDIA's matrix units."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from gpucache.compiler.codegen import ctype
from gpucache.compiler.codegen.includes import Macros
from gpucache.compiler.codegen.index import Index
from gpucache.compiler.codegen.kernel import Kernel, KernelWriter
from gpucache.compiler.ir import root
from gpucache.compiler.sizes import ceil_div, is_fixed
from gpucache.compiler.target import Target
from gpucache.compiler.variants.matrix_units import (
    USABLE_MEMORY,
    WARP,
    add_prelude,
    copies_rows,
    piece_of,
    weight_macros,
)
from gpucache.compiler.variants.operands import Operands
from gpucache.compiler.variants.product import Product
from gpucache.compiler.variants.variant import REGISTERS, Variant, power_of_two, price

COSTS = {
    "start": 2060.0,
    "wait": 190.0,
    "gather": 60.7,
    "serial sum": 2.42,
    "serial instruction": 0.601,
    "instruction": 0.133,
    "stored line": 1.73,
    "byte": 0.0145,
}
"""Nanoseconds, fitted to the tuner's timings (docs/performance.md)."""


@dataclass(frozen=True)
class MmaGemm(Variant):
    file = "gemm_mma.c"
    rows: int
    columns: int
    warps_m: int
    warps_n: int
    split: int
    chunk: int
    stages: int

    @property
    def threads(self) -> int:
        return WARP * self.warps_m * self.warps_n * self.split

    @property
    def block(self) -> tuple[int, int]:
        return self.rows * self.warps_m, self.columns * self.warps_n

    def tile_bytes(self, p: Product) -> int:
        return (self.rows * self.warps_m + self.columns * self.warps_n) * (self.chunk // piece_of(p) + 1) * 16

    def tile_count(self, p: Product) -> int:
        """The tiles also hold the partial sums of a split depth."""
        partial_bytes = (self.split - 1) * self.rows * self.warps_m * self.columns * self.warps_n * 4
        return max(self.stages, ceil_div(partial_bytes, self.tile_bytes(p)))

    def write(self, writer: KernelWriter, target: Target) -> Kernel:
        operands, width = Operands(writer), min(self.columns // 4, 8)
        p = operands.product
        if copies := copies_rows(p, writer.job):
            src: Macros = {"SRC": writer.access(root(operands.src), "src").name}
        else:
            src = operands.read_src(ctype.widest(piece_of(p), p.exact.channels), None)
        add_prelude(writer)
        given: Macros = {
            **p.macros(*p.blocks(self.block)),
            **self.settings(),
            "TILES": self.tile_count(p),
            "WIDTH": width,
            "INTEGER": p.integer,
            "COPY_SRC": copies,
            "COPY_WEIGHTS": p.packed,
            **src,
            **(weight_macros(operands, width) if p.packed else _read_columns(operands)),
            **operands.destination(width),
        }
        return writer.finish(self.file, p.groups(self.block), self.threads, given)

    def cost(self, p: Product, units: int, copies: bool) -> float:
        return price(self.workload(p, units, copies), COSTS)

    def workload(self, p: Product, units: int, copies: bool) -> dict[str, float]:
        """What the busiest compute unit has to do, counted in the things that COSTS prices."""
        block_rows, block_columns, piece = self.rows * self.warps_m, self.columns * self.warps_n, piece_of(p)
        groups = ceil_div(p.aimed_groups(self.block), units)
        warps, chunks = groups * self.threads / WARP, ceil_div(p.k, self.chunk)
        registers = min(255, 64 + self.rows * self.columns // 28)
        resident = min(REGISTERS // (self.threads * registers), USABLE_MEMORY // (self.tile_bytes(p) * self.stages))
        rounds = ceil_div(groups, max(1, resident))
        steps = chunks * self.chunk / piece / 2 / self.split
        row_loads, column_loads = (ceil_div(n * self.chunk // piece, self.threads) for n in (block_rows, block_columns))
        gathers = 0 if copies else row_loads * piece // ctype.widest(piece, p.exact.channels) * (1 + p.computed)
        gathers = chunks * (gathers + (0 if p.packed else column_loads * 4))
        instructions = chunks * (20.0 + row_loads * (4 if p.pointwise else 12) + column_loads * 4) + gathers * 16
        instructions += steps * (self.rows * self.columns / 128 + (self.rows + self.columns) / 16)
        return {
            "start": 1,
            "wait": rounds * chunks / max(1, self.stages - 1),
            "gather": rounds * gathers,
            "serial sum": rounds * self.rows * self.columns * (1 + self.split) / 32,
            "serial instruction": rounds * instructions,
            "instruction": warps * instructions,
            "stored line": groups * block_rows * block_columns / min(self.columns, 32),
            "byte": groups * chunks * self.tile_bytes(p),
        }


def candidates(p: Product, target: Target) -> Iterator[MmaGemm]:
    piece, local_memory = piece_of(p), target.local_memory
    tiles = ((16, 16), (16, 32), (32, 16), (32, 32), (32, 64), (64, 32), (64, 64))
    for (rows, columns), warps_m, warps_n, split, pieces in itertools.product(
        tiles, (1, 2, 4), (1, 2, 4), (1, 2, 4, 8), (2, 4, 8, 16, 32)
    ):
        chunk = pieces * piece
        needed = rows * warps_m <= max(16, power_of_two(p.m)) and columns * warps_n <= max(16, power_of_two(p.n))
        if not needed or pieces < 2 * split or chunk > max(2 * piece, power_of_two(p.k)):
            continue
        one = MmaGemm(rows, columns, warps_m, warps_n, split, chunk, 1)
        chunks = ceil_div(p.k, chunk) if is_fixed((p.exact.k,)) else ceil_div(p.k, chunk) + 1
        stages = min(local_memory // one.tile_bytes(p), chunks, 6)
        fits = one.tile_count(p) * one.tile_bytes(p) <= local_memory and 64 <= one.threads <= target.group_size
        if fits and stages >= min(2, chunks):
            yield replace(one, stages=stages)


def _read_columns(operands: Operands) -> Macros:
    """Of a second operand that is a tensor, or weights as they are stored."""
    p, writer = operands.product, operands.writer
    if p.bits:
        return {
            "GATHER_WEIGHTS": 8,
            "read_weights(batch, n, k)": "read_column(k, n)",
            **operands.read_column("float", 8),
        }
    columns, gather = writer.transposed(operands.node.inputs[1]), ctype.widest(piece_of(p), p.exact.k)
    read = writer.read(columns, Index.of(["(batch)", "(n)", "(k)"], columns.shape), gather, "weights")
    return {"GATHER_WEIGHTS": gather, "read_weights(batch, n, k)": read}
