"""Runs a .gpum file with nothing else."""

import mmap
import os
from collections.abc import Mapping

from gpucache_runtime.binding import HostExecutor
from gpucache_runtime.device import DeviceSpec
from gpucache_runtime.session import Session
from gpucache_schema import CompiledModel, DecodeError, Error
from gpucache_schema.codec import decode_parts, split


def open_gpum(
    path: str | os.PathLike[str],
    *,
    device: DeviceSpec = None,
    host: Mapping[str, HostExecutor] | None = None,
    executor: str = "auto",
) -> Session:
    """Raises BinaryRefused if the file was compiled for another device or driver."""
    try:
        with open(path, "rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if file.peek(1) else b""
        return Session(decode_parts(split(memoryview(data)), CompiledModel), device, host=host, executor=executor)
    except OSError as error:
        raise Error(f"{os.fspath(path)!r} cannot be read: {error.strerror}") from error
    except DecodeError as error:
        raise type(error)(f"{os.fspath(path)!r} cannot be run: {error}") from error
