"""Reads .gpum files, and runs one with nothing else."""

import mmap
import os
from collections.abc import Mapping
from contextlib import closing

from gpucache_runtime.binding import HostExecutor
from gpucache_runtime.device import DeviceSpec
from gpucache_runtime.session import Session
from gpucache_schema import CompiledModel, DecodeError, Error
from gpucache_schema.codec import Parts, decode_parts, split

STREAMED_FROM = 64 << 20
"""A file of this size is read a chunk at a time, so that it is not held in memory beside the device's copy."""


class GpumFile:
    """Once it is closed, nothing keeps the file open or mapped: Windows could not replace it.

    A large file's chunks can still be read then, by its path, for as long as they match their digests.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.path.abspath(path)
        self._file = open(path, "rb")  # noqa: SIM115

    def parts(self) -> Parts:
        self._file.seek(0)
        if os.fstat(self._file.fileno()).st_size < STREAMED_FROM:
            return split(self._file.read())
        mapped = split(memoryview(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)))
        offsets, sizes = mapped.offsets(), mapped.chunks
        return Parts(mapped.head, sizes, lambda name: self._read(offsets[name], sizes[name]))

    def close(self) -> None:
        self._file.close()

    def _read(self, offset: int, size: int) -> bytes:
        """Several threads may call it at once."""
        try:
            if not self._file.closed and hasattr(os, "pread"):  # Where it is missing, an open file cannot be replaced.
                return os.pread(self._file.fileno(), size, offset)
            with open(self._path, "rb") as file:
                file.seek(offset)
                return file.read(size)
        except OSError as error:
            raise DecodeError(f"it cannot be read: {error.strerror}") from error


def open_gpum(
    path: str | os.PathLike[str],
    *,
    device: DeviceSpec = None,
    host: Mapping[str, HostExecutor] | None = None,
    executor: str = "auto",
) -> Session:
    """Raises BinaryRefused if the file was compiled for another device or driver."""
    try:
        with closing(GpumFile(path)) as file:
            return Session(decode_parts(file.parts(), CompiledModel), device, host=host, executor=executor)
    except OSError as error:
        raise Error(f"{os.fspath(path)!r} cannot be read: {error.strerror}") from error
    except DecodeError as error:
        raise type(error)(f"{os.fspath(path)!r} cannot be run: {error}") from error
