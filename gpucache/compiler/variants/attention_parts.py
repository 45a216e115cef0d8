"""Attention that is split along its keys."""

from dataclasses import dataclass

from gpucache.compiler.codegen import ctype
from gpucache.compiler.codegen.includes import Macros
from gpucache.compiler.codegen.kernel import Kernel, KernelWriter
from gpucache.compiler.ir.primitives import Attention
from gpucache.compiler.sizes import Size, smaller
from gpucache.compiler.target import Target
from gpucache.compiler.variants.attention_operands import KEYS, AttentionOperands, Extents
from gpucache.compiler.variants.variant import Variant, power_of_two

MAX_HELD = 64
"""The elements of keys and values that a work item should hold."""
GROUPS_PER_UNIT = 2
"""That leaves room for the next kernels to fetch their weights."""


@dataclass(frozen=True)
class GpuParts(Variant):
    file = "attention_part_gpu.c"
    threads: int

    def write(self, writer: KernelWriter, target: Target) -> Kernel:
        operands = AttentionOperands(writer)
        span, e = operands.op.span, operands.extents
        key_split = ctype.widest(max(self.threads // span, 1), e.depth // 4)
        value_split = _divisor(span // 4, max(self.threads // e.channels, 1))
        query_bytes = 4 * (e.depth + (key_split + 2) * span + value_split * e.channels + 1)
        queries = _divisor(e.m, target.local_memory // query_bytes)
        blocks = e.batch * e.m // queries
        side_by_side = max(GROUPS_PER_UNIT * target.limits.compute_units // writer.job.aim(blocks), 1)
        side_by_side = min(side_by_side, int(operands.output.shape[2]))
        given = {**_macros(operands, 4), "KEY_SPLIT": key_split, "VALUE_SPLIT": value_split}
        given |= {"BLOCK_QUERIES": queries, "SIDE_BY_SIDE": side_by_side}
        return writer.finish(self.file, blocks * side_by_side, self.threads, given, resident_groups=512 // self.threads)


@dataclass(frozen=True)
class CpuParts(Variant):
    file = "attention_part_cpu.cl"

    def write(self, writer: KernelWriter, target: Target) -> Kernel:
        operands = AttentionOperands(writer)
        batch, m, n, depth, _ = operands.extents
        items = smaller(batch, target.cpu_items(writer.job.aim(batch * m * n) * depth // 4))
        return writer.finish(self.file, items, 1, _macros(operands, 8))


def variants(e: Extents[Size], span: int, target: Target) -> list[Variant]:
    if not target.gpu:
        return [CpuParts()]
    sizes = (128, 256, 64) if span * (e.depth + e.channels) <= 128 * MAX_HELD else (256, 128)
    return [*dict.fromkeys(GpuParts(min(threads, target.group_size)) for threads in sizes)]


def _divisor(size: Size, most: int) -> int:
    """The largest power of two, up to `most`, that divides the size."""
    return ctype.widest(power_of_two(most + 1) // 2, size)


def _macros(operands: AttentionOperands, width: int) -> Macros:
    """Those of attention_part.h."""
    given = {"WIDTH": width, "SPAN": operands.op.span, "TAIL": Attention.TAIL, **operands.common(width, KEYS)}
    return {**given, **operands.read_keys_and_values(width), **operands.read_values_along_keys(width)}
