"""Builds Slang into SPIR-V, and that into a pipeline cache if the device is here."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from gpucache_runtime.drivers.absent import AbsentAdapter
from gpucache_runtime.drivers.protocol import Adapter
from gpucache_runtime.drivers.trials import Trial
from gpucache_runtime.drivers.vulkan import binaries, slang
from gpucache_runtime.errors import BinaryRefused
from gpucache_schema import BinaryFormat, CompiledModel, DecodeError, DeviceLimits, Payload, Program


class VulkanCompiler:
    needs_device = False
    uses_device = True

    def obstacle(self, adapter: Adapter) -> str:
        return "" if slang.library_path() else slang.MISSING

    def misfit(self, adapter: Adapter, model: CompiledModel) -> str:
        """No driver checks a module against its limits. It just misbehaves."""
        old, new = model.device.limits, adapter.info.limits
        if obstacle := adapter.driver.obstacle(model):
            return obstacle
        if lacking := sorted(set(old.features) - set(new.features)):
            return f"this device lacks {', '.join(lacking)}"
        if old.matrix_shape and (old.matrix_shape, old.subgroup_size) != (new.matrix_shape, new.subgroup_size):
            return "this device's cooperative matrices are of another shape"
        largest = max((operation.work_group[0] for operation in model.operations()), default=0)
        if largest > new.work_group_size or old.local_memory > new.local_memory:
            return "this device's work groups are smaller"
        return ""

    def features(self, adapter: Adapter) -> frozenset[str]:
        return frozenset(adapter.info.limits.features)

    def probes(self, adapter: Adapter) -> Mapping[str, Program]:
        return {}

    def lasting(self, program: Program) -> Program:
        """Its SPIR-V, unless that is damaged. It is held inline, as a worker cannot be sent a source of chunks."""
        try:
            shaders = program.binary and binaries.unpacked(program.binary.read())
        except (DecodeError, BinaryRefused):
            shaders = None
        if not shaders:
            return program.without_binary()
        binary_format, binary = binaries.packed(replace(shaders, pipeline_cache=b""))
        return replace(program, format=binary_format, binary=Payload(len(binary), inline=binary))

    def build(
        self, adapter: Adapter, limits: DeviceLimits, program: Program, trials: Sequence[Trial]
    ) -> tuple[BinaryFormat, bytes]:
        built = binaries.packed(
            binaries.unpacked(program.binary.read()) if program.binary else slang.shaders_of(program, limits)
        )
        if isinstance(adapter, AbsentAdapter):
            return built
        with (backend := adapter.open(limits)).active():
            return backend.recompiled(backend.load(program, built[1])) or built

    def compiles_on_load(self, adapter: Adapter, program: Program) -> bool:
        return program.format is not BinaryFormat.PIPELINES

    def check_tools(self, adapter: Adapter) -> None:
        """Slang starts no other program."""

    def diagnose(self, adapter: Adapter, log: str) -> str:
        return ""
