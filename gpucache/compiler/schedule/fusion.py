"""Decides which values are stored, and which nodes each stored value's kernel computes on the way.

The block is walked backwards. A node joins the kernel that reads it if that computes it no more than once; otherwise
its result is stored and it starts a kernel of its own. Views cost nothing, so they join every kernel that reads them.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from gpucache.compiler.ir.graph import Block, If, Node, Value, While
from gpucache.compiler.ir.primitives import (
    Attention,
    Bottleneck,
    Compute,
    Conv,
    Elementwise,
    InOrder,
    MatMul,
    MatVec,
    OnHost,
    Products,
    Reduce,
    Suppress,
    Update,
    View,
)
from gpucache.compiler.ir.strides import runs
from gpucache.compiler.ir.uses import is_reshape, reads, reduced_row, repeated_row, root, streams_weights, users
from gpucache.compiler.sizes import Aim, Shape, Size, factor, is_plural
from gpucache.compiler.target import Target

MAX_OPERANDS = 72
"""Summed over a kernel's nodes. It bounds compile time, and keeps the parameters within OpenCL's 1024 bytes."""
MAX_COPIES = 4
"""Without it, a chain whose every link is read twice would double in size with each link."""
MAX_READS = 49
"""A Compute that reads more runs where each element has a work item of its own."""
MAX_GPU_OPERAND = 1 << 20
"""Elements. Up to here a launch costs a GPU more than computing a product's operand once for each block of columns."""

IN_STEP, ELSEWHERE = 1, 0
REPEATEDLY = 2
"""As how often an element is read: too often to compute it each time."""


@dataclass(eq=False)
class Group:
    """What one kernel computes."""

    output: Value
    nodes: list[Node] = field(default_factory=list)
    anchor: Node | None = None
    """The node whose loops the kernel runs. Elementwise code after a product or a reduction links into its write."""
    row_reductions: list[Node] = field(default_factory=list)
    """Reductions over each row that the output's elements depend on, as in softmax. Never beside an anchor."""
    update: Node | None = None
    """An Update that gives the output. The kernel writes only its new rows, into memory that has the old ones."""
    operands: int = 0

    @property
    def written(self) -> Value:
        """The value whose elements the kernel computes and stores."""
        return root(self.update.inputs[1]) if self.update else self.output

    @property
    def in_order(self) -> bool:
        return bool(self.anchor and isinstance(self.anchor.op, InOrder))

    @property
    def span(self) -> int:
        """Of an attention in parts. Otherwise 0."""
        return self.anchor.op.span if self.anchor and isinstance(self.anchor.op, Attention) else 0

    @property
    def overwritten(self) -> Value | None:
        return root(self.update.inputs[0]) if self.update else None

    @property
    def written_shape(self) -> Shape:
        """A shape of the output whose rows are those that the kernel works in. Readers can use any shape."""
        shape = natural = self.output.shape
        if self.row_reductions:
            natural = self.row_reductions[0].inputs[0].shape[:2]
        elif self.anchor and not isinstance(self.anchor.op, Reduce):
            natural = self.anchor.output.shape
        return shape if natural[-1:] == shape[-1:] else natural

    def leaves(self) -> list[Value]:
        """The stored values and constants that it reads."""
        made = {node.output for node in self.nodes}
        inputs = (node.inputs[1:] if node is self.update else node.inputs for node in self.nodes)
        wanted = [root(value) for values in inputs for value in values] or [self.output]
        return [value for value in dict.fromkeys(wanted) if value not in made]

    def in_float(self) -> set[Value]:
        """What it reads or writes that halves would spoil: a reduction's squares and sums, boxes, masks and parts."""
        if any(isinstance(node.op, Reduce | Suppress) for node in self.nodes):
            return {*self.leaves(), *([self.output] if self.anchor else [])}
        if not (self.anchor and isinstance(self.anchor.op, Attention)):
            return set()
        masks = set(map(root, self.anchor.inputs[3:]))
        for node in reversed(self.nodes):
            if node.output in masks:
                masks.update(map(root, node.inputs))
        return masks | ({self.output} if self.span else set())


@dataclass(frozen=True)
class _Use:
    group: Group
    span: Size
    """The output's element i reads element i // span. 1 is IN_STEP, more is one value a row, 0 is ELSEWHERE."""
    times: float = 1
    """How often each element is read."""
    copies: int = 1
    """At how many places the code that computes it would be inlined."""


