"""A launch costs a CPU's driver several microseconds, which is more than a small kernel takes.

So a long run of launches that have one work item each becomes a single launch, which follows a script. All such runs
of a model share one kernel (sequence.cl). They reach scratch tensors through their arena, and carry small constants
inside their script.
"""

import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
from blake3 import blake3

from gpucache.compiler.codegen import includes
from gpucache.compiler.codegen.kernel import Kernel
from gpucache.compiler.codegen.languages import OPENCL_C
from gpucache.compiler.schedule.memory import MIN_ALIGNMENT
from gpucache_schema import (
    Arguments,
    CompiledModel,
    DataObject,
    DataType,
    Lifetime,
    Operation,
    Region,
    Step,
    Storage,
    Tensor,
    TensorDescriptor,
    TensorRef,
)
from gpucache_schema.model import map_steps, nested

MIN_LAUNCHES = 48
"""Fewer stay as they are, and so can be profiled one by one."""
MAX_BUFFERS = 120
"""Of one launch. OpenCL allows 1024 bytes of parameters."""
MAX_CARRIED = 4096
"""The bytes of a constant that is copied into a script."""
OFFSET_BITS = 48

Base = int | TensorDescriptor
"""A buffer that a sequence is given: a tensor's index, or a constant."""


def with_sequences(model: CompiledModel, kernels: Mapping[str, Kernel]) -> tuple[CompiledModel, list[Kernel]]:
    """The model, and the kernel that it now needs, if any. `kernels` are those of its operations, by name."""
    joiner = _Joiner(model, kernels)
    runs = [run for steps in _step_lists(model) for run in joiner.runs(steps) if len(run) >= MIN_LAUNCHES]
    if not runs:
        return model, []
    called = {operation.kernel: kernels[operation.kernel] for run in runs for operation in run}
    count = 1 + max(len(joiner.bases(run)) for run in runs)
    kernel, numbers = _kernel(list(called.values()), count), {name: n for n, name in enumerate(called, 1)}
    changes: dict[int, list[Step]] = {id(operation): [] for run in runs for operation in run}
    changes |= {id(run[0]): [joiner.launch(run, kernel.operation, numbers, count)] for run in runs}

    def changed(steps: Iterable[Step]) -> tuple[Step, ...]:
        return map_steps(steps, lambda step: changes.get(id(step), [step]))

    signatures = tuple(replace(signature, steps=changed(signature.steps)) for signature in model.signatures)
    return replace(_with_arena_tensors(model), setup=changed(model.setup), signatures=signatures), [kernel]


def _step_lists(model: CompiledModel) -> Iterator[Sequence[Step]]:
    yield from (model.setup, *(signature.steps for signature in model.signatures))
    for step in model.steps():
        yield from nested(step)


def _with_arena_tensors(model: CompiledModel) -> CompiledModel:
    """After its other tensors, it has one for the whole of each arena."""
    arenas = list(enumerate(model.arenas))
    regions = (Region(Lifetime.SCRATCH, size, n) for n, size in arenas)
    tensors = (Tensor(TensorDescriptor(DataType.UINT8, (size,)), len(model.regions) + n, "arena") for n, size in arenas)
    return replace(model, tensors=(*model.tensors, *tensors), regions=(*model.regions, *regions))


