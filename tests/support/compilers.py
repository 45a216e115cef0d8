"""Slang, from its makers' wheel. It needs no GPU."""

import ctypes
from ctypes import byref, c_char_p, c_size_t, c_void_p
from importlib.metadata import PackageNotFoundError, files

import pytest


def library():
    try:
        return ctypes.CDLL(next(str(p.locate()) for p in files("slangpy") if p.name.startswith("libslang-compiler.so")))
    except PackageNotFoundError:
        pytest.skip("needs slangpy")


def spirv(program):
    """One module, with an entry point for each kernel."""
    slang, size = library(), c_size_t()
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
