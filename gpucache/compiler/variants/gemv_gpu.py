"""Products of a few rows and quantized weights as they are stored, on any GPU."""

import itertools
from dataclasses import dataclass

import numpy as np

from gpucache.compiler.codegen import ctype
from gpucache.compiler.codegen.includes import Macros
from gpucache.compiler.codegen.index import Index
from gpucache.compiler.codegen.kernel import Kernel, KernelWriter
from gpucache.compiler.ir import Node, Value
from gpucache.compiler.ir.primitives import Conv, Elementwise, MatVec
from gpucache.compiler.ir.uses import rows_of
from gpucache.compiler.schedule.jobs import Job
from gpucache.compiler.sizes import ceil_div
from gpucache.compiler.target import Target
from gpucache.compiler.variants import matrix_units
from gpucache.compiler.variants.stored_weights import StoredWeights
from gpucache.compiler.variants.variant import Variant
from gpucache_schema import DataType, Layout

MAX_PIECES, NVIDIA_PIECES = 8, 16
"""That a work item holds, of 16 bytes each, unless the group is too small for that. NVIDIA allows it more registers."""
BUSY_ITEMS = 384
"""For each compute unit."""


@dataclass(frozen=True)
class GpuGemv(Variant):
    file = "gemv_gpu.c"
    lanes: int
    columns: int
    sets: int
    staged: bool

    def write(self, writer: KernelWriter, target: Target) -> Kernel:
        node, op = _anchor(writer.job)
        (n, _, _, k), (source, *others) = op.products[0].weights.values.shape, node.inputs
        stored = [StoredWeights(product.weights, writer) for product in op.products]
        words = [each.buffer(DataType.UINT32).load(Index.at("(at)", 0), 4) for each in stored]
        width = _width(writer.job)
        if target.multiplies_halves:
            matrix_units.add_prelude(writer)
        given: Macros = {
            **self.settings(),
            **{"N": n, "K": k, "BITS": stored[0].bits, "MATRICES": len(stored), "NORMALISING": bool(op.norm)},
            "WIDTH": width,
            "IN_SHORTS": target.multiplies_halves,
            "ZERO": writer.parameters.scalar("zero", "zero", np.zeros((), np.uint32)),
            "read_src(row, k)": writer.read(source, Index("(row)", "(k)", k), 4, "src"),
            "read_weights(matrix, at)": _of_matrix(words),
            "read_scale(matrix, n, k)": _of_matrix([each.scale("(n)", "(k)") for each in stored]),
            **_norm_and_join(writer, op, others, width),
            **writer.destination(n, width, node.output),
        }
        groups, threads = rows_of(node) * ceil_div(n, self.sets * self.columns), self.lanes * self.sets
        held = ceil_div(_pieces(op), self.lanes) * self.columns * len(stored)
        resident = min((768 if held <= MAX_PIECES else 512) // threads, 8)  # As many as the registers hold.
        return writer.finish(self.file, groups, threads, given, resident_groups=resident)


def variants(job: Job, target: Target) -> list[Variant]:
    """The best gives a work item as much as it can hold, as long as that leaves enough of them."""
    node, op = _anchor(job)
    depth, pieces, matrices = op.products[0].weights.values.shape[3], _pieces(op), len(op.products)
    most_held = NVIDIA_PIECES if "mma" in target.features else MAX_PIECES
    wanted = job.aim(node.output.size) * matrices * pieces / (BUSY_ITEMS * target.limits.compute_units)
    wanted, least_steps = min(max(wanted, 1), most_held), ceil_div(pieces, target.group_size)
    costs: dict[GpuGemv, tuple[float, int, int]] = {}
    for steps, columns, size in itertools.product((least_steps, 2 * least_steps), (1, 2, 4, 8), (256, 128, 64)):
        lanes, unit = ceil_div(pieces, 4 * steps) * 4, max(_width(job) // columns, 1)  # A group writes whole vectors.
        sets, held = max(min(size, target.group_size) // lanes // unit, 1) * unit, steps * columns * matrices
        local_bytes = 4 * sets * (columns * matrices + 1) * (lanes + 10)
        fits = columns <= lanes and lanes * sets <= target.group_size and local_bytes <= target.local_memory
        if fits and (held <= most_held or (steps, columns) == (least_steps, 4)):
            for staged in [True, False] if local_bytes + 4 * depth <= target.local_memory else [False]:
                cost = max(held / wanted, wanted / held), steps, len(costs)
                costs.setdefault(GpuGemv(lanes, columns, sets, staged), cost)
    smallest = GpuGemv(lanes=4, columns=_width(job), sets=1, staged=False)
    return [*sorted(costs, key=costs.__getitem__)] or [smallest]


def _anchor(job: Job) -> tuple[Node, MatVec]:
    node = job.group.anchor
    assert node and isinstance(node.op, Conv | MatVec)
    return node, MatVec((node.op,)) if isinstance(node.op, Conv) else node.op


def _pieces(op: MatVec) -> int:
    """In one column."""
    weights = op.products[0].weights
    return int(weights.values.shape[3]) // (32 if weights.nibbles else 16)


def _width(job: Job) -> int:
    """One column at a time is quickest, where the output allows it."""
    return 4 if job.destination.descriptor.layout is Layout.PHWC4 else 1


def _of_matrix(texts: list[str]) -> str:
    return texts[0] if len(texts) == 1 else f"((matrix) ? {texts[1]} : {texts[0]})"


def _norm_and_join(writer: KernelWriter, op: MatVec, inputs: list[Value], width: int) -> Macros:
    """`inputs` are those after the source."""
    remaining, macros = iter(inputs), {"joined(first, second)": "(first)"}

    def function(name: str, step: Elementwise, width: int, vectors: list[str]) -> str:
        others = [(x, width) for x in vectors[1:]]
        others += [
            (writer.read(next(remaining), Index.at("0", 1), 1, x.name), 1) for x in step.operands[len(vectors) :]
        ]
        kind = ctype.vector("float", width)
        extra = "".join(f", {kind} {x}" for x in vectors)
        called = writer.function(name, width, kind, extra, lambda: writer.applied(step, width, vectors[0], others))
        return f"{called}(ARGUMENTS, 0, 0, {', '.join(vectors)})"

    if op.norm:
        gains = next(remaining)
        macros["read_gains(k)"] = writer.read(gains, Index.at("(k)", gains.size), 4, "gains")
        macros["norm_factor(squares)"] = function("norm", op.norm, 1, ["squares"])
    if op.join:
        macros["joined(first, second)"] = function("join", op.join, width, ["first", "second"])
    return macros
