"""Products of halves on Vulkan's cooperative matrices."""

import itertools
from dataclasses import dataclass

from gpucache.compiler.codegen.includes import Macros
from gpucache.compiler.codegen.kernel import Kernel, KernelWriter
from gpucache.compiler.sizes import ceil_div, is_multiple
from gpucache.compiler.target import Target
from gpucache.compiler.variants.operands import Operands
from gpucache.compiler.variants.product import Product
from gpucache.compiler.variants.variant import Variant, power_of_two

LEAST_SIDE = 32
"""Of a product's rows, columns and depth. Below it, the way through local memory costs more than it gains."""


@dataclass(frozen=True)
class CooperativeGemm(Variant):
    file = "gemm_cooperative.slang"
    rows: int
    columns: int
    subgroups_m: int
    subgroups_n: int
    chunk: int

    @property
    def block(self) -> tuple[int, int]:
        return self.rows * self.subgroups_m, self.columns * self.subgroups_n

    def threads(self, target: Target) -> int:
        return self.subgroups_m * self.subgroups_n * target.limits.subgroup_size

    def local_bytes(self, target: Target) -> int:
        rows, columns = self.block
        results = self.subgroups_m * target.limits.matrix_shape[0] * (columns + 4)
        return 2 * (rows + columns + 8) * (self.chunk + 8) + 4 * results

    def write(self, writer: KernelWriter, target: Target) -> Kernel:
        operands = Operands(writer)
        p = operands.product
        if p.bits:
            weights = operands.read_column("float", 4)
        else:  # Packed as for gemm_gpu.c, so that the two can share them.
            weights = operands.read_weights("float", 4, ceil_div(p.n, 8) * 8)
        given: Macros = {
            **p.macros(*p.blocks(self.block)),
            **self.settings(),
            **dict(zip(("MATRIX_M", "MATRIX_N", "MATRIX_K"), target.limits.matrix_shape, strict=True)),
            "BY_COLUMNS": bool(p.bits),
            **operands.read_src(4, "float"),
            **weights,
            **operands.destination(4),
        }
        return writer.finish(self.file, p.groups(self.block), self.threads(target), given)

    def cost(self, p: Product, units: int) -> float:
        """About the nanoseconds of the busiest compute unit: waiting for chunks, gathering them, and writing."""
        groups, chunks = ceil_div(p.aimed_groups(self.block), units), ceil_div(p.k, self.chunk)
        gathered = chunks * self.chunk * sum(self.block)
        return ceil_div(groups, 4) * chunks * 400 + groups * (gathered + self.block[0] * self.block[1]) / 24


def can_run(p: Product, target: Target) -> bool:
    """fp32 never does, as its factors would be rounded."""
    floats = p.sum_type == "float" and p.weight_dtype.kind == p.src_dtype.kind == "f"
    suits = floats and p.computed <= 1 and is_multiple(p.exact.channels, 4) and min(p.m, p.n, p.k) >= LEAST_SIDE
    return suits and target.half and bool(target.limits.matrix_shape)


def variants(p: Product, target: Target) -> list[Variant]:
    found = [
        variant
        for settings in itertools.product((16, 32, 64), (16, 32, 64), (1, 2, 4), (1, 2, 4), (32, 64, 128))
        if _suits(variant := CooperativeGemm(*settings), p, target)
    ]
    return [*sorted(found, key=lambda variant: variant.cost(p, target.limits.compute_units))]


def _suits(variant: CooperativeGemm, p: Product, target: Target) -> bool:
    threads, (rows, columns) = variant.threads(target), variant.block
    needed = rows <= power_of_two(p.m) and columns <= power_of_two(p.n) and variant.chunk <= power_of_two(p.k)
    held = (variant.rows * variant.columns / target.limits.subgroup_size, (rows + columns) * variant.chunk / threads)
    fits = threads <= target.group_size and variant.local_bytes(target) <= target.local_memory
    return needed and fits and variant.subgroups_m * variant.subgroups_n >= 4 and max(held) <= 64
