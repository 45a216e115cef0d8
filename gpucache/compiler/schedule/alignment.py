"""A GPU's vectors must be aligned, so a kernel whose rows vary moves one element at a time.

Such a job gets alternatives for the runs in which a vector's width divides its rows. They stand one after another, and
in each run all but one have no work groups.
"""

from dataclasses import replace
from functools import cache

from gpucache.compiler.ir import Node, Value
from gpucache.compiler.ir.primitives import MatMul, Reduce, View
from gpucache.compiler.ir.uses import is_reshape
from gpucache.compiler.schedule.fusion import Group
from gpucache.compiler.schedule.jobs import Job
from gpucache.compiler.sizes import Shape, Size, Symbolic, high, is_plural
from gpucache.compiler.sizes.assumptions import Assumption, assume_multiple
from gpucache.compiler.target import Target

MIN_ELEMENTS = 1 << 12
"""A smaller job takes no longer than its launch."""


def alternatives(job: Job, target: Target) -> list[Job]:
    """The widest first, and last the one that serves all other runs."""
    group = job.group
    length = next((size for size in _row_lengths(group) if isinstance(size, Symbolic)), None)
    values = group.written, *(group.anchor.inputs if group.anchor else ())
    if length is None or not target.gpu or max(job.aim(value.size) for value in values) < MIN_ELEMENTS:
        return [job]
    jobs: list[Job] = []
    served: Size = 0
    for width in (8, 4, 2) if target.half else (4, 2):
        assumption = assume_multiple(length, width) if job.aim(length) >= width else None
        if assumption and _has_work(aligned := _Rewriter(assumption).job(job)):
            at_aim = job.runs_at_aim and job.aim.exactly(assumption.holds) == 1
            jobs.append(replace(aligned, condition=assumption.holds - served, runs_at_aim=at_aim))
            served = assumption.holds
    return [*jobs, replace(job, condition=1 - served)]


def _has_work(job: Job) -> bool:
    """An assumption may leave a tensor always empty, and no kernel is written for such."""
    nodes = (node for each in job.with_followers() for node in each.group.nodes)
    values = job.group.output, *(value for node in nodes for value in node.inputs + node.outputs)
    return all(high(size) > 0 for value in values for size in value.shape)


def _row_lengths(group: Group) -> Shape:
    """Of the axes along which its kernel's vectors lie."""
    match node := group.anchor or next(iter(group.row_reductions), None):
        case Node(op=MatMul()):
            return node.inputs[1].shape[1:]
        case Node(op=Reduce()):
            _, length, inner = node.inputs[0].shape
            return (inner if is_plural(inner) else length,)
    return () if node else group.written.shape[-1:]


class _Rewriter:
    """Copies a job with its shapes and strides as the assumption writes them. Expressions stay as they are."""

    def __init__(self, assumption: Assumption) -> None:
        self._size = assumption.apply
        self._value = cache(self._copy_value)
        self._node = cache(self._copy_node)

    def job(self, job: Job) -> Job:
        old = job.group
        group = replace(
            old,
            output=self._value(old.output),
            nodes=list(map(self._node, old.nodes)),
            anchor=old.anchor and self._node(old.anchor),
            row_reductions=list(map(self._node, old.row_reductions)),
            update=old.update and self._node(old.update),
        )
        sources = {self._value(value): slot for value, slot in job.sources.items()}
        return replace(job, group=group, sources=sources, followers=list(map(self.job, job.followers)))

    def _copy_value(self, value: Value) -> Value:
        """Whoever copies the node that makes it links the two. A reshape is in no group, so that is done here."""
        if value.data is not None:
            return value
        copy = replace(value, shape=tuple(map(self._size, value.shape)), node=None)
        if value.node and is_reshape(value.node):
            copy.node = self._maker(value.node, copy)
        return copy

    def _copy_node(self, node: Node) -> Node:
        output = self._value(node.output)
        output.node = self._maker(node, output)
        return output.node

    def _maker(self, node: Node, output: Value) -> Node:
        op = node.op
        if isinstance(op, View):
            op = View(tuple(map(self._size, op.strides)), self._size(op.offset))
        return Node(op, list(map(self._value, node.inputs)), [output], node.origin, node.replaces)
