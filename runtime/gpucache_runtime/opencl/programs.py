"""Programs and kernels."""

import warnings
from collections.abc import Sequence
from typing import Any

import pyopencl as cl

from gpucache_runtime.backend import Memory, mismatch, packed_scalars
from gpucache_runtime.errors import BinaryRefused, BuildError
from gpucache_schema import Operation, Program

MAX_LOG = 4000


def build(queue: cl.CommandQueue, program: Program, binary: bytes | None = None) -> cl.Program:
    """From the binary, or without one from the source."""
    context, device = queue.context, queue.device
    try:
        unbuilt = cl.Program(context, program.source) if binary is None else cl.Program(context, [device], [binary])
        with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            return unbuilt.build(program.options, [device])
    except cl.Error as error:
        if binary is not None:
            raise BinaryRefused(f"the driver refused the compiled program ({str(error)[:MAX_LOG]})") from error
        log = str(error).split(">:\n", 1)[-1].rsplit("\n(options: ", 1)[0].strip()  # Without pyopencl's framing.
        raise BuildError(f"a kernel did not compile:\n{log[:MAX_LOG]}") from error


class KernelLaunch:
    """Each launch has a kernel object of its own, so that its arguments are set once."""

    def __init__(self, program: cl.Program, operation: Operation, memories: Sequence[Memory]) -> None:
        self.operation = operation
        values: list[Any] = [*memories, *packed_scalars(operation.arguments)]
        try:
            self.kernel = cl.Kernel(program, operation.kernel)
            if self.kernel.num_args != len(values):
                raise mismatch(operation, f"it takes {self.kernel.num_args} arguments and is given {len(values)}")
            for position, value in enumerate(values):
                self.kernel.set_arg(position, value)
        except cl.LogicError as error:
            raise mismatch(operation, str(error)) from error