class _Joiner:
    def __init__(self, model: CompiledModel, kernels: Mapping[str, Kernel]) -> None:
        self._model, self._kernels = model, kernels

    def runs(self, steps: Sequence[Step]) -> Iterator[list[Operation]]:
        """Of launches that follow each other, and can be one."""
        for operations in (group for small, group in groupby(steps, self._is_small) if small):
            run, bases = list[Operation](), set[Base]()
            for operation in operations:
                assert isinstance(operation, Operation)
                own = set(self.bases([operation]))
                if len(bases | own) >= MAX_BUFFERS:
                    yield run
                    run, bases = [], set()
                run.append(operation)
                bases |= own
            yield run

    def bases(self, run: Sequence[Operation]) -> list[Base]:
        """The tensors first, as in a kernel's parameters."""
        tensors = (self._place(ref)[0] for operation in run for ref in operation.arguments.refs)
        constants = (owned.descriptor for operation in run for owned in operation.arguments.objects)
        found: list[Base] = [*tensors, *(constant for constant in constants if constant.nbytes > MAX_CARRIED)]
        return list(dict.fromkeys(found))

    def launch(
        self, run: Sequence[Operation], template: Operation, numbers: Mapping[str, int], count: int
    ) -> Operation:
        """It has `count` buffers. The script is the last, and stands in for those that it does not need."""
        bases = self.bases(run)
        written = {self._place(ref)[0] for operation in run for ref in operation.arguments.refs if ref.written}
        refs = [TensorRef(f"buffer{n}", x, x in written) for n, x in enumerate(bases) if isinstance(x, int)]
        constants = [x for x in bases if not isinstance(x, int)]
        constants += [self._script(run, numbers, bases)] * (count - len(bases))
        objects = (DataObject(f"buffer{n}", constant) for n, constant in enumerate(constants, len(refs)))
        return replace(
            template,
            arguments=Arguments(tuple(refs), tuple(objects)),
            variant=f"sequence launches={len(run)}",
            origins=tuple(dict.fromkeys(origin for operation in run for origin in operation.origins)),
            flops=sum(operation.flops for operation in run),
            traffic=sum(operation.traffic for operation in run),
        )

    def _is_small(self, step: Step) -> bool:
        if not isinstance(step, Operation) or step.sizes() or step.grid != (1, 1, 1):
            return False
        storages = {self._model.tensors[ref.tensor].descriptor.storage for ref in step.arguments.refs}
        return storages == {Storage.BUFFER} and self._kernels[step.kernel].may_be_called

    def _place(self, ref: TensorRef) -> tuple[int, int]:
        """The tensor that is given for it, and the offset in that."""
        region = self._model.regions[self._model.tensors[ref.tensor].region]
        return (ref.tensor, 0) if region.arena < 0 else (len(self._model.tensors) + region.arena, region.offset)

    def _script(self, run: Sequence[Operation], numbers: Mapping[str, int], bases: list[Base]) -> TensorDescriptor:
        """The calls, and after them the small constants."""
        starts = {base: n << OFFSET_BITS for n, base in enumerate(bases)}
        length = 8 * (sum(1 + len(_readers(operation.arguments)) for operation in run) + 1)
        words, carried = list[int](), bytearray()
        for given, number in ((operation.arguments, numbers[operation.kernel]) for operation in run):
            for constant in (owned.descriptor for owned in given.objects):
                if constant not in starts and constant.data:
                    carried += bytes(-(length + len(carried)) % MIN_ALIGNMENT)
                    starts[constant] = (len(bases) << OFFSET_BITS) + length + len(carried)
                    carried += constant.data.read()
            words += [number, *(starts[tensor] + offset for tensor, offset in map(self._place, given.refs))]
            words += [*(starts[owned.descriptor] for owned in given.objects), *(x.value for x in given.ints)]
            words += [int(np.float32(x.value).view(np.int32)) for x in given.floats]
        return TensorDescriptor.of(np.frombuffer(struct.pack(f"={len(words) + 1}q", *words, 0) + carried, np.uint8))


def _readers(given: Arguments) -> list[str]:
    """For each parameter, the macro of sequence.cl that reads it."""
    return ["BUFFER"] * len(given.refs + given.objects) + ["INTEGER"] * len(given.ints) + ["FLOAT"] * len(given.floats)


def _kernel(called: Sequence[Kernel], count: int) -> Kernel:
    """It takes that many buffers."""
    names = [kernel.operation.kernel for kernel in called]
    name = f"sequence_{blake3(repr((names, count)).encode()).hexdigest(6)}"
    functions, bodies, calls = [], [], []
    for number, kernel in enumerate(called, 1):
        own, readers = f"{name}_{number}", _readers(kernel.operation.arguments)
        functions.append(kernel.functions.replace(kernel.operation.kernel, own))
        bodies.append(_as_function(kernel.body.replace(kernel.operation.kernel, own), own))
        arguments = ", ".join(f"{reader}({n})" for n, reader in enumerate(readers))
        calls.append(f"case {number}: {own}({arguments}); script += {len(readers)}; break;")
    buffers = [f"args_buffer{n}" for n in range(count)]
    head = OPENCL_C.kernel.format(name=name, group_size=1, parameters=", ".join(f"__global char* {x}" for x in buffers))
    given = {"KERNEL": head, "BASES": ", ".join(buffers), "SCRIPT": buffers[-1], "CALLS": " \\\n  ".join(["", *calls])}
    preludes = tuple(dict.fromkeys(prelude for kernel in called for prelude in kernel.preludes))
    body = "\n\n".join([*bodies, includes.scoped("sequence.cl", given)])
    return Kernel(Operation(name, Arguments(), (1, 1, 1), (1, 1, 1)), preludes, "\n\n".join(functions), body, 1, {})


def _as_function(body: str, name: str) -> str:
    """PoCL would inline a function that asks for its group, and take long over one huge kernel."""
    head = OPENCL_C.kernel.format(name=name, group_size=1, parameters="").removesuffix(")")
    return body.replace(head, f"static FLAT __attribute__((noinline)) void {name}(").replace("group_id()", "0")
