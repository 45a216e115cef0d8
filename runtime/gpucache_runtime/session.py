"""A compiled model, open on a device."""

from __future__ import annotations

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gpucache_runtime.arenas import Arena
from gpucache_runtime.binding import HostExecutor
from gpucache_runtime.device import DeviceSpec, find_device_for
from gpucache_runtime.drivers.backend import Action, Launch
from gpucache_runtime.drivers.registry import is_slower
from gpucache_runtime.errors import DeviceError, InputError
from gpucache_runtime.forks import claim_driver, inherited
from gpucache_runtime.opening import Opener
from gpucache_runtime.overflow import OverflowWatch
from gpucache_runtime.ports import Runner
from gpucache_runtime.sizes import MAX_COUNT
from gpucache_runtime.slots import driver_of
from gpucache_runtime.tensors import DeviceTensor
from gpucache_schema import CompiledModel, Lifetime, Operation
from gpucache_schema.upgrade import upgrade


class Session:
    """Binds a model once, and runs its signatures. Threads may share it: their runs take turns.

    Every payload is read and checked while it opens, and none afterwards. `executor` names a driver. "auto" takes the
    fastest that can run the binaries, and moves to the device's own if the first device memory that it meets is not
    that driver's. An input is an array, a DeviceTensor, or whatever memory a DeviceTensor can describe.
    `max_count` caps the sizes from data that no op bounds.
    """

    def __init__(
        self,
        model: CompiledModel,
        device: DeviceSpec = None,
        *,
        host: Mapping[str, HostExecutor] | None = None,
        executor: str = "auto",
        arena: Arena | None = None,
        max_count: int = MAX_COUNT,
    ) -> None:
        asked = find_device_for(model, device)
        suited = asked.suited_to(model)
        self.model, self.device = model, asked.home_for(suited)
        if is_slower(executor, than=suited.driver):  # It cannot run these kernels.
            executor = "auto"
        self._arena, self._may_move = arena, executor == "auto" and self.device is suited
        self._shares_queue = False
        self._lock = threading.RLock() if arena is None else arena.lock
        self._signatures = {signature.key: signature for signature in model.signatures}
        self._runners: dict[str, Runner] = {}
        self._overflow = OverflowWatch(model.recipe.precision)
        self._opener = Opener(upgrade(model), suited, host or {}, executor, arena, max_count)
        with self._lock:
            self._binding = self._opener.open()
        self._closed = False
        self.recompiled = self._opener.recompiled
        self.executor = self._binding.device.driver.name

    @property
    def nbytes(self) -> int:
        """The device memory that it holds, without a shared arena and the caller's tensors."""
        return 0 if self._closed else self._binding.memory.nbytes

    def run(self, key: str, inputs: Sequence[Any]) -> list[NDArray[Any]]:
        """Run a signature and wait. Inputs and outputs are in its ports' order; None stands for a bound input."""
        with self._using(key, _on_devices(inputs)) as runner:
            return runner.run(inputs)

    def enqueue(self, key: str, inputs: Sequence[Any], outputs: Sequence[Any] = ()) -> list[DeviceTensor]:
        """Start a run and return its outputs on the device. It waits only where the host has a step to take."""
        with self._using(key, [*inputs, *outputs]) as runner:
            return runner.enqueue(inputs, outputs)

    def bind(self, key: str, inputs: Mapping[int, Any], outputs: Mapping[int, Any]) -> None:
        """Use the caller's memory for the ports at these positions from now on. None undoes it."""
        with self._using(key, [*inputs.values(), *outputs.values()]) as runner:
            runner.bind(inputs, outputs)

    def wait(self) -> None:
        """Until every enqueued run has finished."""
        with self._using(None):
            self._binding.backend.wait()

    def replay(self, key: str, times: int = 1) -> None:
        """Repeat the last run on the data that it left on the device, with no copies and one wait."""
        with self._using(key) as runner:
            runner.restore_sizes()
            action = runner.action()
            for _ in range(times):
                action()
            self._binding.backend.wait()

    def profile(self, key: str, inputs: Sequence[Any], repeats: int = 10) -> list[tuple[Operation, float]]:
        """Each launch that ran, with its median seconds on the device in one run. The state is left as it was."""
        samples: dict[Launch, list[float]] = defaultdict(lambda: [0.0] * repeats)
        if repeats < 1:
            raise InputError(f"a profile needs at least one repeat, not {repeats}")

        def batcher(launches: Sequence[Launch]) -> Action:
            timed = self._binding.backend.timed(launches)

            def run() -> None:
                for launch, seconds in zip(launches, timed(), strict=True):
                    samples[launch][repeat] += seconds

            return run

        with self._using(key, _on_devices(inputs)) as runner:
            memory = self._binding.memory
            state = memory.contents(Lifetime.STATE)
            try:
                runner.run(inputs)
                action = self._binding.action(runner.steps(), batcher)
                for repeat in range(repeats):  # noqa: B007
                    memory.restore(state)
                    action()
            finally:
                memory.restore(state)
        return [(launch.operation, float(np.median(seconds))) for launch, seconds in samples.items()]

    def fill_scratch(self, byte: int) -> None:
        """Fill all scratch memory, to show that no result depends on it. 0xFF makes every float a NaN."""
        with self._using(None):
            self._binding.memory.fill(Lifetime.SCRATCH, byte)

    def reset_variables(self) -> None:
        """Give the resettable state its first values again."""
        with self._using(None):
            self._opener.reset(self._binding)

    def read_state(self, tensor: int) -> NDArray[Any]:
        """A copy of what the STATE tensor at this position in the model's tensors holds."""
        with self._using(None):
            return self._binding.read(self._state(tensor)).copy()

    def write_state(self, tensor: int, array: NDArray[Any]) -> None:
        with self._using(None):
            self._binding.write(self._state(tensor), array)

    def adopt_state(self, other: Session) -> None:
        """Take over the resource variables of another session, where their names, types and shapes agree."""
        own = _resources(self.model)
        with other._using(None):
            contents = other._binding.memory.contents(Lifetime.STATE)
        with self._using(None):
            shared = {own[key]: contents[region] for key, region in _resources(other.model).items() if key in own}
            self._binding.memory.restore(shared)

    def close(self) -> None:
        """Free the device memory. Tensors that the caller still holds stay valid."""
        if inherited():
            return
        with self._lock:
            if not self._closed:
                self._closed = True
                self._runners.clear()
                self._binding.backend.close()
                del self._binding, self._opener

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _state(self, tensor: int) -> int:
        tensors, regions = self.model.tensors, self.model.regions
        if not 0 <= tensor < len(tensors) or regions[tensors[tensor].region].lifetime is not Lifetime.STATE:
            raise InputError(f"the model's tensor {tensor} holds no state")
        return tensor

    @contextmanager
    def _using(self, key: str | None, shared: Sequence[Any] | None = None) -> Iterator[Any]:
        """Hold the session, and give the Runner of a signature. A call with device memory passes its values."""
        claim_driver()  # Before the lock, which a fork may have copied in its held state.
        with self._lock:
            if self._closed:
                raise DeviceError("the model is closed; load it again")
            if key is not None and key not in self._signatures:
                raise InputError(f"the model has no signature {key!r}; it has {list(self._signatures)}")
            if shared is not None and not self._shares_queue:
                self._share_queue(shared)
            with self._binding.backend.active():
                if self._arena is not None:
                    self._binding.use_arenas(self._arena.blocks_of(self._binding.device))
                if key is not None and key not in self._runners:
                    signature = self._signatures[key]
                    self._runners[key] = Runner(self._binding, self.device, self.model, signature, self._overflow)
                yield None if key is None else self._runners[key]

    def _share_queue(self, values: Sequence[Any]) -> None:
        """Settle on a driver, and from now on stay in order with the device's tensors and other models."""
        running = self._binding.device
        if self._may_move and running is not self.device and running.driver not in map(driver_of, values):
            self._binding = self._opener.go_home(self._binding)
            self.executor = self.device.driver.name
            self._runners.clear()
        with self._binding.backend.active():
            self._binding.backend.share_queue(True)
        self._shares_queue = True


def _on_devices(inputs: Sequence[Any]) -> Sequence[Any] | None:
    return inputs if any(map(driver_of, inputs)) else None


def _resources(model: CompiledModel) -> dict[object, int]:
    """The region of each variable that is never reset. Variables that look alike are told apart by their order."""
    seen: Counter[object] = Counter()
    regions: dict[object, int] = {}
    for tensor in model.tensors:
        if model.regions[tensor.region].lifetime is Lifetime.STATE and not tensor.resettable:
            look = tensor.name, replace(tensor.descriptor, data=None)
            seen[look] += 1
            regions[look, seen[look]] = tensor.region
    return regions