def fuse(block: Block, target: Target, aim: Aim) -> list[Group | Node]:
    """The block's kernels, and between them the nodes that are no kernels, in an order in which they can run."""
    return _Fusion(block, target, aim).run()


class _Fusion:
    def __init__(self, block: Block, target: Target, aim: Aim) -> None:
        self.nodes = [node for node in block.nodes if not is_reshape(node)]
        self.target, self.aim = target, aim
        self.stored = {root(source) for _, source in block.moves}
        self.uses: dict[Value, list[_Use]] = defaultdict(list)
        self.linkable: set[Value] = set()
        """Values that a product's or a reduction's kernel can compute as it writes."""
        self.normalised: set[Value] = set()
        """Values that follow from a row's reduction by elementwise steps and broadcasts."""
        readers = users(block)
        for node in self.nodes:
            sources = [root(value) for value in node.inputs]
            if isinstance(node.op, Products | Reduce):
                self.linkable.add(node.output)
            elif isinstance(node.op, Elementwise):
                linked = (x for x in sources if x in self.linkable and x.size == node.output.size)
                if any(all(user and isinstance(user.op, Elementwise) for user in readers[x]) for x in linked):
                    self.linkable.add(node.output)
            inherits = isinstance(node.op, Elementwise) or repeated_row(node) != 0
            if reduced_row(node) != 0 or (inherits and not self.normalised.isdisjoint(sources)):
                self.normalised.add(node.output)

    def run(self) -> list[Group | Node]:
        steps: list[Group | Node] = []
        for node in reversed(self.nodes):
            if isinstance(node.op, If | While | OnHost):
                self.stored.update(map(root, reads(node)))
                steps.append(node)
                continue
            uses = self._merged_uses(node.output)
            if node.output in self.stored or not self._joins(node, uses):
                uses = [_Use(Group(node.output), IN_STEP)]
                steps.append(uses[0].group)
            for use in uses:
                self._add(node, use)
        for step in steps:
            if isinstance(step, Group):
                step.nodes.reverse()
                step.row_reductions.reverse()
        return steps[::-1]

    def _merged_uses(self, value: Value) -> list[_Use]:
        """One use for each kernel. Reads at the same position are shared; others add up."""
        by_group: dict[Group, list[_Use]] = defaultdict(list)
        for use in self.uses.pop(value, ()):
            by_group[use.group].append(use)
        merged = []
        for group, uses in by_group.items():
            shared = uses[0].span != ELSEWHERE and len(set(uses)) == 1
            times, copies = sum(use.times for use in uses), sum(use.copies for use in uses)
            merged.append(uses[0] if shared else _Use(group, ELSEWHERE, times, copies))
        return merged

    def _joins(self, node: Node, uses: list[_Use]) -> bool:
        if isinstance(node.op, Update | InOrder):
            return False
        if isinstance(node.op, View):
            return all(use.group.operands < MAX_OPERANDS + 16 for use in uses)
        if len(uses) > 1 or uses[0].copies > MAX_COPIES or uses[0].group.operands + len(node.inputs) > MAX_OPERANDS:
            return False
        use, group = uses[0], uses[0].group
        plain = group.anchor is None and not group.row_reductions
        if isinstance(node.op, Reduce) and is_plural(use.span):
            lengths = {reduced_row(other) for other in (node, *group.row_reductions)}
            heavy = any(isinstance(other.op, Compute) and other.op.reads > 1 for other in group.nodes)
            return group.anchor is None and lengths == {use.span} and not heavy
        if isinstance(node.op, Products | Reduce):
            serial = any(isinstance(other.op, Compute) and other.op.reads > MAX_READS for other in group.nodes)
            return plain and use.span == IN_STEP and not serial
        if isinstance(node.op, Compute):
            if use.span == IN_STEP and plain:
                return True
            return use.times <= 1 and node.op.reads <= (1 if group.row_reductions else MAX_READS)
        if is_plural(use.span):
            return node.output in self.normalised and group.anchor is None
        if use.span == IN_STEP and plain:
            return True
        # What is left could also be the end of an earlier kernel, where it costs nothing.
        if node.output in self.linkable:
            return False
        reducing = group.row_reductions and use.span == IN_STEP
        return use.times <= 1 and bool(reducing or node.output not in self.normalised)

    def _add(self, node: Node, use: _Use) -> None:
        group = use.group
        group.nodes.append(node)
        group.operands += len(node.inputs)
        if isinstance(node.op, Reduce) and is_plural(use.span):
            group.row_reductions.append(node)
        elif isinstance(node.op, Products | Reduce | InOrder):
            group.anchor = node
        elif isinstance(node.op, Update):
            group.update = node
            self.stored.add(root(node.inputs[0]))
        for position, value in enumerate(node.inputs):
            places = node.op.places(node.op.operands[position]) if isinstance(node.op, Compute) else 1
            self.uses[root(value)].append(replace(self._use_of(value, node, use), copies=use.copies * max(places, 1)))

    def _use_of(self, value: Value, node: Node, use: _Use) -> _Use:
        """How `node`, used as `use` says, uses its input `value`."""
        group, out, aim = use.group, node.output, self.aim
        match node.op:
            case Elementwise() if value.size == out.size:
                return use
            case Update():
                return _Use(group, ELSEWHERE)
            case Reduce():
                return _Use(group, IN_STEP if is_plural(use.span) else ELSEWHERE)
            case Conv() | MatMul() | MatVec():
                return _Use(group, ELSEWHERE, self._product_reads(value, node))
            case Attention():
                return _Use(group, ELSEWHERE, self._attention_reads(value, node))
            case Compute():
                return _Use(group, ELSEWHERE, self._compute_reads(value, node, use.times))
            case op if isinstance(op, InOrder | Bottleneck):  # Code before them runs faster in a kernel of its own.
                return _Use(group, ELSEWHERE, REPEATEDLY)
        times = use.times * aim(out.size) / aim(value.size)
        length = repeated_row(node) if isinstance(node.op, View) else out.size
        return _Use(group, length if use.span == IN_STEP else ELSEWHERE, times)

    # How often a node reads each element of its input `value`. Each also stores what it must not read in place.

    def _product_reads(self, value: Value, node: Node) -> float:
        match node.op:
            case MatVec() | Conv(as_stored=True):  # Each block of columns reads the source again.
                if not streams_weights(node):
                    self._store_view(value, always=True)
                return REPEATEDLY
            case Conv(most_rows=rows) if rows:  # What is fused into it must not change how its weights are packed.
                return REPEATEDLY
        gpu, is_source = self.target.gpu, value is node.inputs[0]
        taps = node.op.window.size[0] * node.op.window.size[1] if isinstance(node.op, Conv) else 1
        if not is_source and not gpu:
            self.stored.add(root(value))  # A CPU reads the second operand in its innermost loop.
        if taps > 2:
            self._store_view(value, always=not gpu)
        staged = is_source and (not gpu or self.aim(value.size) <= MAX_GPU_OPERAND)
        return taps if staged and node.inputs.count(value) == 1 else REPEATEDLY

    def _attention_reads(self, value: Value, node: Node) -> float:
        assert isinstance(node.op, Attention)
        (queries, keys, values), is_one_operand = node.inputs[:3], node.inputs.count(value) == 1
        if node.op.span:  # Storing keys or values first would take a pass over the hidden ones too.
            return 1 if is_one_operand and value in (queries, keys, values) else REPEATEDLY
        if value is values and self.target.gpu and _innermost_run(value)[1] != 1:
            self._store_view(value)
        if value in (keys, values):  # Each block of queries reads them all.
            return REPEATEDLY
        if value is queries and is_one_operand:
            return 1
        return self.aim(queries.shape[0] * queries.shape[1] * keys.shape[1]) / self.aim(value.size)

    def _compute_reads(self, value: Value, node: Node, times: float) -> float:
        assert isinstance(node.op, Compute)
        available = sum(self.aim(x.size) for x in node.inputs if x.data is None) or 1
        total = node.op.reads * self.aim(node.output.size)
        if total > 4 * available:
            self._store_view(value)
        # Scalar code in a loop would compute one by one what a kernel of its own computes in vectors.
        serial = node.op.vector_width == 1 and node.op.reads > 4
        return times * total / available + (1 if serial else 0)

    def _store_view(self, value: Value, always: bool = False) -> None:
        """Windows read each element many times. If a view gives those one by one, it pays to gather them once."""
        node = root(value).node
        if node and isinstance(node.op, View) and self.aim(value.size) <= self.aim(node.inputs[0].size):
            size, stride = _innermost_run(node.output)
            if always or stride != 1 or factor(size) < 16:
                self.stored.add(node.output)


def _innermost_run(value: Value) -> tuple[Size, Size]:
    """Its size and its stride, if the value is a view."""
    node = root(value).node
    return [(1, 1), *(runs(node.output.shape, node.op.strides) if node and isinstance(node.op, View) else ())][-1]
