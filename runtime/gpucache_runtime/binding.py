"""A compiled model bound to one backend: its memory, its kernels, and its steps as callables."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpucache_runtime.batches import Batcher, SizedBatch
from gpucache_runtime.device import Device
from gpucache_runtime.drivers.backend import Action, Backend, Launch, Memory
from gpucache_runtime.errors import DeviceError
from gpucache_runtime.memory import ModelMemory
from gpucache_runtime.sizes import Sizes, Watch
from gpucache_schema import (
    Arguments,
    Band,
    Branch,
    CompiledModel,
    Count,
    HostStep,
    Loop,
    Operation,
    Require,
    Step,
    TensorDescriptor,
)

HostFunction: TypeAlias = Callable[[list[NDArray[Any]]], list[NDArray[Any]]]
HostExecutor: TypeAlias = Callable[[Arguments], HostFunction]
"""Called once for each host step when binding. Its result is called on every run."""


class Binding:
    def __init__(
        self,
        model: CompiledModel,
        device: Device,
        backend: Backend,
        memory: ModelMemory,
        programs: Sequence[Any],
        host_functions: Mapping[int, HostFunction],
        sizes: Sizes,
    ) -> None:
        self.device, self.backend, self.memory, self.sizes = device, backend, memory, sizes
        self._model, self._tensors, self._host_functions = model, model.tensors, host_functions
        self.regions = [memory.region(index) for index in range(len(model.regions))]
        """The memory in use for each region: the model's own, or the caller's."""
        self._users: dict[int, list[tuple[Launch, int]]] = defaultdict(list)
        """For each region, the launches that take it, and as which parameter."""
        self._shapes: dict[int, tuple[Watch, TensorDescriptor]] = {}
        self._launches: dict[int, Launch] = {}
        for operation in model.operations():
            if id(operation) not in self._launches:
                self._launches[id(operation)] = self._bind(programs[operation.program], operation)

    def _bind(self, program: Any, operation: Operation) -> Launch:
        regions = [self._tensors[ref.tensor].region for ref in operation.arguments.refs]
        payloads = filter(None, (owned.descriptor.data for owned in operation.arguments.objects))
        memories = [*map(self.regions.__getitem__, regions), *map(self.memory.objects.__getitem__, payloads)]
        launch: Launch = self.backend.launch(program, operation, memories)
        for position, region in enumerate(regions):
            self._users[region].append((launch, position))
        return launch

    def use(self, region: int, memory: Memory) -> None:
        """Point every launch at other memory."""
        if memory is not self.regions[region]:
            self.regions[region] = memory
            for launch, position in self._users[region]:
                self.backend.set_memory(launch, position, memory)

    def use_arenas(self, arenas: Sequence[Memory]) -> None:
        if arenas is not self.memory.arenas:
            self.memory.arenas = arenas
            for index, region in enumerate(self._model.regions):
                if region.arena >= 0:
                    self.memory.release(index)
                    self.use(index, self.memory.region(index))

    def memory_of(self, tensor: int) -> Memory:
        return self.regions[self._tensors[tensor].region]

    def descriptor(self, tensor: int) -> TensorDescriptor:
        """With the shape that the tensor has now."""
        axes, planned = self._tensors[tensor].sizes, self._tensors[tensor].descriptor
        if not axes:
            return planned
        watch, current = self._shapes.get(tensor) or (Watch(self.sizes, axes), planned)
        if watch.changed():
            current = TensorDescriptor(planned.dtype, tuple(map(self.sizes.values.__getitem__, axes)))
            self._shapes[tensor] = watch, current
        return current

    def make_room(self, tensors: Iterable[int]) -> None:
        """Before they are written."""
        for tensor in tensors:
            region = self._tensors[tensor].region
            if self._model.regions[region].grows and self.descriptor(tensor).nbytes > self.memory.sizes[region]:
                self.memory.grow(region, self.descriptor(tensor).nbytes)
                self.use(region, self.memory.region(region))

    def action(self, steps: Iterable[Step], batcher: Batcher | None = None) -> Action:
        """The steps as one callable. Launches that follow each other make one batch."""
        actions: list[Action] = []
        for kind, group in itertools.groupby(steps, type):
            if issubclass(kind, Operation):
                actions.append(self._batch([self._launches[id(operation)] for operation in group], batcher))
            elif kind is Require:
                actions.append(self._check([step for step in group if isinstance(step, Require)]))
            else:
                actions += [self._on_host(step, batcher) for step in group]

        def run() -> None:
            for action in actions:
                action()

        return actions[0] if len(actions) == 1 else run

    def _batch(self, launches: Sequence[Launch], batcher: Batcher | None) -> Action:
        if not any(launch.operation.is_sized for launch in launches):
            return (batcher or self.backend.batch)(launches)
        written = {ref.tensor for launch in launches for ref in launch.operation.arguments.refs if ref.written}
        growing = [tensor for tensor in written if self._model.regions[self._tensors[tensor].region].grows]
        return SizedBatch(launches, self.sizes, self.backend, partial(self.make_room, growing), batcher)

    def _check(self, requirements: Sequence[Require]) -> Action:
        watch = Watch(self.sizes, (step.size for step in requirements))

        def check() -> None:
            if not watch.changed():
                return
            for step in requirements:
                if not step.holds(self.sizes.values):
                    watch.forget()
                    raise self.sizes.failure(step)

        return check

    def _band(self, step: Band, batcher: Batcher | None) -> Action:
        watch, inside = Watch(self.sizes, [step.size]), False
        make_action = cache(partial(self.action, step.steps, batcher))  # Most bands never run.

        def run() -> None:
            nonlocal inside
            if watch.changed():
                inside = step.low <= self.sizes.values[step.size] <= step.high
            if inside:
                make_action()()

        return run

    def _on_host(self, step: Step, batcher: Batcher | None) -> Action:
        if isinstance(step, Band):
            return self._band(step, batcher)
        if isinstance(step, Count):
            return lambda: self.sizes.set_count(step.size, self.read(step.tensor).item())
        if isinstance(step, Branch):
            then, otherwise = self.action(step.then_steps, batcher), self.action(step.else_steps, batcher)
            return lambda: (then if self.read(step.condition).any() else otherwise)()
        if isinstance(step, Loop):
            test, body = self.action(step.test, batcher), self.action(step.body, batcher)

            def loop() -> None:
                test()
                while self.read(step.condition).any():
                    body()
                    test()

            return loop
        assert isinstance(step, HostStep)
        return lambda: self._call(step)

    def _call(self, step: HostStep) -> None:
        refs = step.arguments.refs
        results = self._host_functions[id(step)]([self.read(ref.tensor) for ref in refs if not ref.written])
        outputs = [ref.tensor for ref in refs if ref.written]
        descriptors = list(map(self.descriptor, outputs))
        arrays = [np.ascontiguousarray(a, d.dtype.numpy) for a, d in zip(results, descriptors, strict=False)]
        if len(results) != len(outputs) or [a.nbytes for a in arrays] != [d.nbytes for d in descriptors]:
            got, wanted = [list(np.shape(a)) for a in results], [list(d.shape) for d in descriptors]
            raise DeviceError(f"the host step {step.executor!r} gave shapes {got}, but the model declares {wanted}")
        self.make_room(outputs)
        for tensor, array in zip(outputs, arrays, strict=True):
            if array.size:
                self.backend.write_later(self.memory_of(tensor), array)

    def write(self, tensor: int, array: NDArray[Any]) -> None:
        self.backend.write(self.memory_of(tensor), self.descriptor(tensor).pack(array))

    def read(self, tensor: int) -> NDArray[Any]:
        descriptor = self.descriptor(tensor)
        data = self.backend.read(self.memory_of(tensor), descriptor.nbytes)
        return np.frombuffer(data, descriptor.dtype.numpy).reshape(descriptor.shape)


def host_functions(model: CompiledModel, executors: Mapping[str, HostExecutor]) -> dict[int, HostFunction]:
    """The function of each host step, by the step's id."""
    steps = [step for step in model.steps() if isinstance(step, HostStep)]
    if missing := sorted({step.executor for step in steps} - executors.keys()):
        raise DeviceError(f"the model has host steps that need the executors {missing}; open it with gpucache.load")
    return {id(step): executors[step.executor](step.arguments) for step in steps}
