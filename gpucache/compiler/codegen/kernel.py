"""Puts one kernel together from a file of the kernels folder, and a program from its kernels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from blake3 import blake3

from gpucache.compiler.codegen import ctype, dispatcher, includes, pieces
from gpucache.compiler.codegen.access import Access
from gpucache.compiler.codegen.includes import Macros
from gpucache.compiler.codegen.index import Index, atom
from gpucache.compiler.codegen.languages import SYNTAXES
from gpucache.compiler.codegen.languages.syntax import Head
from gpucache.compiler.codegen.sizes import argument_name, c_size
from gpucache.compiler.codegen.values import KERNEL_NAME, Values
from gpucache.compiler.expressions.tree import Verbatim
from gpucache.compiler.ir import Node, Value
from gpucache.compiler.ir.primitives import Compute, Elementwise
from gpucache.compiler.sizes import Aim, Size, Symbolic, high, is_multiple
from gpucache.compiler.target import Target
from gpucache_schema import Language, Layout, Operation, Program, Storage
from gpucache_schema.checks import MAX_WORK_ITEMS
from gpucache_schema.dispatcher import BUFFERS

MAX_BRIEF_ELEMENTS = 1 << 21


@dataclass(frozen=True)
class Kernel:
    """Its name is a digest of its text, so equal kernels are compiled once."""

    operation: Operation
    preludes: tuple[str, ...]
    functions: str
    """Those that read, compute and store its values."""
    body: str
    """Its file, among the macros that it was given."""
    groups: Size
    sizes: Mapping[str, Size]
    """What the runtime gives the ints of these names. Empty if the launch is always the same."""
    is_routine: bool

    def at(self, aim: Aim) -> "Kernel":
        """Launched for those sizes alone."""
        if not self.sizes:
            return self
        values, old = {name: aim.exactly(size) for name, size in self.sizes.items()}, self.operation
        grid = aim(self.groups) * old.work_group[0], 1, 1
        operation = replace(old, arguments=old.arguments.with_scalars(**values), grid=grid)
        return replace(self, operation=operation, sizes={})

    def with_local_memory(self, size: int) -> "Kernel":
        """Bytes that its launch provides, beside those that it declares."""
        return replace(self, operation=replace(self.operation, local_memory=size))


class KernelWriter(Values):
    def destination(self, length: Size, width: int, linked: Value | None = None) -> Macros:
        """The macros that write `width` neighbours in rows of `length`. They may reach past a row's end.

        `epilogue` runs the group's elementwise code on the `sums` of the `linked` value, `store_dst` stores what that
        gave, and `write_dst` does both. Without a linked value there are no sums, and a CPU moves a row's last vector
        back so that it ends with the row, unless the rows vary.
        """
        place = "row, column, sums" if linked else "row, column"
        return {
            "Result": ctype.register(self.job.group.written.dtype),
            f"epilogue({place})": f"{self._epilogue(length, width, linked)}(ARGUMENTS, {place})",
            "store_dst(row, column, result)": f"{self._store(length, width)}(ARGUMENTS, row, column, result)",
            f"write_dst({place})": f"store_dst(row, column, epilogue({place}))",
        }

    def finish(
        self,
        file: str,
        groups: Size,
        group_size: int,
        given: Macros,
        repeated: Mapping[str, list[Macros]] | None = None,
        resident_groups: int = 1,
        cluster: int = 1,
    ) -> Kernel:
        """Work groups are numbered along one axis. See `includes.scoped` for `repeated`.

        The registers of `resident_groups` are to fit in a compute unit together. Each `cluster` of neighbouring groups
        runs at the same time, which only CUDA C can ask for.
        """
        launch = {"GPU": self.target.gpu, "GROUP_SIZE": group_size, **self._sizes(groups)}
        launch["LET_NEXT_START()"] = "START_NEXT_KERNEL()" if self._gains_from_early_start() else ""
        if self.job.eager:
            launch["IS_EAGER"] = 1
        parameters = self.parameters.declared()
        # A row's reductions travel with the parameters, so that any function can use them.
        passed = [(parameter.type, parameter.name) for parameter in parameters]
        passed += [(ctype.register(value.dtype), name) for value, name in self.row_reductions.items()]
        shared = {"PARAMETERS": ", ".join(map(" ".join, passed)), "ARGUMENTS": ", ".join(name for _, name in passed)}
        head = Head(KERNEL_NAME, parameters, self.parameters.arguments(), group_size, resident_groups, cluster)
        if is_routine := self._may_be_routine():
            launch["IS_ROUTINE"] = 1
        names = {"KERNEL": dispatcher.routine(head) if is_routine else self.syntax.kernel(head)}
        names["OWN(name)"] = f"{KERNEL_NAME}_##name"
        definitions = "\n".join(includes.define(shared))
        functions = "\n".join([definitions, *self.functions, *includes.undefine(definitions)])
        body = includes.scoped(file, {**given, **shared, **launch, **names}, repeated)
        name = f"{PurePath(file).stem}_{blake3((functions + body).encode()).hexdigest(6)}"
        grid = min(max(high(groups), 1), MAX_WORK_ITEMS // group_size) * group_size, 1, 1
        operation = Operation(name, head.arguments, grid, (group_size, 1, 1))
        files = [*self.parameters.preludes(), *self.syntax.further_preludes(functions + body, self.target)]
        preludes = (*map(includes.prelude, files), *self.preludes)
        texts = functions.replace(KERNEL_NAME, name), body.replace(KERNEL_NAME, name)
        return Kernel(operation, preludes, *texts, groups, self.parameters.sizes, is_routine)

    def _may_be_routine(self) -> bool:
        """A script has no images, and users' code may ask for its work item."""
        arguments, jobs = self.parameters.arguments(), self.job.with_followers()
        slots = [slot for job in jobs for slot in (*job.sources.values(), job.destination)]
        bodies = [
            node.op.body for job in jobs for node in job.group.nodes if isinstance(node.op, Compute | Elementwise)
        ]
        return (
            self.target.has_routines
            and len(arguments.refs + arguments.objects) <= BUFFERS
            and all(slot.descriptor.storage is Storage.BUFFER for slot in slots)
            and not any(isinstance(body, Verbatim) for body in bodies)
        )

    def _gains_from_early_start(self) -> bool:
        """Products on matrix units fetch weights until their inputs are ready. Beside a long kernel they hinder."""
        brief = self.job.aim(self.job.group.output.size) <= MAX_BRIEF_ELEMENTS
        return brief and self.target.half and self.target.features >= {"overlap", "wgmma"}

    def _sizes(self, groups: Size) -> Macros:
        """A kernel takes its symbols as arguments, and on a CPU then also its groups.

        Told of no groups it does nothing. So a CPU's driver, which compiles at a launch, needs no sizes that suit it.
        """
        symbols = self.job.symbols()
        for symbol in symbols:
            self.parameters.size(argument_name(symbol), symbol, symbol.size)
        if symbols and self.target.language is Language.OPENCL_C:
            self.preludes[includes.prelude("division.cl")] = None
        if self.target.gpu or not symbols:
            return {"GROUPS": groups, "LEAVE_IF_IDLE()": ""}
        count = self.parameters.size("groups", "groups", groups)
        return {"GROUPS": count, "LEAVE_IF_IDLE()": "if (group_id() >= GROUPS) return"}

    def _epilogue(self, length: Size, width: int, linked: Value | None) -> str:
        output = self.job.group.written
        result = ctype.register(output.dtype)
        sums = ctype.register(linked.dtype) if linked else ""
        vectors = all(op.vectorisable for op, _ in self.chain(output))
        piece = ctype.widest(width, length) if vectors else 1
        known = {linked: ctype.narrowed(linked.dtype, width, "sums")} if linked else {}

        def body() -> list[str]:
            if piece == width:
                return self.evaluate(output, Index("row", "column", length), width, known)
            arguments = ["ARGUMENTS", "row", f"min(column + lane, {c_size(length - piece)})"]
            arguments += [pieces.piece_of(sums, piece, "given")] if linked else []
            part = f"{self._epilogue(length, piece, linked)}({', '.join(arguments)})"
            in_pieces = pieces.lanes_of(sums, width, "given", "sums") if linked else []
            in_pieces += pieces.joined(result, width, piece, part)
            if not (vectors and self._stores_anywhere(length, width)):
                return in_pieces
            guarded = linked or isinstance(length, Symbolic)
            inside = self.evaluate(output, Index("row", "column", length, length), width, known)
            return [*pieces.if_inside(length, width, inside), *in_pieces] if guarded else inside

        extra = f", {ctype.vector(sums, width)} sums" if linked else ""
        return self.function("epilogue", width, ctype.vector(result, width), extra, body)

    def _store(self, length: Size, width: int) -> str:
        access = self.parameters.tensor("dst", self.job.destination, written=True)
        piece = 4 if access.sliced else ctype.widest(width, length)

        def body() -> list[str]:
            if update := self.job.group.update:
                return self._update(update, access, Index("row", "column", length), width)
            whole = [access.store("result", Index("row", "column", length), width) + ";"]
            if piece == width and is_multiple(length, width):
                return whole
            store = access.store("part", Index("row", "(column + lane)", length), piece)
            in_pieces = pieces.stored(access.register, width, piece, length, store)
            if self._stores_anywhere(length, width):
                return [*pieces.if_inside(length, width, [*whole, "return;"]), *in_pieces]
            return in_pieces

        extra = f", {ctype.vector(access.register, width)} result"
        return self.function("store", width, "void", extra, lambda: [*self._followers(length, width), *body()])

    def _followers(self, length: Size, width: int) -> list[str]:
        """Each gets the `result` as it would have read it from memory."""
        stored, calls = ctype.narrowed(self.job.destination.descriptor.dtype.numpy, width, "result"), []
        for job in (job for job in self.job.followers if not job.beside):
            writer = KernelWriter(job, self.target, self)
            result = f"{writer._epilogue(length, width, self.job.group.output)}(ARGUMENTS, row, column, {stored})"
            calls.append(f"{writer._store(length, width)}(ARGUMENTS, row, column, {result});")
        return calls

    def _update(self, node: Node, access: Access, index: Index, width: int) -> list[str]:
        """Store a vector of new elements in the row that they replace. Its width divides the rows."""
        (rows, length), places = node.output.shape, node.inputs[2]
        new = index.in_rows_of(length)
        place = self.read(places, Index.at(atom(new.row), places.size), 1, "places")
        store = access.store("result", new._replace(row="place"), width)
        # The place is clamped, as the tuner tries kernels on random inputs.
        return [f"const int place = min(max({place}, 0), {c_size(rows - 1)});", f"{store};"]

    def _stores_anywhere(self, length: Size, width: int) -> bool:
        """Whether a vector that lies inside a row needs no pieces, wherever it starts."""
        return not self.target.gpu and width <= high(length) and self.job.destination.descriptor.layout is Layout.DENSE


def program(kernels: Sequence[Kernel], target: Target) -> Program:
    """Users' code lies in preludes and functions. All of that comes before the first body, and so before its macros."""
    syntax = SYNTAXES[target.language]
    parts = [includes.prelude(syntax.prelude, syntax.settings(target))]
    parts += dict.fromkeys(prelude for kernel in kernels for prelude in kernel.preludes)
    parts += [kernel.functions for kernel in kernels] + [kernel.body for kernel in kernels]
    if routines := [kernel.operation for kernel in kernels if kernel.is_routine]:
        parts.append(dispatcher.source(routines))
    return Program(
        "\n\n".join([*parts, syntax.ending]), syntax.options, language=target.language, overlaps=target.overlaps
    )
