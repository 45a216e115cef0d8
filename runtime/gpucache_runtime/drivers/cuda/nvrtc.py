"""NVRTC through ctypes, from NVIDIA's wheels. It needs no GPU, no driver and no header."""

import ctypes
import functools
import sys
from collections.abc import Iterator, Sequence
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path

from gpucache_runtime.errors import DeviceError, build_error

_LIBRARIES = (
    "nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
    "nvidia/cuda_nvrtc/bin/nvrtc64_120_0.dll",
    "nvidia/cu13/lib/libnvrtc.so.13",
    "nvidia/cu13/bin/x86_64/nvrtc64_130_0.dll",
)
"""Where the wheels put it. The older comes first, as its cubins run on more drivers."""


class Nvrtc:
    def __init__(self, path: Path) -> None:
        try:
            # NVRTC opens its built-ins by name, and not every release looks for them beside itself.
            builtins = [file for file in path.parent.glob("*nvrtc-builtins*") if ".alt." not in file.name]
            self._builtins = [ctypes.CDLL(str(file)) for file in builtins]
            self._library = library = ctypes.CDLL(str(path))
        except OSError as error:
            raise DeviceError(f"NVRTC cannot be loaded ({error}); install gpucache's `cuda` extra again") from error
        major, minor, count = c_int(), c_int(), c_int()
        library.nvrtcVersion(byref(major), byref(minor))
        library.nvrtcGetNumSupportedArchs(byref(count))
        library.nvrtcGetSupportedArchs(capabilities := (c_int * count.value)())
        self.major, self.version = major.value, f"{major.value}.{minor.value}"
        self.capabilities = frozenset(capabilities)
        # Its own cache would add nothing to ours, and it starts the driver to reach it.
        self._options = ["--no-cache"] if (major.value, minor.value) >= (12, 9) else []

    def cubin(self, source: str, options: Sequence[str]) -> bytes:
        program, encoded = c_void_p(), [option.encode() for option in (*options, *self._options)]
        self._library.nvrtcCreateProgram(byref(program), source.encode(), b"kernels.cu", 0, None, None)
        try:
            if self._library.nvrtcCompileProgram(program, len(encoded), (c_char_p * len(encoded))(*encoded)):
                raise build_error(self._result(program, "ProgramLog").rstrip(b"\0").decode(errors="replace"))
            return self._result(program, "CUBIN")
        finally:
            self._library.nvrtcDestroyProgram(byref(program))

    def _result(self, program: c_void_p, what: str) -> bytes:
        size = c_size_t()
        getattr(self._library, f"nvrtcGet{what}Size")(program, byref(size))
        data = ctypes.create_string_buffer(size.value)
        getattr(self._library, f"nvrtcGet{what}")(program, data)
        return data.raw


def installed() -> Iterator[Nvrtc]:
    """Each is loaded when its turn comes."""
    paths = (Path(folder, library) for library in _LIBRARIES for folder in sys.path if isinstance(folder, str))
    return (_load(path) for path in paths if path.is_file())


_load = functools.cache(Nvrtc)
