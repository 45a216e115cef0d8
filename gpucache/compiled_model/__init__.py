"""Stands in for `ai_edge_litert.compiled_model`: a script runs on the device after a change of its import."""

from gpucache.compiled_model.buffers import TensorBuffer
from gpucache.compiled_model.model import CompiledModel
from gpucache.compiled_model.options import (
    CpuKernelMode,
    CpuOptions,
    Environment,
    EnvironmentOptions,
    GpuOptions,
    HardwareAccelerator,
    Options,
)

__all__ = [
    "CompiledModel",
    "CpuKernelMode",
    "CpuOptions",
    "Environment",
    "EnvironmentOptions",
    "GpuOptions",
    "HardwareAccelerator",
    "Options",
    "TensorBuffer",
]
