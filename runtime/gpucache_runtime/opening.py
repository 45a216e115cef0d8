"""Chooses a driver for a model, and brings the model onto it."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import takewhile

from gpucache_runtime.arenas import Arena
from gpucache_runtime.binding import Binding, HostExecutor, host_functions
from gpucache_runtime.device import Device
from gpucache_runtime.drivers import registry
from gpucache_runtime.drivers.protocol import Driver
from gpucache_runtime.errors import BinaryRefused, DeviceError, InputError
from gpucache_runtime.memory import ChunkReader, ModelMemory
from gpucache_runtime.sizes import Sizes
from gpucache_schema import BinaryFormat, CompiledModel, DeviceIdentity, Lifetime, Payload
from gpucache_schema.device import lacking_features

EXECUTORS = ("auto", *registry.NAMES)


class Opener:
    """Holds what was read from the model's small payloads, so that their source is not needed again."""

    def __init__(
        self,
        model: CompiledModel,
        device: Device,
        host: Mapping[str, HostExecutor],
        executor: str,
        arena: Arena | None,
        max_count: int,
    ) -> None:
        if executor not in EXECUTORS:
            raise InputError(f"executor is one of {', '.join(EXECUTORS)}, not {executor!r}")
        self._model, self._device, self._executor, self._arena = model, device, executor, arena
        self._sizes = Sizes(model.sizes, max_count)
        if any(program.binary for program in model.programs):
            _check_device(model.device.identity, device)
        self._binaries = [program.binary.read() if program.binary else None for program in model.programs]
        self.recompiled: dict[int, tuple[BinaryFormat, bytes]] = {}
        """For each program that the driver said it had to compile, the binary that it then gave."""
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
        with old.backend.active():
            lasting = old.memory.contents(Lifetime.STATE) | old.memory.contents(Lifetime.PORT)
        new = self._bind(self._device, old.memory.object_chunk)
        with new.backend.active():
            new.memory.restore({n: data for n, data in lasting.items() if not self._model.regions[n].grows})
        old.backend.close()
        return new

    def _bind_best(self) -> Binding:
        if self._executor != "auto":
            try:
                device = self._through(registry.drivers()[self._executor])
            except DeviceError as error:
                fix = "use executor='auto'"
                raise DeviceError(f"executor={self._executor!r} is not possible, as {error}; {fix}") from error
            return self._bind(device)
        own = self._device.driver
        for faster in takewhile(lambda driver: driver is not own, registry.drivers().values()):
            with suppress(DeviceError):  # Whatever is wrong for the device's own driver too is reported below.
                return self._bind(self._through(faster))
        return self._bind(self._through(own))

    def _through(self, driver: Driver) -> Device:
        """The device as that driver sees it. Raises DeviceError if the model cannot run there."""
        if obstacle := driver.obstacle(self._model):
            raise DeviceError(obstacle)
        device = self._device.through(driver)
        if device is None:
            raise DeviceError(f"that driver does not see {self._device}")
        if device is not self._device and (self._device.external or self._arena is not None):
            raise DeviceError("the model is given a context or an arena of another driver")
        return device

    def _bind(self, device: Device, read: ChunkReader = Payload.chunk_at) -> Binding:
        model, limits = self._model, self._device.info.limits
        arenas = None if self._arena is None else self._arena.reserve(device, model.arenas)
        backend = device.adapter.open(limits)
        try:
            with backend.active():
                backend.share_queue(self._arena is not None)
                memory = ModelMemory(model, backend, limits, arenas)
                memory.upload(read)
                programs = [backend.load(*pair) for pair in zip(model.programs, self._binaries, strict=True)]
                self.recompiled = {n: built for n, each in enumerate(programs) if (built := backend.recompiled(each))}
                return Binding(model, device, backend, memory, programs, self._host_functions, self._sizes)
        except BaseException:
            backend.close()
            raise


def _check_device(built: DeviceIdentity, device: Device) -> None:
    if not device.target.identity.runs_code_of(built):
        lacking = lacking_features(built.host_architecture, device.info.identity.host_architecture)
        needs = f", which lacks {', '.join(sorted(lacking))}" if lacking else ""
        driver = built.driver_version and f" with driver {built.driver_version}"
        raise BinaryRefused(
            f"the model was compiled for {built.device_name}{driver}, not for {device}{needs}; "
            "gpucache.load rebuilds it, if its kernels suit this device"
        )
