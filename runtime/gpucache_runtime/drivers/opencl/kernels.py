"""Kernel objects and their launches, through ctypes.

pyopencl generates Python code for each kernel object, which is slow and never freed, and asks for an event with each
launch, which takes a fifth of the launch on NVIDIA. Handles are shared with pyopencl, which does all the rest.
"""

import ctypes
import sys
import weakref
from collections.abc import Iterator, Sequence
from ctypes import byref, c_int, c_size_t, c_uint, c_void_p
from typing import Any, NamedTuple, TypeAlias

import pyopencl as cl

from gpucache_runtime.drivers.backend import Memory, mismatch, packed_scalars, sized_ints
from gpucache_runtime.drivers.gathered import GatheredSizes
from gpucache_runtime.drivers.opencl.errors import check_status, status_name
from gpucache_runtime.forks import inherited
from gpucache_schema import Operation

# The ICD loader that pyopencl uses. Outside Windows, a library's handle also finds the symbols of those that it needs.
api = ctypes.CDLL("OpenCL" if sys.platform == "win32" else cl._cl.__file__)
api.clCreateKernel.restype = c_void_p
_INT_SIZE = c_size_t(4)

Call: TypeAlias = tuple[Any, ...]


class SvmPointer(NamedTuple):
    """An address in shared virtual memory. `owner` keeps that memory alive."""

    address: int
    owner: object


class KernelLaunch:
    """Each launch has a kernel object of its own, so that its arguments are set once. It does not keep them alive."""

    def __init__(self, program: cl.Program, operation: Operation, memories: Sequence[Memory]) -> None:
        self.operation = operation
        status, count = c_int(), c_uint()
        self._kernel = c_void_p(api.clCreateKernel(c_void_p(program.int_ptr), operation.kernel.encode(), byref(status)))
        self._check(status.value)
        weakref.finalize(self, _release, self._kernel).atexit = False
        self._check(api.clGetKernelInfo(self._kernel, int(cl.kernel_info.NUM_ARGS), _INT_SIZE, byref(count), None))
        values = [*memories, *packed_scalars(operation.arguments)]
        if operation.local_memory:
            values.append(cl.LocalMemory(operation.local_memory))
        if count.value != len(values):
            raise mismatch(operation, f"it takes {count.value} arguments and is given {len(values)}")
        for position, value in enumerate(values):
            self.set(position, value)
        self._grid, self._group = (c_size_t * 3)(*operation.grid), (c_size_t * 3)(*operation.work_group)

    def resize(self, sizes: Sequence[int]) -> None:
        self._grid[0] = sizes[self.operation.groups] * self.operation.work_group[0]
        for position, size in sized_ints(self.operation.arguments):
            self.set(position, bytes(c_int(sizes[size])))

    def set(self, position: int, value: Any) -> None:
        if isinstance(value, SvmPointer):
            self._check(api.clSetKernelArgSVMPointer(self._kernel, position, c_void_p(value.address)))
        elif isinstance(value, cl.LocalMemory):
            self._check(api.clSetKernelArg(self._kernel, position, c_size_t(value.size), None))
        else:
            data = value if isinstance(value, bytes) else bytes(c_void_p(value.int_ptr))
            self._check(api.clSetKernelArg(self._kernel, position, c_size_t(len(data)), data))

    def call(self, queue: cl.CommandQueue, grid: c_void_p | None = None) -> Call:
        """The arguments of clEnqueueNDRangeKernel, with no event. `grid` points at one to take in place of its own."""
        return c_void_p(queue.int_ptr), self._kernel, 3, None, grid or self._grid, self._group, 0, None, None

    def enqueue(self, queue: cl.CommandQueue) -> cl.Event:
        return enqueue_with_event(self.call(queue))

    def settings(self, sizes: GatheredSizes) -> Iterator[tuple[int, Call]]:
        """For each of its ints with a size: that size, and the arguments of clSetKernelArg."""
        for position, size in sized_ints(self.operation.arguments):
            yield size, (self._kernel, position, _INT_SIZE, c_void_p(sizes.address(size)))

    def _check(self, status: int) -> None:
        if status:
            raise mismatch(self.operation, status_name(status))


def enqueue_with_event(call: Call) -> cl.Event:
    event = c_void_p()
    check_status(api.clEnqueueNDRangeKernel(*call[:-1], byref(event)), "clEnqueueNDRangeKernel")
    return cl.Event.from_int_ptr(event.value or 0, retain=False)


def _release(kernel: c_void_p) -> None:
    if not inherited():
        api.clReleaseKernel(kernel)
