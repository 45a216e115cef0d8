"""PoCL's cache folder. It unpacks each binary there, and aborts the process if it then cannot load the files."""

import atexit
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gpucache_runtime.errors import DeviceError
from gpucache_runtime.folders import cache_home, code_parent, forbids_code, takes_code
from gpucache_runtime.forks import inherited

_HEADER = re.compile(rb"poclbin\0.{8,64}?([A-P]{2}/[A-P]{30,})\0", re.DOTALL)
"""It ends with the program's folder."""
_FILE = re.compile(rb"(.)\0\0\0(?=/)", re.DOTALL)
"""The length of a file's path. The path follows, and then the file's size and its contents."""
_PATH = re.compile(rb"(/\w[\w-]*)+\.(so|bc)")
_FIX = "set POCL_CACHE_DIR to a folder that has room and is not mounted noexec"


def current() -> Path:
    kind = "uncached" if os.environ.get("POCL_KERNEL_CACHE") == "0" else "kcache"
    return Path(os.environ.get("POCL_CACHE_DIR") or cache_home() / "pocl" / kind).absolute()


def choose(*, private: bool) -> None:
    """Before PoCL starts: give it a folder of this process's own, if that is wanted or its usual one is unfit."""
    if private or not takes_code(current()):
        with suppress(OSError):  # With no writable folder at all, the other drivers still work.
            os.environ["POCL_CACHE_DIR"] = folder = tempfile.mkdtemp(prefix="gpucache-pocl-", dir=code_parent())
            atexit.register(_remove, folder)


def unpack(binary: bytes) -> None:
    """Put a binary's files in place. PoCL would keep whatever is there: a truncated file, or another machine's code.

    Other drivers' binaries hold none.
    """
    if not (header := _HEADER.match(binary)):
        return
    try:
        if forbids_code(current()):
            raise DeviceError(f"PoCL cannot run kernels from {current()}, which is mounted noexec; {_FIX}")
        for path, content in _files(binary, header.end()):
            _ensure(current() / header[1].decode() / path, content)
    except OSError as error:
        raise DeviceError(f"PoCL's kernels cannot be written to {current()} ({error.strerror}); {_FIX}") from error


def _files(binary: bytes, position: int) -> Iterator[tuple[str, bytes]]:
    while found := _FILE.search(binary, position):
        position = found.end()
        path = binary[position : position + found[1][0]]
        if _PATH.fullmatch(path):
            start = position + len(path) + 4
            position = start + int.from_bytes(binary[start - 4 : start], "little")
            yield path[1:].decode(), binary[start:position]


def _ensure(path: Path, content: bytes) -> None:
    """The file is replaced in one step, as other processes may be loading it."""
    with suppress(OSError):
        if path.read_bytes() == content:
            return
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
        os.replace(draft, path)
    except OSError:
        os.unlink(draft)
        raise


def _remove(folder: str) -> None:
    if not inherited():
        shutil.rmtree(folder, ignore_errors=True)
