"""Runs one signature: moves its inputs and outputs, or puts the caller's memory in their place."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from gpucache_runtime import opencl_compat
from gpucache_runtime.binding import Binding
from gpucache_runtime.device import Device
from gpucache_runtime.drivers.backend import Action, Staging
from gpucache_runtime.errors import InputError
from gpucache_runtime.inputs import checked_array
from gpucache_runtime.overflow import OverflowWatch
from gpucache_runtime.tensors import DeviceTensor, describe, same_layout
from gpucache_schema import CompiledModel, Port, Signature, Step, TensorDescriptor


def is_device_object(value: object) -> bool:
    if value is None or type(value) is np.ndarray:
        return False
    return isinstance(value, DeviceTensor) or opencl_compat.is_memory(value)


@dataclass(eq=False)
class _Slot:
    """A port, and what the caller has put in its place."""

    port: Port
    what: str
    written: bool
    stored: TensorDescriptor | None
    bound: Any = None
    external: DeviceTensor | None = None
    """The caller's memory in the latest run."""
    converts: bool = True
    claimed: bool = False
    """Whether a thread has been handed the model's own memory. From then on the memory depends on who runs."""
    staging: Staging | None = None


class Runner:
    def __init__(
        self, binding: Binding, device: Device, model: CompiledModel, signature: Signature, watch: OverflowWatch
    ) -> None:
        self._watch = watch
        self._binding, self._device, self._tensors, self._signature = binding, device, model.tensors, signature

        def slot(port: Port, kind: str) -> _Slot:
            stored = model.tensors[port.stored].descriptor if port.converter else None
            return _Slot(port, f"the {kind} {port.name!r}", kind == "output", stored)

        self._inputs = [slot(port, "input") for port in signature.inputs]
        self._outputs = [slot(port, "output") for port in signature.outputs]
        self._slots = self._inputs + self._outputs
        self._actions: dict[tuple[bool, ...], Action] = {}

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
            self._actions[key] = self._binding.action(self.steps())
        return self._actions[key]

    def bind(self, inputs: Mapping[int, Any], outputs: Mapping[int, Any]) -> None:
        pairs = [(self._inputs[n], x) for n, x in inputs.items()] + [(self._outputs[n], x) for n, x in outputs.items()]
        externals = {slot: self._adopt(slot, value) for slot, value in pairs if value is not None}
        for slot, value in pairs:
            slot.bound = value
            self._attach(slot, externals.get(slot))
            if value is not None:  # The memory that it replaces is freed.
                replaced = slot.port.tensor if slot.converts else slot.port.stored
                self._binding.memory.release(self._tensors[replaced].region)

    def run(self, inputs: Sequence[Any]) -> list[NDArray[Any]]:
        binding, arrays = self._binding, self._prepare(inputs, ())
        for slot, array in arrays:
            self._staging(slot).send(binding.memory_of(slot.port.tensor), array)
        self.action()()
        for slot in self._outputs:
            if slot.converts and slot.port.descriptor.nbytes:
                self._staging(slot).fetch(binding.memory_of(slot.port.tensor))
        binding.backend.wait()
        results = [self._result(slot) for slot in self._outputs]
        for slot, result in zip(self._outputs, results, strict=True):
            self._watch.check(slot.port.name, result, (array for _, array in arrays))
        return results

    def enqueue(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[DeviceTensor]:
        backend = self._binding.tensor_backend
        for slot, array in self._prepare(inputs, outputs):
            backend.write_later(self._binding.memory_of(slot.port.tensor), array)
        self.action()()
        done = backend.flush()
        for slot in self._slots:
            if slot.external is not None:
                slot.external.used_until(done)
        return [slot.external or self._own_tensor(slot) for slot in self._outputs]

    def _prepare(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[tuple[_Slot, NDArray[Any]]]:
        """Check everything, then put the caller's memory in place. Returns the arrays that are left to be sent."""
        if len(inputs) != len(self._inputs):
            names = [slot.port.name for slot in self._inputs]
            raise InputError(f"the model takes {len(names)} inputs, {names}, but was given {len(inputs)}")
        arrays, externals = [], {}
        for slot, given in zip(self._slots, [*inputs, *(outputs or [None] * len(self._outputs))], strict=True):
            value = slot.bound if given is None else given
            if value is None and not slot.written:
                raise InputError(f"{slot.what} is missing")
            if value is not None and (slot.written or is_device_object(value)):
                externals[slot] = self._adopt(slot, value)
            elif value is not None and (array := checked_array(value, slot.port.descriptor, slot.what)).size:
                arrays.append((slot, array))
        if externals:
            self._check_apart(externals)
        for slot in self._slots:
            if slot.external is not None or slot in externals or slot.claimed:
                self._attach(slot, externals.get(slot))
        return arrays

    def _adopt(self, slot: _Slot, value: Any) -> DeviceTensor:
        """The caller's memory as the dense tensor of the port, or else as the one that the kernels use."""
        backend, dense = self._binding.tensor_backend, slot.port.descriptor
        if isinstance(value, DeviceTensor):
            layouts = [layout for layout in (dense, slot.stored) if layout]
            if not any(same_layout(value.descriptor, layout) for layout in layouts):
                raise InputError(
                    f"{slot.what} takes {' or '.join(map(describe, layouts))}, but was given "
                    f"{describe(value.descriptor)}; gpucache.convert changes a tensor's storage and type"
                )
            value.join(self._device, slot.what)
        else:
            descriptor = slot.stored if slot.stored and backend.is_image(value) else dense
            value = DeviceTensor.around(value, descriptor, self._device, slot.what)
        backend.check_access(value.memory, slot.written, slot.what)
        return cast(DeviceTensor, value)

    def _check_apart(self, externals: dict[_Slot, DeviceTensor]) -> None:
        """Kernels take it for granted that nothing else lies where an output does."""
        binding, spans = self._binding, []
        for position, slot in enumerate(self._slots):
            external = externals.get(slot)
            region = self._tensors[slot.port.tensor].region
            base, start = binding.tensor_backend.address(external.memory if external else binding.memory.region(region))
            spans.append((base, start, (external or slot.port).descriptor.nbytes, position))
        spans.sort()
        for n, (base, start, size, position) in enumerate(spans):
            for other_base, other_start, _, other in itertools.islice(spans, n + 1, None):
                if other_base != base or other_start >= start + size:
                    break
                first, last = (self._slots[index] for index in sorted((position, other)))
                if last.written:
                    raise InputError(f"{last.what} would overwrite {first.what}; give it memory of its own")

    def _attach(self, slot: _Slot, external: DeviceTensor | None) -> None:
        port, binding = slot.port, self._binding
        slot.external = external
        slot.converts = external is None or same_layout(external.descriptor, port.descriptor)
        for tensor in (port.tensor, port.stored) if slot.stored else (port.tensor,):
            region = self._tensors[tensor].region
            replaced = slot.converts == (tensor == port.tensor)
            binding.use(region, external.memory if external and replaced else binding.memory.region(region))

    def _staging(self, slot: _Slot) -> Staging:
        if slot.staging is None:
            slot.staging = self._binding.backend.staging(slot.port.descriptor)
        return slot.staging

    def _result(self, slot: _Slot) -> NDArray[Any]:
        descriptor = slot.port.descriptor
        if slot.external is not None and not slot.converts:
            return slot.external.download().astype(descriptor.dtype.numpy, copy=False).reshape(descriptor.shape)
        return self._staging(slot).result() if descriptor.nbytes else np.empty(descriptor.shape, descriptor.dtype.numpy)

    def _own_tensor(self, slot: _Slot) -> DeviceTensor:
        """No other thread's run will overwrite it."""
        port = slot.port
        self._binding.memory.claim(self._tensors[port.tensor].region)
        slot.claimed = True
        tensor = DeviceTensor(port.descriptor, device=self._device, memory=self._binding.memory_of(port.tensor))
        tensor._on_download = partial(self._watch.check, port.name)
        return tensor
