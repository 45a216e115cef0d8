"""Kernels that compute each vector of their output on its own. They serve any storage."""

from dataclasses import dataclass, replace

from gpucache.compiler.codegen import ctype
from gpucache.compiler.codegen.includes import Macros
from gpucache.compiler.codegen.kernel import Kernel, KernelWriter
from gpucache.compiler.codegen.values import Values
from gpucache.compiler.ir import Node
from gpucache.compiler.ir.primitives import Compute, Reduce, View
from gpucache.compiler.ir.strides import runs
from gpucache.compiler.schedule.jobs import Job
from gpucache.compiler.sizes import Shape, Size, ceil_div, is_fixed, is_multiple, smaller
from gpucache.compiler.target import Target
from gpucache.compiler.variants.variant import Variant
from gpucache_schema import Layout

MANY_ELEMENTS = 8192
"""For each compute unit of a GPU."""


@dataclass(frozen=True)
class Pointwise(Variant):
    file = "pointwise.c"
    width: int
    group_size: int
    by_rows: bool = False
    """Whether vectors keep inside the output's rows, though their width does not divide those."""

    def write(self, writer: KernelWriter, target: Target) -> Kernel:
        groups, own = self._macros(writer, target, 0)
        jobs = [own]
        for job in (job for job in writer.job.followers if job.beside):
            variant = variants(job, target)[0]
            assert isinstance(variant, Pointwise)
            variant = replace(variant, group_size=self.group_size)
            count, macros = variant._macros(KernelWriter(job, target, writer), target, groups)
            groups, jobs = groups + count, [*jobs, macros]
        return writer.finish(self.file, groups, self.group_size, {}, {"pointwise_job.h": jobs})

    def _macros(self, writer: KernelWriter, target: Target, first_group: Size) -> tuple[Size, Macros]:
        """A job's work groups, and what pointwise_job.h is given for it."""
        job = writer.job
        size, sliced = job.group.written.size, job.destination.descriptor.layout is Layout.PHWC4
        length: Size = (1, *(job.destination.descriptor.shape if sliced else _shape(job)))[-1]
        items = target.cpu_items(job.aim(size) * _reads(job))
        if not sliced and not self.by_rows and (not is_multiple(length, self.width) or job.aim(size // length) < items):
            length = self.width
        rows, vectors = size // length, ceil_div(length, self.width)
        groups = ceil_div(rows * vectors, self.group_size) if target.gpu else smaller(items, rows)
        given = {"FIRST_GROUP": first_group, "ROWS": rows, "LENGTH": length, "WIDTH": self.width, "SLICED": sliced}
        given["SHIFTS_TAIL"] = not sliced and is_fixed((length,)) and not is_multiple(length, self.width)
        return groups, {**given, **writer.destination(length, self.width)}


@dataclass(frozen=True)
class Tiles(Variant):
    file = "tiles.cl"
    side: int

    def write(self, writer: KernelWriter, target: Target) -> Kernel:
        job = writer.job
        size, length = job.group.written.size, _transposed_length(job)
        tiles = ceil_div(size // length, self.side) * ceil_div(length, self.side)
        given = {**self.settings(), "ROWS": size // length, "LENGTH": length, **writer.destination(length, 1)}
        return writer.finish(self.file, smaller(target.cpu_items(job.aim(size)), tiles), 1, given)


def variants(job: Job, target: Target) -> list[Variant]:
    output, group_size = job.group.written, min(128, target.group_size)
    if job.destination.descriptor.layout is Layout.PHWC4:
        return [Pointwise(4, group_size)]
    values = Values(job, target)
    length = (1, *_shape(job))[-1]
    divisor = length if job.group.update else output.size  # An Update's vectors stay inside its rows.
    if not target.gpu:
        width, segment = values.cpu_vectors(output, 1 if job.group.update else length, divisor)
        by_vectors = Pointwise(width, 1, by_rows=segment != 0)
        return [Tiles(64), by_vectors] if job.aim(_transposed_length(job)) > 64 else [by_vectors]
    limit = min(8 if job.destination.descriptor.dtype.numpy.itemsize < 4 else 4, values.syntax.widest_vector)
    width = values.whole_width(output, ctype.widest(limit, divisor))
    if _reads(job) == 1 and job.aim(output.size) >= MANY_ELEMENTS * target.limits.compute_units:
        width = ctype.widest(limit, divisor)  # Though its elements may be read one by one, those loads then overlap.
    widths = [w for w in (8, 4, 2, 1) if w <= width]
    # A small job is spread over more work items, as its time is that of one of them.
    busy = [w for w in widths if job.aim(output.size) // w >= 128 * target.limits.compute_units or _reads(job) == 1]
    first = (busy or widths[-1:])[0]
    options = [(first, group_size), *((w, group_size) for w in widths), (first, target.group_size)]
    return [Pointwise(*option) for option in dict.fromkeys(options)]


def _transposed_length(job: Job) -> Size:
    """The length of the rows that the job writes, if it is a transpose and nothing else. Otherwise 0."""
    match job.group.nodes:
        case [Node(op=View(strides)) as node] if not job.followers:
            *_, (_, row_stride), (length, column_stride) = [(1, 0), (1, 0), *runs(node.output.shape, strides)]
            return length if row_stride == 1 and column_stride != 0 else 0
    return 0


def _shape(job: Job) -> Shape:
    """Of what is written."""
    return (job.group.update.inputs[1] if job.group.update else job.group.output).shape


def _reads(job: Job) -> int:
    """About how many elements are read for each that is written."""
    counts = [node.op.reads for node in job.group.nodes if isinstance(node.op, Compute)]
    counts += [job.aim(node.inputs[0].shape[1]) for node in job.group.nodes if isinstance(node.op, Reduce)]
    return max([1, *counts])
