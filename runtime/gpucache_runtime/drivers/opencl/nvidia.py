"""The backend on NVIDIA, where a launch takes five times as long if its sub-buffers overlap others.

So arenas, whose tensors do overlap, lie in shared virtual memory and are addressed by pointers.
"""

import weakref
from contextlib import suppress
from ctypes import c_size_t, c_void_p
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from gpucache_runtime.drivers.backend import Memory
from gpucache_runtime.drivers.opencl.backend import OpenCLBackend
from gpucache_runtime.drivers.opencl.errors import check_status
from gpucache_runtime.drivers.opencl.kernels import SvmPointer, api
from gpucache_runtime.errors import DeviceMemoryError
from gpucache_runtime.forks import inherited
from gpucache_schema.payload import Bytes

_ALIGNMENT = 128
_BLOCKING = 1


class _Block:
    def __init__(self, queue: cl.CommandQueue, size: int) -> None:
        try:
            allocation = cl.SVMAllocation(queue.context, size, _ALIGNMENT, cl.svm_mem_flags.READ_WRITE)
        except cl.Error as error:
            raise DeviceMemoryError(f"the device is out of memory ({error}); close other models or programs") from error
        self.address = allocation.svm_ptr
        weakref.finalize(self, _release, queue, allocation).atexit = False


def _release(queue: cl.CommandQueue, allocation: cl.SVMAllocation) -> None:
    """Unlike a buffer, it is not kept alive by the commands that use it."""
    if not inherited():
        with suppress(cl.Error):
            queue.finish()
        allocation.release()


class NvidiaBackend(OpenCLBackend):
    def arena(self, size: int) -> Memory:
        block = _Block(self.queue, size)
        return SvmPointer(block.address, block)

    def view(self, memory: Memory, offset: int, size: int) -> Memory:
        if isinstance(memory, SvmPointer):
            return SvmPointer(memory.address + offset, memory.owner)
        return super().view(memory, offset, size)

    def write(self, memory: Memory, data: Bytes, offset: int = 0) -> None:
        if not isinstance(memory, SvmPointer):
            return super().write(memory, data, offset)
        self._copy(memory.address + offset, np.frombuffer(data, np.uint8).ctypes.data, len(data))

    def write_later(self, memory: Memory, array: NDArray[Any]) -> None:
        if not isinstance(memory, SvmPointer):
            return super().write_later(memory, array)
        self.write(memory, array.tobytes())

    def read(self, memory: Memory, size: int, offset: int = 0) -> memoryview:
        if not isinstance(memory, SvmPointer):
            return super().read(memory, size, offset)
        data = np.empty(size, np.uint8)
        self._copy(data.ctypes.data, memory.address + offset, size)
        self.wait()
        return data.data

    def fill(self, memory: Memory, byte: int, size: int) -> None:
        if not isinstance(memory, SvmPointer):
            return super().fill(memory, byte, size)
        self._command("clEnqueueSVMMemFill", c_void_p(memory.address), bytes([byte]), c_size_t(1), c_size_t(size))

    def _copy(self, to: int, source: int, size: int) -> None:
        if size:
            self._command("clEnqueueSVMMemcpy", _BLOCKING, c_void_p(to), c_void_p(source), c_size_t(size))

    def _command(self, name: str, *args: object) -> None:
        check_status(getattr(api, name)(c_void_p(self.queue.int_ptr), *args, 0, None, None), name)
