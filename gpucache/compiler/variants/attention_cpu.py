"""Attention on CPU devices."""

from dataclasses import dataclass

from gpucache.compiler.codegen.kernel import Kernel, KernelWriter
from gpucache.compiler.sizes import ceil_div, smaller
from gpucache.compiler.target import Target
from gpucache.compiler.variants.attention_operands import QUERIES, AttentionOperands, Extents
from gpucache.compiler.variants.variant import Variant

STEP, VECTORS = 6, 2
"""Their product is the vectors of sums. With the operands that fills the 16 registers of AVX2."""
TILE = 8 * STEP
BLOCK_BYTES = 64 << 10
"""For a block's queries and sums, which lie on the stack."""


@dataclass(frozen=True)
class CpuAttention(Variant):
    file = "attention_cpu.cl"
    vectors: int
    sets: int

    def write(self, writer: KernelWriter, target: Target) -> Kernel:
        operands, width = AttentionOperands(writer), target.vector_width
        given = {**self.settings(), "WIDTH": width, "STEP": STEP, "TILE": TILE, **operands.common(width, QUERIES)}
        batch, m, n, depth, _ = operands.extents
        items = target.cpu_items(writer.job.aim(batch * m * n) * depth // 4)
        groups = smaller(batch * ceil_div(m, self.sets * self.vectors * width), items)
        return writer.finish(self.file, groups, 1, {**given, **operands.read_keys_and_values(width)})


def variants(aimed: Extents[int], target: Target) -> list[Variant]:
    vectors = VECTORS if aimed.m > target.vector_width else 1
    queries = vectors * target.vector_width
    most, sets = max(1, BLOCK_BYTES // (4 * queries * (aimed.depth + aimed.channels))), ceil_div(aimed.m, queries)
    blocks = max(ceil_div(sets, most), min(sets, ceil_div(target.limits.compute_units, aimed.batch)))
    return [CpuAttention(vectors, ceil_div(sets, blocks))]
