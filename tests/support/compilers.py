"""NVRTC and Slang, from their makers' wheels. Neither needs a GPU."""

import ctypes
from contextlib import suppress
from ctypes import byref, c_char_p, c_size_t, c_void_p
from importlib.metadata import PackageNotFoundError, files

import pytest


def library(name, *distributions):
    for distribution in distributions:
        with suppress(PackageNotFoundError):
            return ctypes.CDLL(next(str(path.locate()) for path in files(distribution) if path.name.startswith(name)))
    pytest.skip(f"needs {distributions[0]}")


def architecture(device):
    """Skips the test unless it is an NVIDIA card."""
    if not device.is_nvidia:
        pytest.skip("needs an NVIDIA GPU")
    return f"sm_{device.handle.compute_capability_major_nv}{device.handle.compute_capability_minor_nv}"


def cubin(program, architecture):
    nvrtc = library("libnvrtc.so", "nvidia-cuda-nvrtc-cu12", "nvidia-cuda-nvrtc")
    handle, size = c_void_p(), c_size_t()
    assert not nvrtc.nvrtcCreateProgram(byref(handle), program.source.encode(), b"kernels.cu", 0, None, None)

    def fetch(what):
        getattr(nvrtc, f"nvrtcGet{what}Size")(handle, byref(size))
        getattr(nvrtc, f"nvrtcGet{what}")(handle, data := ctypes.create_string_buffer(size.value))
        return data.raw

    options = [option.encode() for option in (*program.options.split(), f"-arch={architecture}")]
    failed = nvrtc.nvrtcCompileProgram(handle, len(options), (c_char_p * len(options))(*options))
    assert not failed, fetch("ProgramLog")[:3000].decode()
    return fetch("CUBIN")


def spirv(program):
    """One module, with an entry point for each kernel."""
    slang, size = library("libslang-compiler.so", "slangpy"), c_size_t()
    for function in (slang.spCreateSession, slang.spCreateCompileRequest, slang.spGetCompileRequestCode):
        function.restype = c_void_p
    slang.spGetDiagnosticOutput.restype = c_char_p
    request = c_void_p(slang.spCreateCompileRequest(c_void_p(slang.spCreateSession(None))))
    options = [option.encode() for option in (*program.options.split(), "-target", "spirv")]
    assert not slang.spProcessCommandLineArguments(request, (c_char_p * len(options))(*options), len(options))
    unit = slang.spAddTranslationUnit(request, 1, b"kernels")
    slang.spAddTranslationUnitSourceString(request, unit, b"kernels.slang", program.source.encode())
    failed = slang.spCompile(request)
    assert not failed, slang.spGetDiagnosticOutput(request)[:3000].decode()
    return ctypes.string_at(slang.spGetCompileRequestCode(request, byref(size)), size.value)
