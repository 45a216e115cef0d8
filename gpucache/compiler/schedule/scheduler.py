"""Turns the graph into lists of steps, and gives each stored value its tensor."""

from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile

from gpucache.compiler.ir import primitives, root
from gpucache.compiler.ir.graph import Block, Function, Graph, If, Node, Terminal, Value, While
from gpucache.compiler.ir.primitives import Host
from gpucache.compiler.ir.uses import only_streams_weights
from gpucache.compiler.schedule import storage
from gpucache.compiler.schedule.alignment import alternatives
from gpucache.compiler.schedule.bands import bands, measure_of
from gpucache.compiler.schedule.followers import join_followers, join_neighbours
from gpucache.compiler.schedule.fusion import Group, fuse
from gpucache.compiler.schedule.jobs import Job, Schedule, Slot
from gpucache.compiler.schedule.placement import Placement
from gpucache.compiler.sizes import Aim, is_fixed, symbols_of
from gpucache.compiler.target import Target
from gpucache.errors import UnsupportedError
from gpucache_schema import Count, Layout, Require, Storage, TensorDescriptor, TensorRef
from gpucache_schema.model import Band, Branch, HostStep, Lifetime, Loop, Port, Signature, Step


def schedule(graph: Graph, target: Target) -> Schedule:
    scheduler = _Scheduler(target)
    for variable in graph.variables:
        descriptor = storage.dense(variable.value)
        if variable.initial is not None:
            descriptor = descriptor.with_array(variable.initial.reshape(descriptor.shape))
        scheduler.place(variable.value, descriptor, Lifetime.STATE).place = variable.place
    setup = scheduler.block(graph.setup)
    signatures = tuple(map(scheduler.function, graph.functions))
    return replace(scheduler.result, setup=setup, signatures=signatures)


