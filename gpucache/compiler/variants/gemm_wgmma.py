"""Products with constant weights on Hopper's matrix units."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from gpucache.compiler.codegen.includes import Macros
from gpucache.compiler.codegen.kernel import Kernel, KernelWriter
from gpucache.compiler.ir import root
from gpucache.compiler.ir.primitives import Conv
from gpucache.compiler.schedule.jobs import Job
from gpucache.compiler.sizes import ceil_div, factor, smaller
from gpucache.compiler.target import Target
from gpucache.compiler.variants import matrix_units
from gpucache.compiler.variants.matrix_units import HOPPER_MEMORY, RESERVED
from gpucache.compiler.variants.operands import Operands
from gpucache.compiler.variants.product import Product
from gpucache.compiler.variants.stored_weights import widens_in_halves
from gpucache.compiler.variants.variant import REGISTERS, Variant
from gpucache.compiler.variants.weights import Swizzle

WARPGROUP = 128
ROW_BYTES = 128
"""Of the depth, in one stage."""
SPARE_REGISTERS = 40
"""The least that a work item needs beside its sums."""
MAX_STAGES, RAW_STAGES = 12, 4
TILES = (64, 32), (64, 64), (64, 96), (64, 128), (64, 192), (64, 256), (128, 64), (128, 128), (128, 192)
"""A consumer's rows and columns."""
LAYOUTS = (1, 1, 2), (1, 1, 1), (2, 1, 1), (2, 1, 2), (1, 2, 1)
"""Warpgroups in a team, teams, and resident groups."""
SPLITS = 1, 2, 3, 4, 6, 8

COSTS = {
    "start": 2250.0,
    "consumer": 87.8,
    "product": 0.0215,
    "row": 1.37,
    "window": 1.91,
    "column": 0.437,
    "column of bytes": 3.5,
    "column of nibbles": 5.0,
    "shared bandwidth": 0.373,
    "serial result": 1.24,
    "result": 0.0263,
    "cluster": 438.0,
    "partial sum": 0.081,
}
"""Nanoseconds, fitted to the tuner's timings (docs/performance.md). Rows, columns and products are a stage's."""
NOT_HIDDEN = 0.5
"""The share of a block's ending by which it holds up the other teams and groups."""


