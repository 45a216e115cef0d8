"""Products of halves and of bytes on NVIDIA's matrix units."""

import functools
import itertools
from dataclasses import dataclass

import numpy as np

from gpucache.compiler.codegen import ctype, includes
from gpucache.compiler.codegen.includes import Macros
from gpucache.compiler.codegen.index import Index
from gpucache.compiler.codegen.kernel import Kernel, KernelWriter
from gpucache.compiler.ir import Builder, Value, root
from gpucache.compiler.ir.primitives import Conv
from gpucache.compiler.passes.views import merge_views
from gpucache.compiler.schedule.jobs import Job
from gpucache.compiler.sizes import ceil_div, high, is_fixed, is_multiple
from gpucache.compiler.target import Target
from gpucache.compiler.variants.operands import Operands
from gpucache.compiler.variants.product import Product
from gpucache.compiler.variants.variant import Variant, power_of_two, price, shortlist
from gpucache.compiler.variants.weights import packed
from gpucache_schema import DataType, Layout

COSTS = {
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
        return 32 * self.warps_m * self.warps_n * self.split

    @property
    def block(self) -> tuple[int, int]:
        return self.rows * self.warps_m, self.columns * self.warps_n

    def tile_bytes(self, p: Product) -> int:
        return (self.rows * self.warps_m + self.columns * self.warps_n) * (self.chunk // _piece(p) + 1) * 16

    def tile_count(self, p: Product) -> int:
        """The tiles also hold the partial sums of a split depth."""
        partial_bytes = (self.split - 1) * self.rows * self.warps_m * self.columns * self.warps_n * 4
        return max(self.stages, ceil_div(partial_bytes, self.tile_bytes(p)))

    def write(self, writer: KernelWriter, target: Target) -> Kernel:
        operands, width = Operands(writer), min(self.columns // 4, 8)
        p = operands.product
        if copies := _copies_rows(p, writer.job):
            src: Macros = {"SRC": writer.access(root(operands.src), "src").name}
        else:
            src = operands.read_src(ctype.widest(_piece(p), p.exact.channels), None)
        writer.preludes[includes.prelude(f"mma.{writer.syntax.extension}")] = None
        given: Macros = {
            **p.macros(*p.blocks(self.block)),
            **self.settings(),
            "TILES": self.tile_count(p),
            "WIDTH": width,
            "INTEGER": p.integer,
            "COPY_SRC": copies,
            "COPY_WEIGHTS": p.constant,
            **src,
            **self._second_operand(operands, width),
            **operands.destination(width),
        }
        return writer.finish(self.file, p.groups(self.block), self.threads, given)

    def _second_operand(self, operands: Operands, width: int) -> Macros:
        p, writer, weights = operands.product, operands.writer, operands.weights
        if not weights:
            columns, gather = _transposed(operands.node.inputs[1], writer), ctype.widest(_piece(p), p.exact.k)
            read = writer.read(columns, Index.of(["(batch)", "(n)", "(k)"], columns.shape), gather, "weights")
            return {"GATHER_WEIGHTS": gather, "read_weights(batch, n, k)": read}
        depth = shared_depth(p) if p.varies else ceil_div(p.k, self.chunk) * self.chunk
        buffer = writer.parameters.constant("weights", operands.node, packed(weights, p.weight_dtype, 1, depth))
        macros: dict[str, int | str] = {"WEIGHTS": buffer.name, "WEIGHTS_DEPTH": depth}
        if p.integer:  # The source's zero point is taken off afterwards, times each column's sum.
            sums = np.pad(weights.values.reshape(p.n, -1).sum(1, dtype=np.int32), (0, 8 - p.n % 8))
            access = writer.parameters.constant("weight_sums", "weight_sums", sums)
            macros |= {"SRC_ZERO": operands.src_zero(), "read_weight_sums(n)": access.load(Index.at("(n)", 0), width)}
        return macros

    def load(self, p: Product, units: int, copies: bool) -> dict[str, float]:
        """What the busiest compute unit has to do, counted in the things that COSTS prices."""
        block_rows, block_columns, piece = self.rows * self.warps_m, self.columns * self.warps_n, _piece(p)
        groups = ceil_div(p.aimed_groups(self.block), units)
        warps, chunks = groups * self.threads / 32, ceil_div(p.k, self.chunk)
        registers = min(255, 64 + self.rows * self.columns // 28)
        resident = min(65536 // (self.threads * registers), (200 << 10) // (self.tile_bytes(p) * self.stages))
        rounds = ceil_div(groups, max(1, resident))
        steps = chunks * self.chunk / piece / 2 / self.split
        row_loads, column_loads = (ceil_div(n * self.chunk // piece, self.threads) for n in (block_rows, block_columns))
        gathers = 0 if copies else row_loads * piece // ctype.widest(piece, p.exact.channels) * (1 + p.computed)
        gathers = chunks * (gathers + (0 if p.constant else column_loads * 4))
        instructions = chunks * (20.0 + row_loads * (4 if p.pointwise else 12) + column_loads * 4) + gathers * 16
        instructions += steps * (self.rows * self.columns / 128 + (self.rows + self.columns) / 16)
        return {
            "wait": rounds * chunks / max(1, self.stages - 1),
            "gather": rounds * gathers,
            "serial sum": rounds * self.rows * self.columns * (1 + self.split) / 32,
            "serial instruction": rounds * instructions,
            "instruction": warps * instructions,
            "stored line": groups * block_rows * block_columns / min(self.columns, 32),
            "byte": groups * chunks * self.tile_bytes(p),
        }


def can_run(p: Product, job: Job, target: Target) -> bool:
    """Whether the product and the device allow matrix units. fp32 never does: they would round its factors."""
    if p.integer:
        op = job.group.anchor and job.group.anchor.op
        signed = p.src_dtype == p.weight_dtype == np.int8 and p.sum_type == "int"
        suits = signed and isinstance(op, Conv) and not op.weight_zero and not op.weights.nibbles
    else:
        suits = target.half and p.sum_type == "float" and p.weight_dtype.kind == p.src_dtype.kind == "f"
    # With a fused window, gathering is the work, and the general variant spreads that over more work items.
    return suits and p.computed <= 1 and _fills(high(p.exact.m), high(p.exact.k)) and "mma" in target.features


def _fills(m: int, k: int) -> bool:
    return m >= 8 and k >= 16


def variants(p: Product, job: Job, target: Target) -> list[Variant]:
    if not (can_run(p, job, target) and _fills(p.m, p.k)):
        return []
    return [*_ranked(p, _copies_rows(p, job), target.group_size, target.local_memory, target.limits.compute_units)]


@functools.lru_cache(maxsize=256)
def _ranked(p: Product, copies: bool, group_size: int, local_memory: int, units: int) -> list[MmaGemm]:
    found, piece = [], _piece(p)
    tiles = ((16, 16), (16, 32), (32, 16), (32, 32), (32, 64), (64, 32), (64, 64))
    for (rows, columns), warps_m, warps_n, split, pieces in itertools.product(
        tiles, (1, 2, 4), (1, 2, 4), (1, 2, 4, 8), (2, 4, 8, 16, 32)
    ):
        chunk = pieces * piece
        needed = rows * warps_m <= max(16, power_of_two(p.m)) and columns * warps_n <= max(16, power_of_two(p.n))
        if not needed or pieces < 2 * split or chunk > max(2 * piece, power_of_two(p.k)):
            continue
        if p.varies and p.constant and ceil_div(p.k, chunk) * chunk > shared_depth(p):
            continue
        one = MmaGemm(rows, columns, warps_m, warps_n, split, chunk, 1)
        chunks = ceil_div(p.k, chunk) if is_fixed((p.exact.k,)) else ceil_div(p.k, chunk) + 1
        stages = min(local_memory // one.tile_bytes(p), chunks, 6)
        fits = one.tile_count(p) * one.tile_bytes(p) <= local_memory and 64 <= one.threads <= group_size
        if fits and stages >= min(2, chunks):
            found.append(MmaGemm(rows, columns, warps_m, warps_n, split, chunk, stages))
    return shortlist(found, p, lambda variant, at: price(variant.load(at, units, copies), COSTS))


def shared_depth(p: Product) -> int:
    """What the weights of a product that varies are padded to. Only the chunks that stay within it are used."""
    unit = min(8 * _piece(p), max(2 * _piece(p), power_of_two(p.k)))
    return ceil_div(p.k, unit) * unit


def _piece(p: Product) -> int:
    """The elements in 16 bytes."""
    return 16 if p.integer else 8


def _copies_rows(p: Product, job: Job) -> bool:
    """Whether the source can be copied to local memory as it lies, with zero bytes for its padding."""
    slot = job.sources.get(root(job.group.anchor.inputs[0])) if job.group.anchor else None
    if slot is None or slot.descriptor.layout is not Layout.DENSE:
        return False
    native = slot.descriptor.dtype in (DataType.FLOAT16, DataType.INT8)
    return native and is_multiple(p.exact.channels, _piece(p)) and not (p.integer and p.padded)


def _transposed(operand: Value, writer: KernelWriter) -> Value:
    """[batch, k, n] as [batch, n, k], for this kernel alone. Where it was itself a transpose, the two cancel."""
    builder = Builder()
    result = builder.transpose(operand, (0, 2, 1))
    if root(operand) in writer.computed:
        merge_views(builder.block)
    writer.computed |= {node.output: node for node in builder.block.nodes}
    return result
