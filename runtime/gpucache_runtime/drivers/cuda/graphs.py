"""Kernel launches, and their capture into CUDA graphs."""

from __future__ import annotations

import ctypes
import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from ctypes import POINTER, byref, c_int, c_size_t, c_uint, c_ulonglong, c_void_p
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from gpucache_runtime.drivers.backend import mismatch, packed_scalars, sized_ints
from gpucache_runtime.drivers.cuda.library import Context, Handles, create, cuda
from gpucache_runtime.drivers.gathered import GatheredSizes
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
        ("attributes", POINTER(_Attribute)),
        ("attribute_count", c_uint),
    )


class _NodeParameters(ctypes.Structure):
    _fields_ = (
        ("function", c_void_p),
        ("groups", c_uint * 3),
        ("work_group", c_uint * 3),
        ("local_memory", c_uint),
        ("arguments", POINTER(c_void_p)),
        ("extra", c_void_p),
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
            self._functions[operation.kernel] = _Function(handle, _parameter_sizes(handle))
        function = self._functions[operation.kernel]
        if operation.local_memory > self._local_memory[operation.kernel]:  # More than 48 KiB must be asked for.
            cuda.cuFuncSetAttribute(function.handle, _MAX_DYNAMIC_SHARED_SIZE, operation.local_memory)
            self._local_memory[operation.kernel] = operation.local_memory
        return function


class _Function(NamedTuple):
    handle: c_void_p
    parameter_sizes: list[int] | None


def _parameter_sizes(function: c_void_p) -> list[int] | None:
    """None before CUDA 12.4, which does not tell."""
    if not cuda.has("cuFuncGetParamInfo"):
        return None
    sizes: list[int] = []
    offset, size = c_size_t(), c_size_t()
    while cuda.succeeds("cuFuncGetParamInfo", function, c_size_t(len(sizes)), byref(offset), byref(size)):
        sizes.append(size.value)
    return sizes


class GraphLaunch:
    def __init__(self, module: Module, operation: Operation, addresses: Sequence[int]) -> None:
        self.operation = operation
        self._function, sizes = module.function(operation)
        self._overlaps = module.overlaps
        values = [bytes(c_ulonglong(address)) for address in addresses] + packed_scalars(operation.arguments)
        if sizes is not None and sizes != list(map(len, values)):
            raise mismatch(operation, f"its parameters have sizes {sizes}, and the arguments {list(map(len, values))}")
        self._values = (c_ulonglong * len(values)).from_buffer_copy(b"".join(x.ljust(_SLOT, b"\0") for x in values))
        start = ctypes.addressof(self._values)
        self._pointers = (c_void_p * len(values))(*range(start, start + _SLOT * len(values), _SLOT))
        groups = tuple(items // size for items, size in zip(operation.grid, operation.work_group, strict=True))
        self._config = _Config(groups, tuple(operation.work_group), operation.local_memory, None, _EARLY_START)
        self._groups, self._sized_ints = self._config.groups, sized_ints(operation.arguments)
        self.nodes: WeakKeyDictionary[Graph, c_void_p] = WeakKeyDictionary()
        """Its node in each graph that holds it."""

    def resize(self, sizes: Sequence[int]) -> None:
        self._groups[0], values = sizes[self.operation.groups], self._values
        for position, size in self._sized_ints:
            values[position] = sizes[size]

    def config(self, early: bool) -> _Config:
        """With `early`, a kernel that waits by itself is set up while the one before it still runs."""
        self._config.attribute_count = early and self._overlaps
        return self._config

    def enqueue(self, stream: c_void_p, early: bool) -> None:
        self._config.stream = stream
        cuda.cuLaunchKernelEx(byref(self.config(early)), self._function, self._pointers, None)

    def function_and_parameters(self, sizes: GatheredSizes) -> tuple[c_void_p, ctypes.Array[c_void_p]]:
        """The parameters follow `set`, and those sizes."""
        pointers = type(self._pointers).from_buffer_copy(self._pointers)
        for position, size in self._sized_ints:
            pointers[position] = sizes.address(size)
        return self._function, pointers

    def set(self, position: int, address: int) -> None:
        """Runs that are enqueued already keep the old address."""
        if self._values[position] != address:
            self._values[position] = address
            sizes = self._groups, self._config.work_group, self._config.local_memory
            parameters = _NodeParameters(self._function, *sizes, self._pointers, None)
            for graph, node in self.nodes.items():
                cuda.cuGraphExecKernelNodeSetParams(graph.executable, node, byref(parameters))


class LooseLaunches:
    """Their configurations lie in one array, and their ints with a size point at the gathered sizes."""

    def __init__(self, launches: Sequence[GraphLaunch], stream: Callable[[], c_void_p]) -> None:
        self._launches, self._stream = launches, stream
        self._sizes = GatheredSizes([launch.operation for launch in launches])
        configs = (_Config * len(launches))()
        self._calls = []
        for position, launch in enumerate(launches):
            configs[position] = launch.config(early=position > 0)
            self._calls.append((byref(configs[position]), *launch.function_and_parameters(self._sizes), None))
        rows = np.frombuffer(memoryview(configs), np.uint8).reshape(len(launches), -1)
        self._groups, self._streams = rows.view(np.uint32)[:, 0], rows.view(np.uint64)[:, _Config.stream.offset // 8]
        self._busy: list[tuple[Any, ...]] = []

    def resize(self, sizes: Sequence[int]) -> None:
        self._groups[:] = groups = self._sizes.take(sizes)
        self._busy = list(itertools.compress(self._calls, (groups > 0).tolist()))

    def enqueue(self) -> None:
        self._streams[:] = self._stream().value or 0
        cuda.call_each("cuLaunchKernelEx", self._busy)


class Graph:
    """Captures what a stream is given inside `with`. Afterwards `executable` is ready to launch.

    It is destroyed with its last reference. The driver lets the runs that are enqueued finish.
    """

    executable: c_void_p

    def __init__(self, stream: c_void_p, context: Context) -> None:
        self._stream, self._handles = stream, Handles(context)
        self._nodes: list[tuple[GraphLaunch, c_void_p]] = []

    def __enter__(self) -> Self:
        cuda.cuStreamBeginCapture_v2(self._stream, _CAPTURE_RELAXED)
        return self

    def add(self, launch: GraphLaunch, early: bool) -> None:
        launch.enqueue(self._stream, early)
        status, last, count = c_int(), POINTER(c_void_p)(), c_size_t()
        cuda.cuStreamGetCaptureInfo_v2(self._stream, byref(status), None, None, byref(last), byref(count))
        self._nodes.append((launch, c_void_p(last[0])))

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        graph = c_void_p()
        if failure:
            cuda.succeeds("cuStreamEndCapture", self._stream, byref(graph))
            return
        cuda.cuStreamEndCapture(self._stream, byref(graph))
        self._handles.own("cuGraphDestroy", graph)  # Its nodes name those of the executable.
        executable = create(cuda.cuGraphInstantiateWithFlags, graph, c_ulonglong(0))
        self.executable = self._handles.own("cuGraphExecDestroy", executable)
        for launch, node in self._nodes:
            launch.nodes[self] = node
