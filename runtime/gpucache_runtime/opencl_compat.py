"""The parts of the public interface that speak of OpenCL. Nothing else above `drivers/` names a driver."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias, cast

from gpucache_runtime.drivers.protocol import Adapter
from gpucache_runtime.drivers.registry import drivers

if TYPE_CHECKING:
    import pyopencl as cl

    from gpucache_runtime.drivers.opencl.adapter import OpenCLAdapter

Owner: TypeAlias = "cl.CommandQueue | cl.Context | cl.Device"
"""What a caller may pass as a device."""


class OpenCLAttributes:
    """What a Device tells of its pyopencl objects."""

    adapter: Adapter

    @property
    def queue(self) -> cl.CommandQueue:
        """Made on first use, with its context."""
        return self._opencl.queue

    @property
    def context(self) -> cl.Context:
        return self.queue.context

    @property
    def is_nvidia(self) -> bool:
        return self._opencl.is_nvidia

    @property
    def is_pocl_cpu(self) -> bool:
        return self._opencl.is_pocl_cpu

    @property
    def _opencl(self) -> OpenCLAdapter:
        return cast("OpenCLAdapter", self.adapter)


def as_adapter(handle: Any, queue: cl.CommandQueue | None) -> Adapter:
    """A Device may be made from a pyopencl device, with or without a queue, in place of an adapter."""
    if hasattr(handle, "driver"):
        return cast(Adapter, handle)
    from gpucache_runtime.drivers.opencl.adapter import OpenCLAdapter

    return OpenCLAdapter(drivers()["opencl"], handle, queue)


def adapter_of(owner: object) -> Adapter:
    """For the caller's pyopencl queue, context or device."""
    from gpucache_runtime.drivers.opencl.adapter import open_queue

    _context, queue = open_queue(owner)  # Held until the adapter holds it.
    return as_adapter(queue.device, queue)


def is_memory(value: object) -> bool:
    """Whether it is a pyopencl object, such as a Buffer, an Image or an Array."""
    return any(cls.__module__.startswith("pyopencl") for cls in type(value).__mro__)
