"""Slang's compiler through ctypes, from its makers' wheel. It needs no GPU and no driver."""

import ctypes
import functools
import importlib.util
import threading
from ctypes import byref, c_char_p, c_size_t, c_void_p
from pathlib import Path

from gpucache_runtime.drivers.vulkan import spirv
from gpucache_runtime.errors import DeviceError, build_error
from gpucache_schema import DeviceLimits, Program
from gpucache_schema.shaders import Shaders

MISSING = "compiling for Vulkan needs Slang; install gpucache's `vulkan` extra (`pip install slangpy`)"
_SLANG_SOURCE, _SPIRV_TARGET = 1, 6
_one_at_a_time = threading.Lock()


def library_path() -> Path | None:
    """slangpy itself is not imported, which would load a graphics library of 160 MB."""
    package = importlib.util.find_spec("slangpy")
    folders = package and package.submodule_search_locations
    return next((path for folder in folders or () for path in sorted(Path(folder).glob("*slang-compiler*"))), None)


@functools.cache
def _session() -> tuple[ctypes.CDLL, c_void_p]:
    if not (path := library_path()):
        raise DeviceError(MISSING)
    try:
        slang = ctypes.CDLL(str(path))
    except OSError as error:
        raise DeviceError(f"Slang cannot be loaded ({error}); install gpucache's `vulkan` extra again") from error
    slang.spCreateSession.restype = slang.spCreateCompileRequest.restype = slang.spGetEntryPointCode.restype = c_void_p
    slang.spGetReflection.restype = slang.spReflection_getEntryPointByIndex.restype = c_void_p
    slang.spGetDiagnosticOutput.restype = slang.spReflectionEntryPoint_getName.restype = c_char_p
    return slang, c_void_p(slang.spCreateSession(None))


def shaders_of(program: Program, limits: DeviceLimits) -> Shaders:
    """A module for each kernel. Raises BuildError, also for one that needs what the device lacks."""
    with _one_at_a_time:
        modules = _compile(program)
    return Shaders(tuple(spirv.shader(kernel, code, limits) for kernel, code in modules.items()))


def _compile(program: Program) -> dict[str, bytes]:
    slang, session = _session()
    request = c_void_p(slang.spCreateCompileRequest(session))
    try:
        options = [option.encode() for option in program.options.split()]
        failed = slang.spProcessCommandLineArguments(request, (c_char_p * len(options))(*options), len(options))
        target = slang.spAddCodeGenTarget(request, _SPIRV_TARGET)
        slang.spSetTargetProfile(request, target, slang.spFindProfile(session, b"spirv_1_5"))
        unit = slang.spAddTranslationUnit(request, _SLANG_SOURCE, b"kernels")
        slang.spAddTranslationUnitSourceString(request, unit, b"kernels.slang", program.source.encode())
        if failed or slang.spCompile(request):
            raise build_error(slang.spGetDiagnosticOutput(request).decode(errors="replace"))
        layout, modules, size = c_void_p(slang.spGetReflection(request)), {}, c_size_t()
        for number in range(slang.spReflection_getEntryPointCount(layout)):
            entry = c_void_p(slang.spReflection_getEntryPointByIndex(layout, c_size_t(number)))
            code = slang.spGetEntryPointCode(request, number, byref(size))
            modules[slang.spReflectionEntryPoint_getName(entry).decode()] = ctypes.string_at(code, size.value)
        return modules
    finally:
        slang.spDestroyCompileRequest(request)
