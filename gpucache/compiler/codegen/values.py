"""Reads a value inside a kernel: from memory if it is stored, or else through a function that computes it.

Functions take the kernel's PARAMETERS and a position. Whatever cannot give `width` neighbours at once is read
in pieces.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

import numpy as np

from gpucache.compiler.codegen import ctype, pieces, verbatim
from gpucache.compiler.codegen.access import Access
from gpucache.compiler.codegen.index import Index, add, atom, times
from gpucache.compiler.codegen.languages import SYNTAXES
from gpucache.compiler.codegen.parameters import Parameters
from gpucache.compiler.codegen.printer import Printer
from gpucache.compiler.codegen.selectors import Selectors, dim
from gpucache.compiler.codegen.sizes import c_size
from gpucache.compiler.expressions import Array, Coordinates, Expr, analysis, constant, for_loop
from gpucache.compiler.expressions.tree import Load, Variable, Verbatim
from gpucache.compiler.ir import Builder, Node, Value, root
from gpucache.compiler.ir.primitives import Compute, Elementwise, Reduce, View, combine, identity
from gpucache.compiler.ir.strides import runs
from gpucache.compiler.ir.tracing import trace_compute
from gpucache.compiler.passes.views import merge_views
from gpucache.compiler.schedule.jobs import Job
from gpucache.compiler.sizes import Size, Symbolic, is_multiple
from gpucache.compiler.target import Target
from gpucache.errors import UnsupportedError
from gpucache_schema import Language, Layout

KERNEL_NAME = "@kernel"
"""Stands for the kernel's name until its text is whole. It is not C, so no name in a user's code contains it."""


class Values:
    def __init__(self, job: Job, target: Target, leader: Values | None = None) -> None:
        """A follower's values add to the kernel of its `leader`."""
        self.job, self.target = job, target
        self.syntax = SYNTAXES[target.language]
        self.parameters: Parameters = leader.parameters if leader else Parameters(self.syntax)
        self.functions: list[str] = leader.functions if leader else []
        self.preludes: dict[str, None] = leader.preludes if leader else {}
        self.computed = {node.output: node for node in job.group.nodes}
        self.row_reductions = {node.output: f"reduced{n}" for n, node in enumerate(job.group.row_reductions)}
        self._names: dict[Hashable, str] = {}

    def read(self, value: Value, index: Index, width: int, hint: str) -> str:
        value = root(value)
        name = ctype.register(value.dtype)
        if value in self.row_reductions:
            return ctype.splat(name, width, self.row_reductions[value])
        if value.data is not None and value.size == 1:
            return ctype.splat(name, width, self.parameters.scalar(hint, value, value.data.reshape(())))
        piece = self.native_width(value, width, index.segment)
        if piece == width and value not in self.computed:
            return self.access(value, hint).load(index, width)
        here = index._replace(row="row", column="column")

        def body() -> list[str]:
            if piece == width:
                return self._compute(self.computed[value], here, width, hint)
            position = Index("row", "(column + lane)", index.length)
            if not is_multiple(here.length, width):
                position = Index.at(f"({here.flat} + lane)", value.size)
            return pieces.joined(name, width, piece, self.read(value, position, piece, hint))

        function = self.function("read", (value, width, here), ctype.vector(name, width), "", body)
        return f"{function}(ARGUMENTS, {index.row}, {index.column})"

    def read_in_row(self, value: Value, row: str, column: str, length: Size, width: int, hint: str) -> str:
        """For a CPU and rows that vary. The vector may start anywhere, and past the row's end it repeats the last."""
        name = ctype.register(value.dtype)

        def body() -> list[str]:
            whole = self.read(value, Index("row", "column", length, length), width, hint)
            lane = self.read(value, Index("row", f"min(column + lane, {c_size(length - 1)})", length), 1, hint)
            return [*pieces.if_inside(length, width, [f"return {whole};"]), *pieces.joined(name, width, 1, lane)]

        function = self.function("read_in_row", (value, length, width), ctype.vector(name, width), "", body)
        return f"{function}(ARGUMENTS, {row}, {column})"

    def function(self, purpose: str, key: Hashable, result: str, extra: str, body: Callable[[], list[str]]) -> str:
        """The name of a function of a row, a column and `extra` parameters. It is written on first use."""
        if (purpose, key) not in self._names:
            statements = [f"  {line}" for line in body()]
            name = self._names[purpose, key] = f"{KERNEL_NAME}_{purpose}{len(self.functions)}"
            head = f"INLINE {result} {name}(PARAMETERS, int row, int column{extra}) {{"
            self.functions.append("\n".join([head, *statements, "}"]))
        return self._names[purpose, key]

    def access(self, value: Value, hint: str) -> Access:
        if value.data is not None:
            return self.parameters.constant(hint, value, value.data)
        return self.parameters.tensor(hint, self.job.sources[value])

    def transposed(self, value: Value) -> Value:
        """With the last two of three axes exchanged, for this kernel alone. If it was a transpose, they cancel."""
        builder = Builder()
        result = builder.transpose(value, (0, 2, 1))
        if root(value) in self.computed:
            merge_views(builder.block)
        self.computed |= {node.output: node for node in builder.block.nodes}
        return result

    def native_width(self, value: Value, wanted: int, segment: Size = 0) -> int:
        """The most neighbours, up to `wanted`, that `value` gives at once. See Index for `segment`."""

        def dividing(*multiples: Size) -> int:
            if segment != 0:
                return wanted if all(is_multiple(multiple, segment) for multiple in multiples) else 1
            return ctype.widest(wanted, *multiples)

        value = root(value)
        if value not in self.computed:
            if self.is_dense(value):
                return wanted
            return 1 if segment != 0 else Access("", self.job.sources[value].descriptor).load_width(wanted)
        node = self.computed[value]
        match node.op:
            case View(strides, offset):
                *outer, (size, stride) = [(1, 0), *runs(value.shape, strides)]
                if stride == 0 or (stride == 1 and not self.target.gpu and self.is_dense(root(node.inputs[0]))):
                    return dividing(size)
                return dividing(size, offset, *(step for _, step in outer)) if stride == 1 else 1
            case Compute():
                return dividing(node.op.vector_width)
            case Reduce():
                return dividing(value.shape[2])
        return wanted if all(op.vectorisable for op, _ in self.chain(value)) else 1

    def is_dense(self, value: Value) -> bool:
        """Whether it lies in memory in row-major order."""
        slot = self.job.sources.get(value)
        return slot.descriptor.layout is Layout.DENSE if slot else value.data is not None

    def whole_width(self, value: Value, wanted: int, segment: Size = 0) -> int:
        """As `native_width`, but also for the Computes and broadcasts that the value's chain reads."""
        sources = [root(x) for _, node in self.chain(value) for x in node.inputs if x.size == value.size]
        makers = [node for x in sources if (node := self.computed.get(x))]
        costly = [node.output for node in makers if isinstance(node.op, Compute)]
        costly += [node.output for node in makers if isinstance(node.op, View) and 0 in node.op.strides]
        return min(self.native_width(x, wanted, segment) for x in (value, *costly))

    def cpu_vectors(self, value: Value, length: Size, divisor: Size) -> tuple[int, Size]:
        """The width and the segment for reading rows of `length`. Aligned vectors have to divide `divisor`."""
        aligned = self.whole_width(value, ctype.widest(16, divisor))
        free = 8 if isinstance(length, Symbolic) else min(8, 1 << (length.bit_length() - 1))
        return (free, length) if free > aligned and self.whole_width(value, free, length) == free else (aligned, 0)

    def chain(self, value: Value) -> list[tuple[Elementwise, Node]]:
        """The elementwise nodes that lead to `value` at one position, in order."""
        wanted, found = {root(value)}, []
        for node in reversed(self.job.group.nodes):
            if node.output in wanted and isinstance(node.op, Elementwise):
                found.append((node.op, node))
                wanted.update(root(x) for x in node.inputs if x.size == node.output.size)
        return found[::-1]

    def evaluate(self, value: Value, index: Index, width: int, known: Mapping[Value, str]) -> list[str]:
        """Statements that return `value`, with each step of its chain computed once. `known` values are not read."""
        names, printer = dict(known), self.syntax.printer(width)
        for op, node in self.chain(value):
            out, variables, vectors = node.output, {}, []
            for operand, x in zip(op.operands, map(root, node.inputs), strict=True):
                place, lanes = (index, width) if x.size == out.size else (Index.at("0", 1), 1)
                if x not in names:
                    kind = ctype.vector(ctype.register(x.dtype), lanes)
                    names[x] = printer.let(kind, self.read(x, place, lanes, operand.name))
                variables[operand] = names[x]
                vectors += [operand] if lanes > 1 else []
            if isinstance(op.body, Verbatim):
                result = self._verbatim_elementwise(op.body, out, variables)
            else:
                result = printer.expression(op.body, variables, vectors)
            kind = ctype.vector(ctype.register(out.dtype), width)
            names[out] = printer.let(kind, ctype.narrowed(out.dtype, width, result))
        return [*printer.lines, f"return {names.get(value) or self.read(value, index, width, 'src')};"]

    def applied(self, op: Elementwise, width: int, first: str, others: Iterable[tuple[str, int]]) -> list[str]:
        """Statements that return `op` of the vector `first`, and of other operands given as their code and width."""
        printer, variables, vectors = self.syntax.printer(width), {op.operands[0]: first}, [op.operands[0]]
        for operand, (code, lanes) in zip(op.operands[1:], others, strict=True):
            variables[operand] = printer.let(ctype.vector(ctype.register(operand.dtype), lanes), code)
            vectors += [operand] if lanes > 1 else []
        result = printer.expression(op.body, variables, vectors)
        return [*printer.lines, f"return {result};"]

    def read_checked(
        self, value: Value, at: Sequence[str], checked: Sequence[int], fill: str, width: int, hint: str, segment: Size
    ) -> str:
        """The elements at these coordinates, or `fill` where one on a `checked` axis lies outside."""
        source, inside = root(value), None
        if source in self.job.sources and (image := self.access(source, hint)).sliced:
            whole = image.view == value.shape and self.native_width(source, width, segment) == width
            inside = image.load_pixel(*at, width=width) if whole else None
            if whole and fill in ("0", "0.0f"):
                checked = [axis for axis in checked if not image.has_border(axis)]
        inside = inside or self.read(value, Index.of(at, value.shape, segment), width, hint)
        checks = " && ".join(f"(uint){at[axis]} < {c_size(value.shape[axis])}" for axis in checked)
        outside = f"({ctype.vector(ctype.register(value.dtype), width)})({fill})"
        return f"({checks} ? {inside} : {outside})" if checks else inside

    def unbranched(self, node: Node, width: int) -> str:
        """A function for a Compute, with its coordinates as further parameters. Its loads are under no condition.

        So where it is called for neighbouring elements, a compiler can tell which loads they share.
        """
        op, out = node.op, node.output
        assert isinstance(op, Compute)
        inputs, names = dict(zip(op.operands, node.inputs, strict=True)), [each.name for each in op.coordinates]

        def load(load: Load, args: Sequence[str], lanes: int) -> str:
            value, at = inputs[load.array], list(args[: len(load.array.shape)])
            inside = " && ".join(f"(uint){at[axis]} < {c_size(value.shape[axis])}" for axis in load.checked)
            for axis in load.checked:
                at[axis] = f"(int)min((uint){at[axis]}, (uint){c_size(value.shape[axis] - 1)})"
            read = self.read(value, Index.of(at, value.shape), lanes, load.array.name)
            if not inside:
                return read
            kind = ctype.vector(ctype.register(value.dtype), lanes)
            return f"({inside} ? {printer.let(kind, read)} : ({kind})({args[-1]}))"

        def body() -> list[str]:
            result = _whole_body(printer, op, width)
            return [*printer.lines, f"return {ctype.narrowed(out.dtype, width, result)};"]

        printer, extra = self.syntax.printer(width, load), "".join(f", int {name}" for name in names)
        return self.function("unbranched", node, ctype.vector(ctype.register(out.dtype), width), extra, body)

    def _compute(self, node: Node, index: Index, width: int, hint: str) -> list[str]:
        match node.op:
            case View():
                return self._view(node, node.op, index, width, hint)
            case Compute(body=Verbatim() as code):
                return self._verbatim_compute(node, node.op, code, index)
            case Compute():
                return self._print(node, node.op, index, width)
            case Reduce():
                return self._print(node, _serial_reduction(node, node.op), index, width)
        return self.evaluate(node.output, index, width, {})

    def _view(self, node: Node, view: View, index: Index, width: int, hint: str) -> list[str]:
        source, axes = node.inputs[0], runs(node.output.shape, view.strides) or [(1, 0)]
        terms = [times(c, stride) for c, (_, stride) in zip(index.coordinates([n for n, _ in axes]), axes, strict=True)]
        offset = c_size(view.offset)
        if isinstance(view.offset, int) and view.offset:  # Slices that differ in nothing else then share a kernel.
            offset = self.parameters.scalar("offset", node, np.array(view.offset, np.int32))
        position = Index.at("position", source.size, index.segment)
        if axes[-1][1] == 0:
            result = ctype.splat(ctype.register(source.dtype), width, self.read(source, position, 1, hint))
        else:
            result = self.read(source, position, width, hint)
        return [f"const int position = {add(*terms, offset)};", f"return {result};"]

    def _print(self, node: Node, op: Compute, index: Index, width: int) -> list[str]:
        out, inputs = node.output, dict(zip(op.operands, node.inputs, strict=True))
        names = [coordinate.name for coordinate in op.coordinates]

        def load(node: Load, args: Sequence[str], lanes: int) -> str:
            value, at, hint = inputs[node.array], args[: len(node.array.shape)], node.array.name
            if node.checked:
                return self.read_checked(value, at, node.checked, args[-1], lanes, hint, index.segment)
            position = Index.of(at, value.shape, index.segment)
            if out.rank and (at[:-1], value.shape[:-1]) == (names[:-1], out.shape[:-1]):
                position = position._replace(row=atom(index.in_rows_of(out.shape[-1]).row))  # The element's own.
            return self.read(value, position, lanes, hint)

        printer = self.syntax.printer(width, load)
        result = _whole_body(printer, op, width)
        return [*_coordinates(index, out), *printer.lines, f"return {ctype.narrowed(out.dtype, width, result)};"]

    def _verbatim_elementwise(self, body: Verbatim, out: Value, variables: Mapping[Variable, str]) -> str:
        self._admit(body)
        name = f"{KERNEL_NAME}_custom{len(self.functions)}"
        self.functions.append(verbatim.elementwise_function(name, body.code, variables, out))
        return f"{name}({', '.join(variables.values())})"

    def _verbatim_compute(self, node: Node, op: Compute, body: Verbatim, index: Index) -> list[str]:
        self._admit(body)
        inputs = zip(op.operands, node.inputs, strict=True)
        operands = {array.name: self._selectors(value, array.name) for array, value in inputs}
        block = verbatim.compute_block(body.code, operands, node.output)
        return [f"const int at = {index.flat};", *_coordinates(index, node.output), block]

    def _admit(self, body: Verbatim) -> None:
        if self.target.language is not Language.OPENCL_C:
            raise UnsupportedError("a CustomOp is OpenCL C, and this device's kernels are in another language")
        self.preludes[body.prelude] = None

    def _selectors(self, value: Value, hint: str) -> Selectors:
        def read(*coordinates: str) -> str:
            if len(coordinates) != value.rank:
                raise ValueError(f"a tensor of shape {list(value.shape)} takes {value.rank} coordinates")
            return self.read(value, Index.of(coordinates, value.shape), 1, hint)

        offered: dict[str, Callable[..., str]] = {
            "Read": read,
            "At": lambda flat: self.read(value, Index.at(flat, value.size), 1, hint),
            "Dim": dim(value.shape),
        }
        if value.rank == 4:
            offered["ReadOr"] = lambda fill, *at: self.read_checked(value, at, (1, 2), fill, 1, hint, 0)
        if value.size == 1:
            offered[""] = lambda: self.read(value, Index.at("0", 1), 1, hint)
        return offered


def _whole_body(printer: Printer, op: Compute, width: int) -> str:
    vectors = analysis.neighbour_loads(op.body, op.coordinates[-1]) if width > 1 else []
    return printer.expression(op.body, {each: each.name for each in op.coordinates}, vectors)


def _coordinates(index: Index, out: Value) -> list[str]:
    return [f"const int i{axis} = {text};" for axis, text in enumerate(index.coordinates(out.shape))]


def _serial_reduction(node: Node, op: Reduce) -> Compute:
    """A reduction in one work item, which serves any storage."""
    dtype, length = node.output.dtype, node.inputs[0].shape[1]

    def reduced(at: Coordinates, src: Array) -> Expr:
        def step(k: Expr, total: Expr) -> Expr:
            return combine(op.kind, total, src[at[0], k, at[2]].astype(total.dtype))

        return for_loop(0, length, step, constant(identity(op.kind, dtype), dtype), turns=length)

    return trace_compute(reduced, node.output, {"src": node.inputs[0]})
