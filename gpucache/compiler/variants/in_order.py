"""Scans, scatters, sorts and suppression on a CPU, where a work item takes its elements one after another."""

from dataclasses import dataclass

from gpucache.compiler.codegen import ctype
from gpucache.compiler.codegen.includes import Macros
from gpucache.compiler.codegen.index import Index
from gpucache.compiler.codegen.kernel import Kernel, KernelWriter
from gpucache.compiler.expressions.tree import Variable, register
from gpucache.compiler.ir import Node
from gpucache.compiler.ir.primitives import Scan, Scatter, Sort, Suppress
from gpucache.compiler.nn.sorting import beats
from gpucache.compiler.sizes import smaller
from gpucache.compiler.target import Target
from gpucache.compiler.variants.variant import Variant

_SETTINGS = "MOST_OVERLAP", "LEAST_SCORE", "SIGMA"


@dataclass(frozen=True)
class CpuScan(Variant):
    file = "scan.cl"
    width: int

    def write(self, writer: KernelWriter, target: Target) -> Kernel:
        node = writer.job.group.anchor
        assert node and isinstance(node.op, Scan)
        (source,), (outer, length, inner) = node.inputs, node.output.shape
        given: Macros = {
            **self.settings(),
            **{"OUTER": outer, "LENGTH": length, "INNER": inner, "EXCLUSIVE": node.op.exclusive},
            "Total": ctype.register(source.dtype),
            "read_src(row, column)": writer.read(source, Index("(row)", "(column)", inner), self.width, "src"),
            **writer.destination(inner, self.width, node.output),
        }
        items = smaller(outer * inner // self.width, target.cpu_items(writer.job.aim(source.size)))
        return writer.finish(self.file, items, 1, given)


@dataclass(frozen=True)
class CpuScatter(Variant):
    file = "scatter.cl"
    width: int

    def write(self, writer: KernelWriter, target: Target) -> Kernel:
        node, job = writer.job.group.anchor, writer.job
        assert node and isinstance(node.op, Scatter)
        (keys, rows, start), (count, length) = node.inputs, node.output.shape
        old, element = (Variable(register(rows.dtype), ()) for _ in range(2))
        combined = writer.syntax.printer(1).expression(node.op.step(old, element), {old: "a", element: "b"}, ())
        place, dst = Index("(row)", "(column)", length), writer.parameters.tensor("dst", job.destination, written=True)
        given: Macros = {
            **self.settings(),
            **{"ROWS": rows.shape[0], "COUNT": count, "LENGTH": length},
            "START": ctype.splat(dst.register, self.width, writer.read(start, Index.at("0", 1), 1, "start")),
            "combine(a, b)": f"({combined})",
            "read_key(row)": writer.read(keys, Index.at("(row)", keys.size), 1, "keys"),
            "read_src(row, column)": writer.read(rows, place, self.width, "src"),
            "read_dst(row, column)": dst.load(place, self.width),
            "store_dst(row, column, result)": dst.store("result", place, self.width),
            "Result": dst.register,
        }
        # Each further work item reads all the keys again, which short rows do not make up for.
        items = min(target.cpu_items(job.aim(rows.size + node.output.size)), target.limits.compute_units)
        return writer.finish(self.file, smaller(count, max(min(items, job.aim(length) // 4), 1)), 1, given)


@dataclass(frozen=True)
class CpuSort(Variant):
    file = "sort.cl"

    def write(self, writer: KernelWriter, target: Target) -> Kernel:
        node, job = writer.job.group.anchor, writer.job
        assert node and isinstance(node.op, Sort)
        (keys,), (rows, _, length) = node.inputs, node.output.shape
        item, rival = (Variable(register(keys.dtype), ()) for _ in range(2))
        ahead = beats(item, rival, node.op.descending)
        given: Macros = {
            **{"ROWS": rows, "LENGTH": length, "COUNT": node.op.count, "Key": ctype.register(keys.dtype)},
            "BEATS": writer.syntax.printer(1).expression(ahead, {item: "item", rival: "rival"}, ()),
            "read_key(row, column)": writer.read(keys, Index("(row)", "(column)", length), 1, "keys"),
            "ORDER": writer.parameters.tensor("dst", job.destination, written=True).name,
        }
        return writer.finish(self.file, smaller(rows, target.cpu_items(64 * job.aim(keys.size))), 1, given)


@dataclass(frozen=True)
class CpuSuppress(Variant):
    file = "suppress.cl"

    def write(self, writer: KernelWriter, target: Target) -> Kernel:
        node, job = writer.job.group.anchor, writer.job
        assert node and isinstance(node.op, Suppress)
        boxes, scores, settings = node.inputs
        given: Macros = {
            **{"BOXES": scores.size, "LIMIT": node.op.limit},
            **{name: writer.read(settings, Index.at(str(n), 3), 1, "settings") for n, name in enumerate(_SETTINGS)},
            "read_box(box)": writer.read(boxes, Index("(box)", "0", 4), 4, "boxes"),
            "read_score(box)": writer.read(scores, Index.at("(box)", scores.size), 1, "scores"),
            "RESULT": writer.parameters.tensor("dst", job.destination, written=True).name,
        }
        return writer.finish(self.file, 1, 1, given)


def variants(node: Node) -> list[Variant]:
    if isinstance(node.op, Suppress):
        return [CpuSuppress()]
    if isinstance(node.op, Sort):
        return [CpuSort()]
    family = CpuScan if isinstance(node.op, Scan) else CpuScatter
    return [family(ctype.widest(16, node.output.shape[-1]))]
