"""Gives the products of a language model's step the normalisation before them and the gate after them.

Each takes a GPU only a few microseconds, so the launches between them would be much of the step.
"""

from typing import NamedTuple

import numpy as np

from gpucache.compiler.ir import Block, Builder, Node, Value
from gpucache.compiler.ir.primitives import Conv, Elementwise, MatVec, Reduce
from gpucache.compiler.ir.uses import only_streams_weights, reduced_row, repeated_row, root, streams_weights, users
from gpucache.compiler.passes.chains import Readers, chain_to, compose, only_lead_to
from gpucache.compiler.passes.scales import per_channel
from gpucache.compiler.target import Target

MAX_FACTORS = 4


class _Norm(NamedTuple):
    factor: Elementwise
    inputs: list[Value]
    """The source, the gains, and the factor's other operands."""


class _Gate(NamedTuple):
    products: tuple[Node, Node]
    join: Elementwise
    operands: list[Value]
    """After the first two."""
    steps: list[Node]


def find_matvecs(block: Block, target: Target) -> None:
    if not (target.gpu and only_streams_weights(block)):
        return
    readers, own = users(block), set(block.nodes)
    products = [node for node in block.nodes if streams_weights(node)]
    gates = [gate for node in products if (gate := _gate_with(node, readers, own))]
    gated = {node for gate in gates for node in gate.products}
    for gate in gates:
        last, (first, second) = gate.steps[-1], gate.products
        last.replaces = [first, second, *gate.steps[:-1]]
        _become(last, first.inputs[0], (_conv(first), _conv(second)), gate.join, gate.operands)
    for node in products:
        if node not in gated:
            _become(node, node.inputs[0], (_conv(node),), None, [])


def _become(
    node: Node, source: Value, products: tuple[Conv, ...], join: Elementwise | None, operands: list[Value]
) -> None:
    norm = _norm_of(source, products[0].weights.values.shape[3])
    node.op = MatVec(products, norm and norm.factor, join)
    node.inputs = [*(norm.inputs if norm else [source]), *operands]


def _conv(node: Node) -> Conv:
    assert isinstance(node.op, Conv)
    return node.op


def _gate_with(second: Node, readers: Readers, own: set[Node]) -> _Gate | None:
    """If one elementwise step reads it, which also takes what a product like it gives by way of others."""
    last, *others = readers[second.output] or [None]
    if others or not (last and isinstance(last.op, Elementwise) and last.output.shape[-1:] == second.output.shape[-1:]):
        return None
    chain = chain_to(last.output, lambda node: node is not second and _are_alike(node, second))
    if len(chain) < 3 or not (own >= set(chain) and only_lead_to(last, chain[:-1], readers)):
        return None
    join, operands = compose(chain)
    numbers = {variable: x for variable, x in zip(join.operands[1:], operands, strict=True) if x is not second.output}
    if len(numbers) == len(operands) or any(x.data is None or x.size != 1 for x in numbers.values()):
        return None
    ordered = join.operands[0], join.operands[1 + operands.index(second.output)], *numbers
    return _Gate((chain[0], second), Elementwise(join.body, ordered), list(numbers.values()), chain[1:])


def _are_alike(first: Node, second: Node) -> bool:
    if not (streams_weights(first) and root(first.inputs[0]) is root(second.inputs[0])):
        return False
    one, other = _conv(first).weights, _conv(second).weights
    return (one.values.shape, one.nibbles) == (other.values.shape, other.nibbles)


def _norm_of(source: Value, depth: int) -> _Norm | None:
    """If it is the product of rows, of constants for each channel, and of a function of each row's sum of squares."""
    gains, variables, of_rows = np.ones(depth, np.float32), [], []
    for factor in _factors(root(source), MAX_FACTORS):
        if (constant := per_channel(factor, depth)) is not None:
            gains = gains * constant
        elif factor.node and repeated_row(factor.node) == depth:
            of_rows.append(factor.node.inputs[0])
        else:
            variables.append(factor)
    if (len(variables), len(of_rows)) != (1, 1):
        return None
    chain = chain_to(of_rows[0], lambda node: _sums_squares(node, variables[0], depth))
    if len(chain) < 2:
        return None
    function, operands = compose(chain)
    if any(x.data is None or x.size != 1 for x in operands):
        return None
    return _Norm(function, [variables[0], Builder().constant(gains), *operands])


def _factors(value: Value, levels: int) -> list[Value]:
    node = value.node
    if not (levels and node and isinstance(node.op, Elementwise) and node.op.operator == "*" and len(node.inputs) == 2):
        return [value]
    if any(x.node and repeated_row(x.node) != 0 for x in map(root, node.inputs)):  # The other is what is normalised.
        return list(map(root, node.inputs))
    return [factor for x in node.inputs for factor in _factors(root(x), levels - 1)]


def _sums_squares(node: Node, x: Value, depth: int) -> bool:
    if not (isinstance(node.op, Reduce) and node.op.kind == "sum" and reduced_row(node) == depth):
        return False
    squares = root(node.inputs[0]).node
    return bool(
        squares
        and isinstance(squares.op, Elementwise)
        and squares.op.operator == "*"
        and set(map(root, squares.inputs)) == {x}
    )
