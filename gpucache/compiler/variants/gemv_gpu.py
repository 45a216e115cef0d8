"""Products of a few rows and quantized weights as they are stored, on any GPU."""

import itertools
from dataclasses import dataclass

from gpucache.compiler.codegen.kernel import Kernel, KernelWriter
from gpucache.compiler.sizes import ceil_div
from gpucache.compiler.target import Target
from gpucache.compiler.variants.operands import Operands
from gpucache.compiler.variants.product import Product
from gpucache.compiler.variants.variant import Variant
from gpucache_schema import DataType

MAX_PIECES = 8
"""That a work item holds, of 16 bytes each, unless the group is too small for that."""
BUSY_ITEMS = 512
"""For each compute unit."""


@dataclass(frozen=True)
class GpuGemv(Variant):
    file = "gemv_gpu.c"
    lanes: int
    columns: int
    sets: int

    def write(self, writer: KernelWriter, target: Target) -> Kernel:
        operands, block = Operands(writer), (1, self.sets * self.columns)
        p = operands.product
        given = {
            **p.macros(*p.blocks(block)),
            **self.settings(),
            **operands.read_src(4, None),
            **operands.stored.macros(DataType.UINT32),
            **operands.destination(4),
        }
        threads = self.lanes * self.sets
        return writer.finish(self.file, p.groups(block), threads, given, resident_groups=min(768 // threads, 8))


def variants(p: Product, target: Target) -> list[Variant]:
    """The best gives a work item as much as it can hold, as long as that leaves enough of them."""
    pieces, costs = p.k * p.bits // 128, dict[GpuGemv, tuple[float, int, int]]()
    wanted = min(max(p.m * p.n * pieces / (BUSY_ITEMS * target.limits.compute_units), 1), MAX_PIECES)
    least_steps = ceil_div(pieces, target.group_size)
    for steps, columns, size in itertools.product((least_steps, 2 * least_steps), (1, 2, 4, 8), (128, 256, 64)):
        lanes, unit = ceil_div(pieces, steps), max(4 // columns, 1)  # A group writes whole vectors.
        sets = max(min(size, target.group_size) // lanes // unit, 1) * unit
        fits = lanes * sets <= target.group_size and 4 * sets * columns * (lanes + 10) <= target.local_memory
        if fits and (steps * columns <= MAX_PIECES or (steps, columns) == (least_steps, 4)):
            held = steps * columns
            costs.setdefault(GpuGemv(lanes, columns, sets), (max(held / wanted, wanted / held), steps, len(costs)))
    return [*sorted(costs, key=costs.__getitem__)]
