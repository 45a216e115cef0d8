"""Computes over small windows on a GPU, for a patch of pixels at a time."""

from dataclasses import dataclass

from gpucache.compiler.codegen.includes import Macros
from gpucache.compiler.codegen.kernel import Kernel, KernelWriter
from gpucache.compiler.codegen.values import Values
from gpucache.compiler.expressions import analysis, tree
from gpucache.compiler.ir import Node, root
from gpucache.compiler.ir.primitives import Compute
from gpucache.compiler.schedule.jobs import Job
from gpucache.compiler.sizes import Shape, Size, ceil_div, is_multiple, low
from gpucache.compiler.target import Target
from gpucache.compiler.variants.variant import Variant

WIDTH = 4
PATCHES = (4, 2), (2, 2), (7, 1), (4, 1), (2, 1)
"""Heights and lengths."""
MAX_READS = 128
"""For one patch, before they are shared. More take long to compile, and too many registers."""
BUSY_ITEMS = 384
"""For each compute unit. With fewer, a work item for each pixel is quicker."""


@dataclass(frozen=True)
class Stencil(Variant):
    file = "stencil.c"
    patch_height: int
    patch_length: int

    def write(self, writer: KernelWriter, target: Target) -> Kernel:
        node, group_size = _stencil_of(writer), min(128, target.group_size)
        assert node
        channels = node.output.shape[3]
        given: Macros = {
            **self.settings(),
            **dict(zip(("IMAGES", "HEIGHT", "LENGTH", "CHANNELS"), node.output.shape, strict=True)),
            "WIDTH": WIDTH,
            "compute(image, y, x, channel)": f"{writer.unbranched(node, WIDTH)}(ARGUMENTS, 0, 0, image, y, x, channel)",
            **writer.destination(channels, WIDTH, node.output),
        }
        patches = _patches(node.output.shape, self.patch_height, self.patch_length)
        groups = ceil_div(patches * (channels // WIDTH), group_size)
        return writer.finish(self.file, groups, group_size, given, resident_groups=4)


def variants(job: Job, target: Target) -> tuple[list[Variant], list[Variant]]:
    """Those that keep the device busy, and the others. Each list starts with the fewest patches."""
    plain = not (job.group.update or job.group.anchor or any(each.beside for each in job.followers))
    node = _stencil_of(Values(job, target)) if target.gpu and plain else None
    if node is None:
        return [], []
    assert isinstance(node.op, Compute)
    _, height, length, _ = node.output.shape
    busy, idle = list[Variant](), list[Variant]()
    for rows, columns in sorted(PATCHES, key=lambda patch: job.aim(_patches(node.output.shape, *patch))):
        if rows <= low(height) and columns <= low(length) and rows * columns * node.op.reads <= MAX_READS:
            items = job.aim(node.output.size) // (rows * columns * WIDTH)
            (busy if items >= BUSY_ITEMS * target.limits.compute_units else idle).append(Stencil(rows, columns))
    return busy, idle


def _patches(shape: Shape, rows: int, columns: int) -> Size:
    return shape[0] * ceil_div(shape[1], rows) * ceil_div(shape[2], columns)


def _stencil_of(values: Values) -> Node | None:
    """The job's only Compute, if its loops are unrolled and the output follows from it element by element."""
    group = values.job.group
    match [node for node in group.nodes if isinstance(node.op, Compute)]:
        case [Node(op=Compute() as op) as node] if node.output.rank == 4 and is_multiple(op.vector_width, WIDTH):
            loops = [each for each in analysis.nodes(op.body) if isinstance(each, tree.Loop)]
            chain = [step for _, step in values.chain(group.output)]
            readers = [other for other in group.nodes if node.output in map(root, other.inputs)]
            same_rows = (group.output.size, group.output.shape[-1:]) == (node.output.size, node.output.shape[-1:])
            if loops and all(loop.unrolled for loop in loops) and same_rows and set(readers) <= set(chain):
                return node
    return None
