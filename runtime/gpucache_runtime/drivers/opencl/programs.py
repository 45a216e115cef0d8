"""Builds programs, from source or from binaries."""

import functools
import warnings

import pyopencl as cl

from gpucache_runtime.drivers.opencl.pocl import folder
from gpucache_runtime.errors import MAX_LOG, BinaryRefused, build_error
from gpucache_schema import Program


def build(queue: cl.CommandQueue, program: Program, binary: bytes | None = None) -> cl.Program:
    """From the binary, or without one from the source."""
    try:
        if binary is None:
            return _built(cl.Program(queue.context, program.source), queue.device, program.options)
        folder.unpack(binary)
        return _loaded(queue.context, queue.device, program.options, binary)
    except cl.Error as error:
        if binary is not None:
            raise BinaryRefused(f"the driver refused the compiled program ({str(error)[:MAX_LOG]})") from error
        log = str(error).split(">:\n", 1)[-1].rsplit("\n(options: ", 1)[0]  # Without pyopencl's framing.
        raise build_error(log) from error


@functools.lru_cache(maxsize=16)
def _loaded(context: cl.Context, device: cl.Device, options: str, binary: bytes) -> cl.Program:
    """The latest are kept, as PoCL leaks a little whenever it loads one."""
    return _built(cl.Program(context, [device], [binary]), device, options)


def _built(program: cl.Program, device: cl.Device, options: str) -> cl.Program:
    with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
        return program.build(options, [device])
