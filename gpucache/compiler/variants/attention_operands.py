"""The macros through which attention's kernels read their operands. attention.h describes them."""

from typing import Generic, NamedTuple, TypeVar

from gpucache.compiler.codegen import ctype, pieces
from gpucache.compiler.codegen.includes import Macros
from gpucache.compiler.codegen.index import Index, add, times
from gpucache.compiler.codegen.kernel import KernelWriter
from gpucache.compiler.codegen.sizes import c_size
from gpucache.compiler.expressions.tree import Variable
from gpucache.compiler.ir import Value, root
from gpucache.compiler.ir.primitives import Attention, View
from gpucache.compiler.ir.strides import dense_strides, split_runs
from gpucache.compiler.schedule.jobs import Job
from gpucache.compiler.sizes import Size, factor, is_multiple, is_plural
from gpucache_schema import DataType, Layout

QUERIES, KEYS = 1, 2
"""The axes of the scores. Along a row of a query, a key or a value is axis 2 as well."""
PIECE = 8
"""The halves in 16 bytes."""


S = TypeVar("S", bound=Size)


class Extents(NamedTuple, Generic[S]):
    batch: S
    m: S
    n: S
    depth: int
    channels: int


def extents_of(job: Job) -> Extents[Size]:
    assert job.group.anchor
    (batch, m, depth), _, (_, n, channels) = (x.shape for x in job.group.anchor.inputs[:3])
    return Extents(batch, m, n, int(depth), int(channels))


class AttentionOperands:
    def __init__(self, writer: KernelWriter) -> None:
        node = writer.job.group.anchor
        assert node is not None and isinstance(node.op, Attention)
        self.writer, self.extents, self.output, self.op = writer, extents_of(writer.job), node.output, node.op
        self.queries, keys, values, self.beta, *self.others = node.inputs
        self.hidden = self.others.pop() if node.op.hides else None
        self.streamed = {"key": keys, "value": values}

    def common(self, width: int, score_axis: int) -> Macros:
        """The scores in a vector are neighbours along the `score_axis`."""
        e, writer = self.extents, self.writer
        query = self._reader(self.queries, 2, width, "query", zeros=True)
        score = self._scorer(score_axis, width)
        return {
            **{name.upper(): size for name, size in e._asdict().items()},
            "N_FACTOR": factor(e.n),
            "HEADS": self.output.shape[2],
            "BETA": writer.read(self.beta, Index.at("0", 1), 1, "beta"),
            "read_query(batch, m, d)": f"{query}(ARGUMENTS, m, d, batch)",
            "score(batch, m, n, products)": f"{score}(ARGUMENTS, m, n, batch, products)",
            **self._read_hidden(),
            **writer.destination(self.output.shape[3], width, self.output),
        }

    def read_values_along_keys(self, width: int) -> Macros:
        """Those of attention_part.h."""
        columns = self.writer.transposed(self.streamed["value"])
        along_keys = self.writer.whole_width(columns, width) == width
        if along_keys:
            read, place = self._reader(columns, 2, width, "value"), "c, n"
        else:
            read, place = self._reader(self.streamed["value"], 1, width, "value"), "n, c"
        return {"ALONG_KEYS": along_keys, "read_values(batch, c, n)": f"{read}(ARGUMENTS, {place}, batch)"}

    def _read_hidden(self) -> Macros:
        if self.hidden is None:
            return {"HIDES": False}
        read = self._reader(self.hidden, 2, 1, "hidden")
        return {"HIDES": True, "read_hidden(batch, m)": f"{read}(ARGUMENTS, m, 0, batch)"}

    def read_keys_and_values(self, width: int) -> Macros:
        readers = {name: self._reader(x, 2, width, name) for name, x in self.streamed.items()}
        return {f"read_{name}(batch, n, d)": f"{read}(ARGUMENTS, n, d, batch)" for name, read in readers.items()}

    def fetch_pieces(self) -> Macros:
        """Those of attention_mma.c."""
        macros = {}
        for name, x in {"query": self.queries, **self.streamed}.items():
            if start := self._row_address(x, name):
                real = "true" if is_multiple(x.shape[2], 4 * PIECE) else f"(d) < {x.shape[2]}"
                fetch = f"copy_async(place, {start} + ({real} ? d : 0), {real})"
            else:
                fetch = f"*(place) = pack({self._reader(x, 2, PIECE, name)}(ARGUMENTS, n, d, batch))"
            macros[f"fetch_{name}(place, batch, n, d)"] = fetch
        return macros

    def _row_address(self, x: Value, hint: str) -> str:
        """Of row n in a batch, if the rows lie in memory as aligned halves, at even distances. Otherwise empty."""
        source = root(x)
        shape, view = source.shape, View(dense_strides(source.shape))
        if (node := self.writer.computed.get(source)) and isinstance(node.op, View):
            source, view = root(node.inputs[0]), node.op
        slot, axes = self.writer.job.sources.get(source), split_runs(shape, view.strides, x.shape)
        if not (slot and axes and (slot.descriptor.layout, slot.descriptor.dtype) == (Layout.DENSE, DataType.FLOAT16)):
            return ""
        batches, rows, elements = axes
        steps = x.shape[2], view.offset, *(stride for _, stride in batches + rows)
        if len(rows) > 1 or elements != [(x.shape[2], 1)] or not all(is_multiple(step, PIECE) for step in steps):
            return ""
        coordinates = Index.at("(batch)", x.shape[0]).coordinates([size for size, _ in batches]) + ["(n)"] * len(rows)
        terms = (times(at, stride) for at, (_, stride) in zip(coordinates, batches + rows, strict=True))
        return f"{self.writer.access(source, hint).name} + ({add(c_size(view.offset), *terms)})"

    def _scorer(self, axis: int, width: int) -> str:
        def read(operand: Variable, x: Value) -> tuple[str, int]:
            if not x.rank:
                return self.writer.read(x, Index.at("0", 1), 1, operand.name), 1
            lanes = width if is_plural(x.shape[axis]) else 1
            return f"{self._reader(x, axis, lanes, operand.name)}(ARGUMENTS, row, column, batch)", lanes

        def body() -> list[str]:
            score = self.op.score
            return self.writer.applied(score, width, "products", map(read, score.operands[1:], self.others))

        return self.writer.function("score", width, f"float{width}", f", int batch, float{width} products", body)

    def _reader(self, x: Value, axis: int, width: int, hint: str, *, zeros: bool = False) -> str:
        """A function for neighbours along one of three axes. Past its end they are the last ones again, or zeros."""
        kind, piece = ctype.register(x.dtype), ctype.widest(width, x.shape[2]) if axis == 2 else 1
        at = [name if is_plural(size) else "0" for name, size in zip(("batch", "row", "column"), x.shape, strict=True)]
        wanted = f"{('batch', 'row', 'column')[axis]} + lane"
        at[axis] = f"min({wanted}, {c_size(x.shape[axis] - piece)})"

        def body() -> list[str]:
            part = self.writer.read(x, Index.of(at, x.shape), piece, hint)
            if zeros:
                part = f"{part} * ({wanted} < {c_size(x.shape[axis])} ? 1.0f : 0.0f)"
            if piece == width:
                return ["const int lane = 0;", f"return {part};"]
            return pieces.joined(kind, width, piece, part, unrolled=True)

        return self.writer.function("read", (x, axis, width, zeros), ctype.vector(kind, width), ", int batch", body)
