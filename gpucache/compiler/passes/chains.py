"""Elementwise steps between two nodes that a pattern joins. They become one expression inside the new primitive."""

from collections.abc import Callable, Collection, Mapping

import numpy as np

from gpucache.compiler.expressions import analysis, tree
from gpucache.compiler.ir import Node, Value
from gpucache.compiler.ir.primitives import Elementwise
from gpucache.compiler.ir.uses import root

MAX_STEPS = 16

Readers = Mapping[Value, list[Node | None]]


def chain_to(end: Value, is_start: Callable[[Node], bool]) -> list[Node]:
    """A node that `is_start`, and in their order the elementwise ones that lead from it to `end`, all on floats.

    Empty if there is no such chain.
    """
    seen: set[Value] = set()
    steps: list[Node] = []

    def visit(value: Value) -> None:
        node = value.node
        if (
            value in seen
            or len(seen) > 4 * MAX_STEPS
            or not node
            or (value.dtype, value.size) != (np.float32, end.size)
        ):
            return
        seen.add(value)
        if not steps and is_start(node):
            steps.append(node)
        elif isinstance(node.op, Elementwise) and node.op.vectorisable and analysis.is_plain(node.op.body):
            sources = list(map(root, node.inputs))
            for source in sources:
                visit(source)
            if any(source.node in steps for source in sources):
                steps.append(node)

    visit(root(end))
    return steps if len(steps) <= MAX_STEPS else []


def compose(chain: list[Node]) -> tuple[Elementwise, list[Value]]:
    """The steps after the start as one, and the values of its operands after the first, which is the start's result."""
    first = tree.Variable(tree.FLOAT, (), "sums")
    terms: dict[Value, tree.Expr] = {chain[0].output: first}
    operands: dict[tree.Variable, Value] = {}
    for node in chain[1:]:
        assert isinstance(node.op, Elementwise)
        sources = dict(zip(node.op.operands, map(root, node.inputs), strict=True))
        for old, x in sources.items():
            if x not in terms:
                terms[x] = variable = tree.Variable(old.dtype, (), old.name)
                operands[variable] = x
        terms[node.output] = analysis.substitute(node.op.body, {old: terms[x] for old, x in sources.items()})
    return Elementwise(terms[chain[-1].output], (first, *operands)), list(operands.values())


def only_lead_to(last: Node, inner: Collection[Node], readers: Readers) -> bool:
    """Whether nothing but they themselves and `last` reads what the inner nodes give."""
    return all(reader is last or reader in inner for node in inner for reader in readers[node.output])
