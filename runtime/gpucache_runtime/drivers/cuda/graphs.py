"""Kernel launches, and their capture into CUDA graphs."""

from __future__ import annotations

import ctypes
from collections import Counter
from collections.abc import Callable, Sequence
from ctypes import byref, c_int, c_size_t, c_uint, c_ulonglong, c_void_p
from typing import NamedTuple

from gpucache_runtime.drivers.backend import mismatch, packed_scalars
from gpucache_runtime.drivers.cuda.library import create, cuda
from gpucache_runtime.errors import DeviceError
from gpucache_schema import Operation

_CAPTURE_RELAXED = 2
_PROGRAMMATIC_STREAM_SERIALIZATION = 6
_MAX_DYNAMIC_SHARED_SIZE = 8
_SLOT = 8


class _Attribute(ctypes.Structure):
    _fields_ = (("id", c_int), ("gap", c_int), ("value", c_int * 16))


class _Config(ctypes.Structure):
    _fields_ = (
        ("groups", c_uint * 3),
        ("work_group", c_uint * 3),
        ("local_memory", c_uint),
        ("stream", c_void_p),
        ("attributes", ctypes.POINTER(_Attribute)),
        ("attribute_count", c_uint),
    )


_EARLY_START = ctypes.pointer(_Attribute(_PROGRAMMATIC_STREAM_SERIALIZATION, 0, (1,)))


class Module:
    """A loaded cubin. `overlaps` is that of its Program."""

    def __init__(self, handle: c_void_p, overlaps: bool) -> None:
        self._handle, self.overlaps = handle, overlaps
        self._functions: dict[str, _Function] = {}
        self._local_memory: Counter[str] = Counter()

    def function(self, operation: Operation) -> _Function:
        if operation.kernel not in self._functions:
            try:
                handle = create(cuda.cuModuleGetFunction, self._handle, operation.kernel.encode())
            except DeviceError as error:
                raise mismatch(operation, str(error)) from error
            sizes: list[int] = []
            offset, size = c_size_t(), c_size_t()
            while cuda.succeeds("cuFuncGetParamInfo", handle, c_size_t(len(sizes)), byref(offset), byref(size)):
                sizes.append(size.value)
            self._functions[operation.kernel] = _Function(handle, sizes)
        function = self._functions[operation.kernel]
        if operation.local_memory > self._local_memory[operation.kernel]:  # More than 48 KiB must be asked for.
            cuda.cuFuncSetAttribute(function.handle, _MAX_DYNAMIC_SHARED_SIZE, operation.local_memory)
            self._local_memory[operation.kernel] = operation.local_memory
        return function


class _Function(NamedTuple):
    handle: c_void_p
    parameter_sizes: list[int]


class GraphLaunch:
    def __init__(self, module: Module, operation: Operation, addresses: Sequence[int]) -> None:
        self.operation = operation
        self._function, sizes = module.function(operation)
        self._overlaps = module.overlaps
        values = [bytes(c_ulonglong(address)) for address in addresses] + packed_scalars(operation.arguments)
        if sizes != list(map(len, values)):
            raise mismatch(operation, f"its parameters have sizes {sizes}, and the arguments {list(map(len, values))}")
        self._values = ctypes.create_string_buffer(b"".join(value.ljust(_SLOT, b"\0") for value in values))
        start = ctypes.addressof(self._values)
        self._pointers = (c_void_p * len(values))(*range(start, start + _SLOT * len(values), _SLOT))

    def enqueue(self, stream: c_void_p, early: bool) -> None:
        """With `early`, a kernel that waits by itself is set up while the one before it still runs."""
        group = self.operation.work_group
        groups = tuple(items // size for items, size in zip(self.operation.grid, group, strict=True))
        attribute_count = int(early and self._overlaps)
        config = _Config(groups, tuple(group), self.operation.local_memory, stream, _EARLY_START, attribute_count)
        cuda.cuLaunchKernelEx(byref(config), self._function, self._pointers, None)


def capture(stream: c_void_p, enqueue: Callable[[], None]) -> c_void_p:
    """What `enqueue` puts on the stream, as a graph that is ready to launch."""
    graph = c_void_p()
    cuda.cuStreamBeginCapture_v2(stream, _CAPTURE_RELAXED)
    try:
        enqueue()
    except BaseException:
        cuda.succeeds("cuStreamEndCapture", stream, byref(graph))
        raise
    cuda.cuStreamEndCapture(stream, byref(graph))
    try:
        return create(cuda.cuGraphInstantiateWithFlags, graph, c_ulonglong(0))
    finally:
        cuda.cuGraphDestroy(graph)