@dataclass(frozen=True)
class WgmmaGemm(Variant):
    file = "gemm_wgmma.cu"
    rows: int
    columns: int
    warpgroups: int
    teams: int
    split: int
    resident: int
    """The groups that fit in a compute unit together."""
    stages: int
    widens: bool = False
    """Whether a second producer widens weights that are as they were stored."""

    @property
    def producers(self) -> int:
        return 2 if self.widens else 1

    @property
    def block(self) -> tuple[int, int]:
        return self.rows * self.warpgroups, self.columns

    @property
    def consumers(self) -> int:
        return self.warpgroups * self.teams

    @property
    def threads(self) -> int:
        return (self.producers + self.consumers) * WARPGROUP

    @property
    def sums(self) -> int:
        """Of a work item."""
        return self.rows * self.columns // WARPGROUP

    @property
    def stage_bytes(self) -> int:
        return sum(self.block) * ROW_BYTES

    @property
    def tile_bytes(self) -> int:
        """The ring also holds the partial sums of a split depth."""
        partial_sums = self.block[0] * self.columns * 4 if self.split > 1 else 0
        return max(self.stages * self.stage_bytes, partial_sums)

    @property
    def first_registers(self) -> int:
        """What each work item starts with."""
        return min(REGISTERS // (self.resident * WARPGROUP * (self.producers + self.consumers)), 255) // 8 * 8

    def raw_bytes(self, p: Product) -> int:
        """Of the ring for weights as they are stored."""
        return RAW_STAGES * ceil_div(self.columns * p.bits // 2, WARPGROUP) * WARPGROUP * 16

    def has_registers(self, p: Product) -> bool:
        """The compiler wants one instruction's sums to fit in those at the start."""
        return min(self.registers(p)[1] - self.sums, self.first_registers - self.columns // 2) >= SPARE_REGISTERS

    def registers(self, p: Product) -> tuple[int, int]:
        """Of a work item of a producer, which keeps the window of each row that it copies, and of a consumer."""
        even = self.first_registers
        producer = SPARE_REGISTERS + (16 if p.bits else 0) + (0 if p.pointwise else self.block[0] // 64 * 8)
        if even >= 2 * self.sums + SPARE_REGISTERS or even <= producer:
            return even, even
        return producer, min(even + (even - producer) * self.producers // self.consumers, 255) // 8 * 8

    def write(self, writer: KernelWriter, target: Target) -> Kernel:
        operands = Operands(writer)
        p = operands.product
        producer, consumer = self.registers(p)
        multiply, definition = _multiplier(self.columns, p.integer)
        matrix_units.add_prelude(writer, hopper=True)
        writer.preludes[definition] = None
        given: Macros = {
            **p.macros(*p.blocks(self.block)),
            **self.settings(),
            "INTEGER": p.integer,
            "M_FACTOR": factor(p.exact.m),
            "BARRIERS_AT": self.tile_bytes + self.raw_bytes(p),
            "ROWS_FIRST": p.n > p.m,
            "PRODUCER_REGISTERS": producer if producer < consumer else 0,
            "CONSUMER_REGISTERS": consumer,
            "VECTORS_IN_FLIGHT": min(8, (consumer - self.sums) // 10),
            "multiply": multiply,
            "SRC": writer.access(root(operands.src), "src").name,
            **self._weights(operands),
            **operands.destination(8),
        }
        blocks, places = p.groups(self.block), target.limits.compute_units * self.resident
        groups = blocks * self.split if self.split > 1 else smaller(blocks, places)
        kernel = writer.finish(
            self.file, groups, self.threads, given, resident_groups=self.resident, cluster=self.split
        )
        return kernel.with_local_memory(self.tile_bytes + self.raw_bytes(p) + 16 * self.stages)

    def _weights(self, operands: Operands) -> Macros:
        assert operands.weights
        if operands.product.bits:
            return {"RAW_AT": self.tile_bytes, "RAW_STAGES": RAW_STAGES, **operands.stored.macros()}
        columns = Swizzle(operands.weights, operands.product.weight_dtype).columns
        return {"PADDED_N": columns, **matrix_units.weight_macros(operands, 8)}

    def cost(self, p: Product, units: int, copies: bool) -> float:
        """Nanoseconds for the busiest compute unit."""
        (rows, columns), chunks = self.block, ceil_div(_chunks(p), self.split)
        usable = units if self.split <= 2 else units * 10 // 11  # Larger clusters leave some compute units over.
        groups = p.aimed_groups(self.block) * self.split
        blocks = ceil_div(groups, max(usable, 1))
        widening = columns * COSTS["column of nibbles" if p.bits == 4 else "column of bytes"] if p.bits else 0
        copying = rows * COSTS["row" if p.pointwise else "window"] + columns * COSTS["column"]
        copying += (rows + columns) * min(groups / units, 1) * COSTS["shared bandwidth"]
        step = _overlapped(rows * columns * COSTS["product"], copying, widening)
        ending = (self.sums * COSTS["serial result"] + rows * columns * COSTS["result"]) / self.split
        if self.split > 1:
            ending += COSTS["cluster"] + rows * columns * COSTS["partial sum"]
        endings = ceil_div(blocks, self.teams * self.resident) + blocks * NOT_HIDDEN
        return COSTS["start"] + self.consumers * COSTS["consumer"] + blocks * chunks * step + endings * ending


def _overlapped(*times: float) -> float:
    """Of things that happen side by side, and hinder each other a little."""
    return sum(time**4 for time in times) ** 0.25


def can_run(p: Product, job: Job, target: Target) -> bool:
    """For a product on matrix units whose source can be copied."""
    op = job.group.anchor and job.group.anchor.op
    if not (isinstance(op, Conv) and "wgmma" in target.features):
        return False
    return not p.bits or (p.k % (ROW_BYTES // 2) == 0 and widens_in_halves(op.weights))


def candidates(p: Product, units: int) -> Iterator[WgmmaGemm]:
    for (rows, columns), (warpgroups, teams, resident), split in itertools.product(TILES, LAYOUTS, SPLITS):
        shape = WgmmaGemm(rows, columns, warpgroups, teams, split, resident, 0, widens=bool(p.bits))
        blocks, room = p.aimed_groups(shape.block), HOPPER_MEMORY // resident - RESERVED - 16 * MAX_STAGES
        room -= shape.raw_bytes(p)
        if shape.block[0] >= p.m + 64 or columns >= p.n + 32 or not shape.has_registers(p):
            continue
        if split > 1 and (teams > 1 or split > _chunks(p) or shape.sums // 8 % split or blocks * split > 2 * units):
            continue
        rounds = ceil_div(blocks, units) + (1 if p.varies else 0)
        steps = ceil_div(_chunks(p), split) * (1 if split > 1 else rounds)
        variant = replace(shape, stages=min(room // shape.stage_bytes, max(steps, 2), MAX_STAGES))
        if variant.stages >= min(3, max(steps, 2)) and variant.tile_bytes <= room and (teams == 1 or blocks > units):
            yield variant


def _chunks(p: Product) -> int:
    return ceil_div(p.k * p.weight_dtype.itemsize, ROW_BYTES)


def _multiplier(columns: int, integer: bool) -> tuple[str, str]:
    """A function's name and its text. Its one instruction names each of the sums."""
    if integer:
        kind, constraint, types, scales = "int", "+r", "k32.s32.s8.s8", "1"
    else:
        kind, constraint, types, scales = "float", "+f", "k16.f32.f16.f16", "1, 1, 1, 0, 0"
    name, count = f"multiply_{columns}_{kind}s", columns // 2
    places = ", ".join(f"%{n}" for n in range(count))
    sums = ", ".join(f'"{constraint}"(sums[{n}])' for n in range(count))
    instruction = f"wgmma.mma_async.sync.aligned.m64n{columns}{types} {{ {places} }}, %{count}, %{count + 1}, {scales};"
    head = f"INLINE void {name}({kind} (&sums)[{count}], ulong rows, ulong columns)"
    return name, f'{head} {{\n  asm volatile("{instruction}"\n    : {sums}\n    : "l"(rows), "l"(columns));\n}}'
