"""Runs one signature: moves its inputs and outputs, or puts the caller's memory in their place."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpucache_runtime.binding import Binding
from gpucache_runtime.device import Device
from gpucache_runtime.drivers.backend import Action, Staging
from gpucache_runtime.errors import InputError
from gpucache_runtime.overflow import OverflowWatch
from gpucache_runtime.shapes import InputShapes, shape_of
from gpucache_runtime.slots import PerThread, Slot
from gpucache_runtime.tensors import DeviceTensor
from gpucache_runtime.threads import MAX_THREADS, in_parallel
from gpucache_schema import CompiledModel, Port, Signature, Step
from gpucache_schema.sizes import Evaluation

LARGE_PORT = 1 << 20
MIN_STAGING_BITS = 16

T = TypeVar("T")


class Runner:
    """`home` is the device as the caller sees it. That of the binding may have another driver."""

    def __init__(
        self, binding: Binding, home: Device, model: CompiledModel, signature: Signature, overflow: OverflowWatch
    ) -> None:
        self._home = home
        self._binding, self._tensors, self._signature, self._overflow = binding, model.tensors, signature, overflow

        def slot(port: Port, kind: str) -> Slot:
            stored = model.tensors[port.stored].descriptor if port.converter else None
            return Slot(port, kind, stored, bool(model.tensors[port.tensor].sizes), binding.device, home)

        self._inputs = [slot(port, "input") for port in signature.inputs]
        self._outputs = [slot(port, "output") for port in signature.outputs]
        self._slots = self._inputs + self._outputs
        self._actions: dict[tuple[bool, ...], Action] = {}
        self._many_large = sum(slot.port.descriptor.nbytes >= LARGE_PORT for slot in self._slots) >= 2 * MAX_THREADS
        self._varying = [slot for slot in self._slots if slot.varies]
        self._counted = [slot for slot in self._varying if _is_counted(model, slot.port)]
        """The outputs whose shapes are known only after a run."""
        self._input_shapes, self._symbols = InputShapes(model, signature.inputs), dict[int, int]()
        self._shapes: list[tuple[int, ...] | None] | None = None
        """Those of the inputs that gave the symbols."""

    def restore_sizes(self) -> None:
        """Give the symbols the values of its last run. Other signatures may share them."""
        for index, value in self._symbols.items():
            self._binding.sizes.values[index] = value

    def steps(self) -> list[Step]:
        """With the converters of the ports whose `stored` tensor the caller has not replaced."""
        before, after = (
            [slot.port.converter for slot in slots if slot.converts and slot.port.converter]
            for slots in (self._inputs, self._outputs)
        )
        return [*before, *self._signature.steps, *after]

    def action(self) -> Action:
        key = tuple(slot.converts for slot in self._slots)
        if key not in self._actions:
            if self._binding.sizes.table:  # Each action takes the sizes that it last gave its launches to be theirs.
                self._actions.clear()
            self._actions[key] = self._binding.action(self.steps())
        return self._actions[key]

    def bind(self, inputs: Mapping[int, Any], outputs: Mapping[int, Any]) -> None:
        pairs = [(self._inputs[n], x) for n, x in inputs.items()] + [(self._outputs[n], x) for n, x in outputs.items()]
        for slot, value in pairs:
            self._check_takes_memory(slot, value)
        # Where a port's shape varies, each run checks the memory against the shape that it has then.
        externals = {slot: slot.adopt(x) for slot, x in pairs if x is not None and not slot.varies}
        for slot, value in pairs:
            slot.bound = value
            self._attach(slot, externals.get(slot))
            if slot in externals:  # The memory that it replaces is freed.
                replaced = slot.port.tensor if slot.converts else slot.port.stored
                self._binding.memory.release(self._tensors[replaced].region)
                slot.handed_out = PerThread()

    def run(self, inputs: Sequence[Any]) -> list[NDArray[Any]]:
        binding, arrays = self._binding, self._prepare(inputs, ())

        def send(slot: Slot) -> None:
            self._staging(slot).send(binding.memory_of(slot.port.tensor), arrays[slot])

        self._copy_each(send, list(arrays))
        self._launch()
        for slot in self._outputs:
            if slot.converts and slot.nbytes:
                self._staging(slot).fetch(binding.memory_of(slot.port.tensor), slot.descriptor)
        binding.backend.wait()
        results = self._copy_each(self._result, self._outputs)
        for slot, result in zip(self._outputs, results, strict=True):
            self._overflow.check(slot.port.name, result, arrays.values())
        return results

    def enqueue(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[DeviceTensor]:
        binding = self._binding
        for slot, array in self._prepare(inputs, outputs).items():
            binding.backend.write_later(binding.memory_of(slot.port.tensor), array)
        self._launch()
        done = binding.backend.flush()
        for slot in self._slots:
            if slot.external and slot.external.device.driver is binding.device.driver:
                slot.external.used_until(done)
        return [slot.external or self._own_tensor(slot) for slot in self._outputs]

    def _copy_each(self, copy: Callable[[Slot], T], slots: Sequence[Slot]) -> list[T]:
        """Threads share out the ports if many are large, as those of a language model's cache are."""

        def in_any_thread(slot: Slot) -> T:
            with self._binding.backend.active():
                return copy(slot)

        return in_parallel(in_any_thread, slots) if self._many_large else list(map(copy, slots))

    def _launch(self) -> None:
        for slot in self._inputs:
            if slot.external and slot.stand_in:
                slot.stand_in.copy_from(slot.external)
        self.action()()
        for slot in self._counted:
            self._follow_shape(slot)
        for slot in self._outputs:
            if slot.external and slot.stand_in:
                slot.external.copy_from(slot.stand_in)

    def _prepare(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> dict[Slot, NDArray[Any]]:
        """Check everything, then put the caller's memory in place. Returns the arrays that are left to be sent."""
        if len(inputs) != len(self._inputs):
            names = [slot.port.name for slot in self._inputs]
            raise InputError(f"the model takes {len(names)} inputs, {names}, but was given {len(inputs)}")
        if self._varying:
            self._take_shapes(inputs, outputs)
        arrays, externals = {}, {}
        for slot, given in zip(self._slots, [*inputs, *(outputs or [None] * len(self._outputs))], strict=True):
            if isinstance(value := slot.resolve(given), DeviceTensor):
                externals[slot] = value
            elif value is not None and value.size:
                arrays[slot] = value
        if externals:
            self._check_apart(externals)
        for slot in self._slots:
            if slot.external is not None or slot in externals or slot.claimed:
                self._attach(slot, externals.get(slot))
        return arrays

    def _take_shapes(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        given = (slot.bound if value is None else value for slot, value in zip(self._inputs, inputs, strict=True))
        if changed := (shapes := list(map(shape_of, given))) != self._shapes:
            self._symbols, self._shapes = self._input_shapes.symbols(shapes), shapes
        self.restore_sizes()
        for slot in self._varying:
            slot.handed_out.tensor = None
            if changed and slot not in self._counted:
                self._follow_shape(slot)
        for slot, value in zip(self._outputs, outputs, strict=False):
            self._check_takes_memory(slot, value)

    def _follow_shape(self, slot: Slot) -> None:
        shape = self._binding.descriptor(slot.port.tensor).shape
        if shape != slot.descriptor.shape:
            slot.resize(shape)

    def _check_takes_memory(self, slot: Slot, value: Any) -> None:
        if value is not None and slot in self._counted:
            raise InputError(f"{slot.what} cannot be given memory, as its shape depends on the data")

    def _check_apart(self, externals: dict[Slot, DeviceTensor]) -> None:
        """Kernels take it for granted that nothing else lies where an output does."""
        binding, spans = self._binding, []
        for position, slot in enumerate(self._slots):
            if external := externals.get(slot):
                base, start = external.backend.address(external.allocation)
            else:
                base, start = binding.backend.address(binding.memory.region(self._tensors[slot.port.tensor].region))
            spans.append((base, start, (external or slot).descriptor.nbytes, position))
        spans.sort()
        for n, (base, start, size, position) in enumerate(spans):
            for other_base, other_start, _, other in itertools.islice(spans, n + 1, None):
                if other_base != base or other_start >= start + size:
                    break
                first, last = (self._slots[index] for index in sorted((position, other)))
                if last.written:
                    raise InputError(f"{last.what} would overwrite {first.what}; give it memory of its own")

    def _attach(self, slot: Slot, external: DeviceTensor | None) -> None:
        port, binding, used = slot.port, self._binding, slot.attach(external)
        for tensor in (port.tensor, port.stored) if slot.stored else (port.tensor,):
            region = self._tensors[tensor].region
            replaced = slot.converts == (tensor == port.tensor)
            binding.use(region, used.allocation if used and replaced else binding.memory.region(region))

    def _staging(self, slot: Slot) -> Staging:
        """A port that varies has one for each power of two that its bytes have come near."""
        size = (1 << max(slot.nbytes.bit_length(), MIN_STAGING_BITS)) - 1 if slot.varies else slot.nbytes
        if size not in slot.stagings:
            slot.stagings[size] = self._binding.backend.staging(size)
        return slot.stagings[size]

    def _result(self, slot: Slot) -> NDArray[Any]:
        descriptor = slot.descriptor
        if slot.external is not None and not slot.converts:
            return slot.external.download().astype(descriptor.dtype.numpy, copy=False).reshape(descriptor.shape)
        return self._staging(slot).result() if slot.nbytes else np.empty(descriptor.shape, descriptor.dtype.numpy)

    def _own_tensor(self, slot: Slot) -> DeviceTensor:
        """No other thread's run will overwrite it."""
        if slot.handed_out.tensor is None:
            port, binding = slot.port, self._binding
            binding.memory.claim(self._tensors[port.tensor].region)
            memory = binding.memory_of(port.tensor)
            if slot.varies:
                memory = binding.backend.view(memory, 0, slot.nbytes)
            tensor = DeviceTensor(slot.descriptor, device=binding.device, memory=memory)
            tensor._on_download = partial(self._overflow.check, port.name)
            if self._home.external:  # Its `memory` must be of the caller's context.
                tensor.move_to(self._home)
            slot.handed_out.tensor, slot.claimed = tensor, True
        return slot.handed_out.tensor


def _is_counted(model: CompiledModel, port: Port) -> bool:
    return Evaluation(model.sizes, model.tensors[port.tensor].sizes).counted
