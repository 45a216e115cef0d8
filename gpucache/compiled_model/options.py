"""LiteRT's options, which choose and set up its accelerators. They are checked as it does, and have no other effect."""

import enum
from dataclasses import dataclass, field
from typing import Any, Self

from gpucache.errors import OptionError
from gpucache.interpreter.errors import UnresolvedError


class HardwareAccelerator(enum.IntFlag):
    CPU = 1
    GPU = 2
    NPU = 4


class CpuKernelMode(enum.IntEnum):
    DELEGATE = 0
    REFERENCE = 1
    BUILTIN = 2
    XNNPACK = DELEGATE


@dataclass
class CpuOptions:
    num_threads: int = 0
    kernel_mode: CpuKernelMode | None = None
    enable_ynnpack: bool = False
    xnnpack_flags: int | None = None
    xnnpack_weight_cache_path: str = ""


@dataclass
class GpuOptions:
    enforce_f32: bool = False
    constant_tensor_sharing: bool = False
    infinite_float_capping: bool = False
    benchmark_mode: bool = False
    allow_src_quantized_fc_conv_ops: bool = False
    hint_waiting_for_completion: bool = False


@dataclass
class Options:
    hardware_accelerators: HardwareAccelerator = HardwareAccelerator.CPU
    cpu_options: CpuOptions = field(default_factory=CpuOptions)
    gpu_options: GpuOptions = field(default_factory=GpuOptions)
    qualcomm_options: Any = None
    intel_openvino_options: Any = None

    def __post_init__(self) -> None:
        self.cpu_options, self.gpu_options = self.cpu_options or CpuOptions(), self.gpu_options or GpuOptions()

    @classmethod
    def create(cls) -> Self:
        return cls()


@dataclass(frozen=True)
class EnvironmentOptions:
    runtime_path: str | None = None
    compiler_plugin_path: str = ""
    dispatch_library_path: str = ""
    compiler_cache_dir: str = ""


@dataclass
class Environment:
    """Models and buffers of one device work together whatever their environments are."""

    options: EnvironmentOptions

    @classmethod
    def create(cls, options: EnvironmentOptions | str | None = None, **paths: Any) -> Self:
        """`paths` are the fields of EnvironmentOptions, and a text is its `runtime_path`."""
        if isinstance(options, str):
            if paths.pop("runtime_path", None) is not None:
                raise OptionError("give the runtime_path only once")
            return cls(EnvironmentOptions(options, **paths))
        if options is not None and any(paths.values()):
            raise OptionError("give either options or paths, not both")
        return cls(options or EnvironmentOptions(**paths))

    def close(self) -> None:
        """It holds nothing."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def check_accelerators(accelerators: int | None, options: Options | None) -> None:
    if options is not None and accelerators is not None:
        raise OptionError("give either options or hardware_accel, not both")
    if (options.hardware_accelerators if options else accelerators) == HardwareAccelerator.NPU:
        raise UnresolvedError("gpucache drives no NPU; allow HardwareAccelerator.GPU or CPU too")
