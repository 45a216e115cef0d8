"""Products with quantized weights as they are stored, on CPU devices."""

from dataclasses import dataclass

from gpucache.compiler.codegen.includes import Macros
from gpucache.compiler.codegen.kernel import Kernel, KernelWriter
from gpucache.compiler.ir.primitives import FEW_ROWS
from gpucache.compiler.sizes import ceil_div
from gpucache.compiler.target import Target
from gpucache.compiler.variants.operands import Operands
from gpucache.compiler.variants.product import Product
from gpucache.compiler.variants.variant import Variant

STEP, VECTORS = 6, 2
"""Their product is the vectors of sums. With the operands that fills the 16 registers of AVX2."""
COLUMN_UNIT = 24
MAX_CHUNK, MAX_ROWS, MAX_SUMS = 128, 128, 40 << 10
"""Of a block, whose tile and sums lie on the stack."""
AHEAD = 4096
"""Bytes of weights, after the rows that are being read."""


@dataclass(frozen=True)
class CpuGemv(Variant):
    file = "gemv_cpu.cl"
    block_columns: int

    def write(self, writer: KernelWriter, target: Target) -> Kernel:
        operands, block = Operands(writer), (1, self.block_columns)
        p = operands.product
        given = {**self.settings(), **_operands(operands, block), **operands.destination(4)}
        given |= {"BLOCKWISE": operands.stored.blockwise, "AHEAD": AHEAD + p.k * p.bits // 2}
        return writer.finish(self.file, p.groups(block), 1, given)


@dataclass(frozen=True)
class CpuStoredGemm(Variant):
    file = "gemm_stored_cpu.cl"
    sets: int
    block_columns: int

    def write(self, writer: KernelWriter, target: Target) -> Kernel:
        operands, block = Operands(writer), (self.sets * VECTORS * target.vector_width, self.block_columns)
        p = operands.product
        chunk = next(chunk for chunk in range(MAX_CHUNK, 0, -32) if p.k % chunk == 0)
        given = {**self.settings(), **_operands(operands, block), **operands.destination(8)}
        given |= {"WIDTH": target.vector_width, "VECTORS": VECTORS, "STEP": STEP, "CHUNK": chunk}
        return writer.finish(self.file, p.groups(block), 1, given)


def variants(p: Product, target: Target) -> list[Variant]:
    items = target.cpu_items(p.m * p.n * p.k // 8)
    if p.m <= FEW_ROWS:
        return [CpuGemv(_share(p.n, ceil_div(items, p.m), 4))]
    one_set, cores = VECTORS * target.vector_width, min(items, target.limits.compute_units)
    row_blocks = ceil_div(p.m, MAX_ROWS)
    sets = _share(p.m, row_blocks, one_set) // one_set
    column_blocks = ceil_div(p.n, MAX_SUMS // (sets * one_set * COLUMN_UNIT) * COLUMN_UNIT)
    column_blocks = ceil_div(ceil_div(column_blocks * row_blocks, cores) * cores, row_blocks)  # No core is left over.
    return [CpuStoredGemm(sets, _share(p.n, column_blocks, COLUMN_UNIT))]


def _share(count: int, parts: int, unit: int) -> int:
    return ceil_div(count, parts * unit) * unit


def _operands(operands: Operands, block: tuple[int, int]) -> Macros:
    p = operands.product
    return {**p.macros(*p.blocks(block)), **operands.read_src(8, None), **operands.stored.macros()}
