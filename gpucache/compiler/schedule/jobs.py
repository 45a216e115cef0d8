"""What scheduling gives: steps whose kernels are not yet written, and tensors that have no memory yet."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from gpucache.compiler.ir import Value
from gpucache.compiler.ir.uses import sizes_in
from gpucache.compiler.schedule.fusion import Group
from gpucache.compiler.schedule.size_table import SizeTable
from gpucache.compiler.sizes import Aim, Shape, Size, Symbol, is_fixed, symbols_of
from gpucache_schema import Arguments, Lifetime, Operation, Signature, Step, TensorDescriptor


@dataclass(eq=False)
class Slot:
    """A tensor of the compiled model that has no place in memory yet."""

    index: int
    descriptor: TensorDescriptor
    lifetime: Lifetime
    name: str = ""
    place: tuple[int, int] | None = None
    """As in `Variable`."""
    shape: Shape = ()
    """If it varies. The descriptor then has its `capacity`."""

    def at(self, aim: Aim) -> TensorDescriptor:
        return replace(self.descriptor, shape=tuple(map(aim, self.shape))) if self.shape else self.descriptor


@dataclass(eq=False)
class Job:
    """A kernel that is still to be written."""

    group: Group
    sources: dict[Value, Slot]
    destination: Slot
    """For an Update it is an input too, and holds the old rows."""
    followers: list[Job] = field(default_factory=list)
    """Elementwise jobs that take each result as it is stored, and give the kernel its further outputs.

    Or those that run `beside` it.
    """
    beside: bool = False
    """For a follower: whether it needs nothing of its leader's, and has work groups of its own in that launch."""
    aim: Aim = field(default_factory=Aim)
    runs_at_aim: bool = True
    """False if the model rules out the aim's sizes, so that the kernel cannot be timed with them."""
    eager: bool = False
    """Whether it lets the next kernel start before it waits for its own inputs, so that several can fetch weights."""
    condition: Size = 1
    """1 in the runs that launch it, and 0 in those that launch an alternative."""

    def symbols(self) -> list[Symbol]:
        """Those that its kernel needs."""
        groups = [job.group for job in self.with_followers()]
        sizes = [size for group in groups for node in group.nodes for size in sizes_in(node)]
        sizes += [size for group in groups for value in (group.output, *group.leaves()) for size in value.shape]
        return sorted(symbols_of([*sizes, self.condition]), key=lambda symbol: symbol.number)

    def with_followers(self) -> Iterator[Job]:
        yield self
        for follower in self.followers:
            yield from follower.with_followers()


@dataclass(frozen=True)
class JobStep(Operation):
    """Stands among the steps for a job's operation, until its kernel is written."""

    job: int = 0
    """Its index in the schedule's jobs."""


@dataclass
class Schedule:
    slots: list[Slot] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    setup: tuple[Step, ...] = ()
    signatures: tuple[Signature, ...] = ()
    sizes: SizeTable = field(default_factory=SizeTable)

    def add_slot(
        self, descriptor: TensorDescriptor, lifetime: Lifetime = Lifetime.SCRATCH, name: str = "", shape: Shape = ()
    ) -> Slot:
        self.slots.append(Slot(len(self.slots), descriptor, lifetime, name, shape=() if is_fixed(shape) else shape))
        return self.slots[-1]

    def add_job(self, job: Job) -> JobStep:
        self.jobs.append(job)
        return JobStep("", Arguments(), (), (), job=len(self.jobs) - 1)
