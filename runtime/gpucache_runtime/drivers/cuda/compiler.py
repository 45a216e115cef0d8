"""Builds CUDA C into cubins. All that it needs of a card is its description."""

from collections.abc import Mapping, Sequence

from gpucache_runtime.drivers.cuda import architectures, nvrtc
from gpucache_runtime.drivers.protocol import Adapter
from gpucache_runtime.drivers.trials import Trial
from gpucache_runtime.errors import DeviceError
from gpucache_schema import BinaryFormat, CompiledModel, DeviceInfo, DeviceLimits, Program

_INSTALL = "install gpucache's `cuda` extra (`pip install nvidia-cuda-nvrtc-cu12`)"


class CudaCompiler:
    needs_device = uses_device = False

    def obstacle(self, adapter: Adapter) -> str:
        try:
            _nvrtc_for(adapter.info)
        except DeviceError as error:
            return str(error)
        return ""

    def misfit(self, adapter: Adapter, model: CompiledModel) -> str:
        """Source uses what its architecture offers, and its variants were chosen for that."""
        architecture = adapter.info.identity.device_version
        return "" if model.device.identity.device_name == architecture else f"its kernels are not for {architecture}"

    def features(self, adapter: Adapter) -> frozenset[str]:
        return architectures.features(architectures.capability(adapter.info))

    def probes(self, adapter: Adapter) -> Mapping[str, Program]:
        return {}

    def lasting(self, program: Program) -> Program:
        return program.without_binary()

    def build(
        self, adapter: Adapter, limits: DeviceLimits, program: Program, trials: Sequence[Trial]
    ) -> tuple[BinaryFormat, bytes]:
        """NVRTC fits the registers to each kernel's launch bounds, and refuses too much shared memory."""
        return BinaryFormat.CUDA_CUBIN, cubin(program, adapter.info)

    def compiles_on_load(self, adapter: Adapter, program: Program) -> bool:
        return program.format is BinaryFormat.NONE

    def check_tools(self, adapter: Adapter) -> None:
        """NVRTC starts no other program."""

    def diagnose(self, adapter: Adapter, log: str) -> str:
        return ""


def cubin(program: Program, info: DeviceInfo) -> bytes:
    capability = architectures.capability(info)
    architecture = "sm_90a" if capability == 90 else f"sm_{capability}"  # Every sm_90 card has what the "a" adds.
    return _nvrtc_for(info).cubin(program.source, [*program.options.split(), f"-arch={architecture}"])


def _nvrtc_for(info: DeviceInfo) -> nvrtc.Nvrtc:
    """One that knows the architecture, and whose cubins the card's driver takes."""
    architecture, driver = info.identity.device_version, info.identity.driver_version
    driver_major = driver.partition(".")[0]
    faults = []
    for compiler in nvrtc.installed():
        if architectures.capability(info) not in compiler.capabilities:
            faults.append(f"NVRTC {compiler.version} does not compile for {architecture}; install one that does")
        elif driver_major.isdecimal() and int(driver_major) < compiler.major:
            faults.append(f"NVRTC {compiler.version} is too new for a driver of CUDA {driver}; update the driver")
        else:
            return compiler
    raise DeviceError(faults[0] if faults else f"compiling for {architecture} needs NVRTC; {_INSTALL}")
