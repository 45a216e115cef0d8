"""Reductions, and the normalisations that follow them along a row."""

from dataclasses import dataclass

from gpucache.compiler.codegen import ctype
from gpucache.compiler.codegen.includes import Macros
from gpucache.compiler.codegen.index import Index
from gpucache.compiler.codegen.kernel import Kernel, KernelWriter
from gpucache.compiler.expressions.tree import Variable, constant, register
from gpucache.compiler.ir import Node
from gpucache.compiler.ir.primitives import Reduce, combine, identity
from gpucache.compiler.schedule.jobs import Job
from gpucache.compiler.sizes import ceil_div, high, is_fixed, is_multiple, smaller
from gpucache.compiler.target import Target
from gpucache.compiler.variants.variant import Variant, power_of_two
from gpucache_schema import Layout


@dataclass(frozen=True)
class Rows(Variant):
    file = "reduce_rows.c"
    width: int
    lanes: int
    group_size: int

    def write(self, writer: KernelWriter, target: Target) -> Kernel:
        nodes, normalising = _reductions(writer.job), bool(writer.job.group.row_reductions)
        rows, length, _ = nodes[0].inputs[0].shape
        ragged, fixed = not is_multiple(length, self.width), is_fixed((length,))
        place = Index("(row)", "(column)", length, length if ragged else 0)
        declarations, reductions = [], list[Macros]()
        for n, node in enumerate(nodes):
            dtype, result, partials = node.output.dtype, f"reduced{n}", f"partials{n}"
            declarations.append(f"{ctype.register(dtype)} {result} = 0;")
            if self.lanes > 1:
                declarations.append(f"LOCAL_MEMORY {ctype.register(dtype)} {partials}[GROUP_SIZE];")
            names = {"result": result, "partials": partials, "rounded(x)": ctype.narrowed(dtype, 1, "(x)")}
            vectors = _reduction(writer, node, "read_src(row, column)", place, self.width)
            tail = _reduction(writer, node, "read_element(row, column)", place, 1) if ragged and not fixed else {}
            reductions.append({**vectors, **tail, **names})
        store_width = 4 if writer.job.destination.descriptor.layout is Layout.PHWC4 else self.width
        sizes = {"ROWS": rows, "LENGTH": length, "STORE_WIDTH": store_width, "NORMALISING": normalising}
        sizes |= {"MAX_LENGTH": high(length), "SHIFTS_TAIL": ragged and fixed, "HAS_TAIL": ragged and not fixed}
        dst = writer.destination(length, store_width) if normalising else writer.destination(1, 1, nodes[0].output)
        given: Macros = {**self.settings(), **sizes, "DECLARATIONS": " ".join(declarations), **dst}
        items = smaller(rows, target.cpu_items(writer.job.aim(rows * length) * (len(nodes) + 1)))
        groups = ceil_div(rows, self.group_size // self.lanes) if target.gpu else items
        return writer.finish(self.file, groups, self.group_size, given, {"reduce_row.h": reductions})


@dataclass(frozen=True)
class Columns(Variant):
    file = "reduce_columns.c"
    width: int
    lanes: int
    group_size: int

    def write(self, writer: KernelWriter, target: Target) -> Kernel:
        (node,) = _reductions(writer.job)
        source = node.inputs[0]
        outer, length, inner = source.shape
        place = Index.of(["(row)", "(k)", "(column)"], source.shape)
        sizes = {"OUTER": outer, "LENGTH": length, "INNER": inner}
        given: Macros = {
            **self.settings(),
            **sizes,
            **_reduction(writer, node, "read_src(row, k, column)", place, self.width),
            **writer.destination(inner, self.width, node.output),
        }
        count = outer * inner // self.width
        items = smaller(count, target.cpu_items(writer.job.aim(source.size)))
        groups = ceil_div(count, self.group_size // self.lanes) if target.gpu else items
        return writer.finish(self.file, groups, self.group_size, given)


def variants(job: Job, target: Target) -> list[Variant]:
    outer, length, inner = _reductions(job)[0].inputs[0].shape
    family = Rows if inner == 1 else Columns
    width = ctype.widest(4 if target.gpu else 16, length if inner == 1 else inner)
    if not target.gpu:  # A row's last vector may overlap the one before it.
        overlapping = inner == 1 and high(length) > 8 and job.destination.descriptor.layout is Layout.DENSE
        return [family(max(width, 8) if overlapping else width, 1, 1)]
    steps, results = map(job.aim, (length // width, outer) if inner == 1 else (length, outer * inner // width))
    # Enough lanes to fill the device, or to leave each just one step. Neighbouring lanes of a row read neighbours.
    filling = power_of_two(ceil_div(1024 * target.limits.compute_units, results))
    most = min(power_of_two(steps), target.group_size)
    best = min(most, max(filling, 32 if inner == 1 else 1))
    choices = dict.fromkeys(max(1, min(most, lanes)) for lanes in (best, best // 2, best // 4, best * 2))
    return [family(width, lanes, max(lanes, min(64 if inner == 1 else 256, target.group_size))) for lanes in choices]


def _reductions(job: Job) -> list[Node]:
    return [job.group.anchor] if job.group.anchor else job.group.row_reductions


def _reduction(writer: KernelWriter, node: Node, read: str, place: Index, width: int) -> Macros:
    """The macros of one reduction. That named `read` gives the source's elements at `place`."""
    assert isinstance(node.op, Reduce)
    kind, dtype = node.op.kind, register(node.output.dtype)
    total, item = Variable(dtype, ()), Variable(dtype, ())
    printer = writer.syntax.printer(1)
    return {
        "Total": ctype.register(dtype),
        "IDENTITY": printer.expression(constant(identity(kind, node.output.dtype), dtype), {}, ()),
        "combine(a, b)": f"({printer.expression(combine(kind, total, item), {total: '(a)', item: '(b)'}, ())})",
        read: ctype.convert(ctype.register(dtype), width, writer.read(node.inputs[0], place, width, "src")),
    }
