"""Chooses a driver for a model, and brings the model onto it."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import takewhile

from gpucache_runtime.binding import Binding, HostExecutor, host_functions
from gpucache_runtime.device import Device
from gpucache_runtime.drivers import registry
from gpucache_runtime.drivers.protocol import Adapter, Driver
from gpucache_runtime.errors import BinaryRefused, DeviceError, InputError
from gpucache_runtime.memory import ChunkReader, ModelMemory
from gpucache_runtime.tensors import Arena
from gpucache_schema import CompiledModel, DeviceIdentity, Lifetime, Payload
from gpucache_schema.device import lacking_features

EXECUTORS = ("auto", *registry.NAMES)


class Opener:
    """Holds what was read from the model's small payloads, so that their source is not needed again."""

    def __init__(
        self, model: CompiledModel, device: Device, host: Mapping[str, HostExecutor], executor: str, arena: Arena | None
    ) -> None:
        if executor not in EXECUTORS:
            raise InputError(f"executor is one of {', '.join(EXECUTORS)}, not {executor!r}")
        self._model, self._device, self._executor, self._arena = model, device, executor, arena
        self.driver = device.adapter.driver
        """That of the latest binding."""
        if any(program.binary for program in model.programs):
            _check_device(model.device.identity, device)
        self._binaries = [program.binary.read() if program.binary else None for program in model.programs]
        self._host_functions = host_functions(model, host)
        state = [tensor for tensor in model.tensors if model.regions[tensor.region].lifetime is Lifetime.STATE]
        self._first_values = {tensor.region: tensor.descriptor.data for tensor in state if tensor.descriptor.data}
        self._resets = {tensor.region: tensor.descriptor.nbytes for tensor in state if tensor.resettable}
        self._reset_values = {n: data.read() for n, data in self._first_values.items() if n in self._resets}

    def open(self) -> Binding:
        """The model with its first state, after its set-up steps."""
        binding = self._bind_best()
        with binding.backend.active():
            binding.memory.fill(Lifetime.STATE, 0)
            for region, data in self._first_values.items():
                binding.memory.restore({region: data.read()})
            binding.action(self._model.setup)()
            binding.backend.wait()
        return binding

    def reset(self, binding: Binding) -> None:
        for region, size in self._resets.items():
            binding.backend.fill(binding.regions[region], 0, size)
        binding.memory.restore(self._reset_values)

    def go_home(self, old: Binding) -> Binding:
        """Close `old`, and return a binding to the device's own driver, with its weights and its state."""
        if self._executor != "auto":
            fix = "load the model with executor='auto'"
            raise InputError(f"executor={self._executor!r} cannot use the device's tensors and memory; {fix}")
        with old.backend.active():
            lasting = old.memory.contents(Lifetime.STATE) | old.memory.contents(Lifetime.PORT)
        new = self._bind(self._device.adapter, old.memory.object_chunks)
        with new.backend.active():
            new.memory.restore(lasting)
        old.backend.close()
        return new

    def _bind_best(self) -> Binding:
        if self._executor != "auto":
            try:
                adapter = self._adapter(registry.drivers()[self._executor])
            except DeviceError as error:
                fix = "use executor='auto'"
                raise DeviceError(f"executor={self._executor!r} is not possible, as {error}; {fix}") from error
            return self._bind(adapter)
        own = self._device.adapter.driver
        for faster in takewhile(lambda driver: driver is not own, registry.drivers().values()):
            with suppress(DeviceError):  # Whatever is wrong for the device's own driver too is reported below.
                return self._bind(self._adapter(faster))
        return self._bind(self._adapter(own))

    def _adapter(self, driver: Driver) -> Adapter:
        """The device as that driver sees it. Raises DeviceError if the model cannot run there."""
        own = self._device.adapter
        foreign, unseen = driver is not own.driver, f"that driver does not see {self._device}"
        if foreign and own.location is None:
            raise DeviceError(unseen)
        if foreign and (own.external or self._arena is not None):
            raise DeviceError("the model is given a context or an arena of another driver")
        if obstacle := driver.obstacle(self._model):
            raise DeviceError(obstacle)
        if adapter := registry.peer(own, driver) if foreign else own:
            return adapter
        raise DeviceError(unseen)

    def _bind(self, adapter: Adapter, read: ChunkReader = Payload.chunks) -> Binding:
        model, limits = self._model, self._device.info.limits
        arenas = None if self._arena is None else self._arena.reserve(self._device, model.arenas)
        backend = adapter.open(limits)
        try:
            with backend.active():
                memory = ModelMemory(model, backend, limits, arenas)
                memory.upload(read)
                programs = [backend.load(*pair) for pair in zip(model.programs, self._binaries, strict=True)]
                binding = Binding(model, backend, memory, programs, self._host_functions)
        except BaseException:
            backend.close()
            raise
        self.driver = adapter.driver
        return binding


def _check_device(built: DeviceIdentity, device: Device) -> None:
    if not device.info.identity.runs_code_of(built):
        lacking = lacking_features(built.host_architecture, device.info.identity.host_architecture)
        needs = f", which lacks {', '.join(sorted(lacking))}" if lacking else ""
        raise BinaryRefused(
            f"the model was compiled for {built.device_name} with driver {built.driver_version}, "
            f"not for {device}{needs}; gpucache.load rebuilds it"
        )