class _Scheduler:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.result = Schedule()
        self.homes: dict[Value, Slot] = {}
        self.aim, self.runs_at_aim = Aim(), True

    def place(self, value: Value, descriptor: TensorDescriptor, lifetime: Lifetime = Lifetime.SCRATCH) -> Slot:
        name = value.name or (value.node.origin if value.node else "")
        self.homes[value] = self.result.add_slot(descriptor, lifetime, name, value.shape)
        return self.homes[value]

    def job(self, group: Group, destination: Slot) -> Job:
        sources = {value: self.homes[value] for value in group.leaves() if value.data is None}
        return Job(group, sources, destination, aim=self.aim, runs_at_aim=self.runs_at_aim)

    def copy(self, source: Value, destination: Slot) -> list[Job]:
        return [self.job(Group(root(source)), destination)] if source.size != 0 else []

    def launches(self, jobs: list[Job]) -> list[Step]:
        jobs = join_followers(jobs)
        if self.target.gpu:
            jobs = join_neighbours(jobs)
        return [self.result.add_job(job) for joined in jobs for job in alternatives(joined, self.target)]

    def function(self, function: Function) -> Signature:
        inputs = tuple(self.port(terminal, written=False) for terminal in function.inputs)
        outputs = tuple(self.port(terminal, written=True) for terminal in function.outputs)
        carried = tuple(
            Port(x.name, x.index, x.descriptor, self.homes[x.value].index, tensor_name=x.tensor_name)
            for x in function.carried
        )
        return Signature(function.key, function.subgraph, inputs, outputs, self.body(function), carried)

    def body(self, function: Function) -> tuple[Step, ...]:
        """Once for each band of the inputs' sizes. Bands share the ports, the state and the first checks."""
        symbols = symbols_of(size for terminal in function.inputs for size in terminal.value.shape)
        shared, plans = self.homes, {}
        for aim, low, high in bands(symbols, self.target):
            self.homes, self.aim, self.runs_at_aim = dict(shared), aim, _allows(function.body, aim)
            plans[low, high] = self.block(function.body)
        self.homes = shared
        if len(plans) == 1:
            return plans.popitem()[1]
        measure = self.result.sizes.index(measure_of(symbols))
        checks = tuple(takewhile(lambda step: isinstance(step, Require), next(iter(plans.values()))))
        return *checks, *(Band(measure, low, high, steps[len(checks) :]) for (low, high), steps in plans.items())

    def port(self, terminal: Terminal, *, written: bool) -> Port:
        value, wanted = terminal.value, terminal.descriptor
        seen = replace(wanted, shape=storage.dense(value).shape, layout=Layout.DENSE, storage=Storage.BUFFER)
        if wanted.layout is Layout.DENSE or value.size == 0:
            wanted = storage.choose(value, self.target, may_round=False)
        elif not storage.fits(wanted, self.target):
            raise UnsupportedError(f"this device has no {wanted.storage.name.lower()} for {terminal.name!r}")
        value.name = value.name or terminal.name
        home = self.place(value, wanted, Lifetime.PORT)
        declared = terminal.descriptor.shape if home.shape and not written else ()
        port = Port(
            terminal.name, terminal.index, seen, home.index, tensor_name=terminal.tensor_name, declared=declared
        )
        if wanted.layout is Layout.DENSE:
            return port
        outer = self.result.add_slot(storage.dense(value), Lifetime.PORT, value.name)
        source, destination = (home, outer) if written else (outer, home)
        converter = self.result.add_job(Job(Group(value), {value: source}, destination))
        return replace(port, tensor=outer.index, stored=home.index, converter=converter)

    def block(self, block: Block) -> tuple[Step, ...]:
        units, streaming = fuse(block, self.target, self.aim), only_streams_weights(block)
        moves = [(self.homes[to], root(source)) for to, source in block.moves if root(source) is not to]
        placement = Placement(units, moves, self.homes, self.target.half)
        moves = placement.place_moves()
        groups, others = [u for u in units if isinstance(u, Group)], [u for u in units if isinstance(u, Node)]
        for_host = {root(value) for node in others if not isinstance(node.op, While) for value in node.inputs}
        in_float = {value for group in groups for value in group.in_float()} | storage.angles_and_indices(block)
        steps: list[Step] = []
        jobs: list[Job] = []
        for unit in units:
            if isinstance(unit, Node):
                steps += [*self.launches(jobs), *self.control(unit)]
                jobs = []
                continue
            written = replace(unit.output, shape=unit.written_shape) if is_fixed(unit.output.shape) else unit.output
            chosen = storage.choose(written, self.target, may_round=not (streaming or unit.output in in_float))
            descriptor = storage.dense(unit.output) if unit.output in for_host or unit.in_order else chosen
            jobs += (replace(job, eager=streaming) for job in self.group(unit, descriptor, placement.spent_input(unit)))
        return (*steps, *self.launches([*jobs, *self.move(moves)]))

    def group(self, group: Group, descriptor: TensorDescriptor, spent: Value | None) -> list[Job]:
        """`descriptor` is for its output, unless that has a home or takes that of a `spent` input."""
        if group.update:
            descriptor = replace(descriptor, layout=Layout.DENSE, storage=Storage.BUFFER)
        if group.output not in self.homes:
            if spent and replace(self.homes[spent].descriptor, shape=descriptor.shape) == descriptor:
                self.homes[group.output] = self.homes[spent]
            else:
                self.place(group.output, descriptor)
        home, old = self.homes[group.output], group.overwritten
        copies = self.copy(old, home) if old and self.homes.get(old) is not home else []
        return [*copies, self.job(group, home)]

    def move(self, moves: list[tuple[Slot, Value]]) -> list[Job]:
        """Moves take effect together, so a source that one of them overwrites is set aside first."""
        overwritten = {slot for slot, _ in moves}
        first: list[Job] = []
        then: list[Job] = []
        for slot, source in moves:
            if self.homes.get(source) in overwritten:
                aside = Value(source.dtype, source.shape)
                first += self.copy(source, self.place(aside, storage.dense(aside)))
                source = aside
            then += self.copy(source, slot)
        return first + then

    def control(self, node: Node) -> list[Step]:
        steps: list[Step] = []
        for value in node.outputs:
            chosen = storage.choose(value, self.target, may_round=False)
            self.place(value, storage.dense(value) if isinstance(node.op, Host) else chosen)
        match node.op:
            case If(then_block, else_block):
                condition = self.for_host(node.inputs[0], steps.extend)
                steps.append(Branch(condition, self.block(then_block), self.block(else_block)))
            case While(test, flag, body):
                for variable, initial in zip(node.outputs, node.inputs, strict=True):
                    steps += self.launches(self.copy(initial, self.homes[variable]))
                condition = self.place(flag, storage.dense(flag)).index
                steps.append(Loop(self.block(test), condition, self.block(body)))
            case Host(executor, arguments):
                refs = [TensorRef(f"in{n}", self.for_host(x, steps.extend)) for n, x in enumerate(node.inputs)]
                refs += [TensorRef(f"out{n}", self.homes[x].index, True) for n, x in enumerate(node.outputs)]
                steps.append(HostStep(executor, replace(arguments, refs=tuple(refs)), (node.origin,)))
            case primitives.Count(symbol):
                tensor = self.for_host(node.inputs[0], steps.extend)
                steps.append(Count(self.result.sizes.symbol(symbol), tensor))
            case primitives.Require(size, exact, message):
                steps.append(Require(self.result.sizes.index(size), exact, message))
        return steps

    def for_host(self, value: Value, add: Callable[[list[Step]], None]) -> int:
        """A tensor that holds `value` densely, with its own type and shape."""
        home = self.homes.get(root(value))
        wanted = storage.dense(value), () if is_fixed(value.shape) else value.shape
        if home is None or (replace(home.descriptor, data=None), home.shape) != wanted:
            home = self.result.add_slot(storage.dense(value), shape=value.shape)
            add(self.launches(self.copy(value, home)))
        return home.index


def _allows(block: Block, aim: Aim) -> bool:
    """Whether the aim's sizes meet all that the block requires."""
    checks = (node.op for inner in block.walk() for node in inner.nodes if isinstance(node.op, primitives.Require))
    return all(aim.exactly(check.size) == 0 if check.exact else aim.exactly(check.size) >= 0 for check in checks)
