"""Gives jobs several outputs. Elementwise code on a stored value runs in the kernel that stores it."""

from collections.abc import Iterator, Sequence

from gpucache.compiler.ir import root
from gpucache.compiler.ir.primitives import Elementwise, View
from gpucache.compiler.schedule.fusion import MAX_OPERANDS
from gpucache.compiler.schedule.jobs import Job, Slot
from gpucache_schema import Layout


def join_followers(jobs: Sequence[Job]) -> list[Job]:
    """Of jobs that run one after another, those that still need a launch. The others are now their followers."""
    launched: list[Job] = []
    writers: dict[Slot, tuple[int, Job]] = {}
    """The latest launch that writes a slot, and its job that does."""
    last_use: dict[Slot, int] = {}
    for job in jobs:
        # Only the latest of its sources' writers can take it, as all the others must be finished by then.
        earlier = sorted((writers[slot] for slot in job.sources.values() if slot in writers), key=lambda pair: -pair[0])
        position = len(launched)
        if earlier and all(other < earlier[0][0] for other, _ in earlier[1:]):
            launch, leader = earlier[0]
            operands = sum(each.group.operands + 1 for each in (*launched[launch].with_followers(), job))
            if last_use.get(job.destination, -1) < launch and operands <= MAX_OPERANDS and _can_follow(job, leader):
                position = launch
                leader.followers.append(job)
        if position == len(launched):
            launched.append(job)
        writers[job.destination] = position, job
        for slot in (*job.sources.values(), job.destination):
            last_use[slot] = max(position, last_use.get(slot, -1))
    return launched


def join_neighbours(jobs: Sequence[Job]) -> list[Job]:
    """Small pointwise jobs that follow each other, and do not depend on each other, share a launch."""
    launched: list[Job] = []
    for job in jobs:
        if launched and _can_run_beside(job, launched[-1]):
            job.beside = True
            launched[-1].followers.append(job)
        else:
            launched.append(job)
    return launched


def _can_run_beside(job: Job, leader: Job) -> bool:
    jobs = [*leader.with_followers(), *job.with_followers()]
    if sum(each.group.operands + 1 for each in jobs) > MAX_OPERANDS:
        return False
    if any(not each.eager or each.group.anchor or each.group.row_reductions or each.symbols() for each in jobs):
        return False
    (reads, writes), (other_reads, other_writes) = map(_slots, (job, leader))
    return writes.isdisjoint(other_reads | other_writes) and reads.isdisjoint(other_writes)


def _slots(job: Job) -> tuple[set[Slot], set[Slot]]:
    """Those that its launch reads, and those that it writes."""
    jobs = list(job.with_followers())
    return {slot for each in jobs for slot in each.sources.values()}, {each.destination for each in jobs}


def _can_follow(job: Job, leader: Job) -> bool:
    """Whether each of its elements needs only the leader's at the same position, in rows that suit its vectors."""
    group, led = job.group, leader.group.output
    dense = all(each.destination.descriptor.layout is Layout.DENSE for each in (job, leader))
    if not dense or leader.group.update or leader.group.in_order or job.sources.get(led) is not leader.destination:
        return False
    if (led.size, led.shape[-1:]) != (group.output.size, group.output.shape[-1:]):
        return False
    return all(isinstance(node.op, Elementwise | View) for node in group.nodes) and led not in _viewed(job)


def _viewed(job: Job) -> Iterator[object]:
    """The values that it reads by way of a view, and so at other positions than its own."""
    waiting = [node for node in job.group.nodes if isinstance(node.op, View)]
    seen = set(waiting)
    while waiting:
        for value in map(root, waiting.pop().inputs):
            yield value
            if value.node and value not in job.sources and value.node not in seen:
                seen.add(value.node)
                waiting.append(value.node)
