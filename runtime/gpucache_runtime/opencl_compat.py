"""The parts of the public interface that speak of OpenCL. Nothing else above `drivers/` names a driver."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

from gpucache_runtime.drivers.protocol import Adapter, Driver
from gpucache_runtime.drivers.registry import drivers
from gpucache_runtime.errors import DeviceError

if TYPE_CHECKING:
    import pyopencl as cl

    from gpucache_runtime.drivers.opencl.adapter import OpenCLAdapter

Owner: TypeAlias = "cl.CommandQueue | cl.Context | cl.Device"
"""What a caller may pass as a device."""
D = TypeVar("D", bound="OpenCLAttributes")


class OpenCLAttributes:
    """What a Device tells of its pyopencl objects. One of another driver tells of OpenCL's view of its hardware."""

    adapter: Adapter

    def through(self, driver: Driver) -> OpenCLAttributes | None:
        raise NotImplementedError

    @property
    def handle(self) -> cl.Device:
        return self._opencl.handle

    @property
    def queue(self) -> cl.CommandQueue:
        """Made on first use, with its context."""
        return self._opencl.queue

    @property
    def context(self) -> cl.Context:
        return self.queue.context

    @property
    def is_nvidia(self) -> bool:
        return self.adapter.info.identity.platform_name in ("CUDA", "NVIDIA CUDA")

    @property
    def is_pocl_cpu(self) -> bool:
        return self.adapter.driver is driver() and self._opencl.is_pocl_cpu

    @property
    def _opencl(self) -> OpenCLAdapter:
        return cast("OpenCLAdapter", seen_by_opencl(self).adapter)


def driver() -> Driver:
    return drivers()["opencl"]


def seen_by_opencl(device: D) -> D:
    if not (found := device.through(driver())):
        raise DeviceError(f"pyopencl objects and images need an OpenCL driver, and none sees {device}")
    return cast(D, found)


def as_adapter(handle: Any, queue: cl.CommandQueue | None) -> Adapter:
    """A Device may be made from a pyopencl device, with or without a queue, in place of an adapter."""
    if hasattr(handle, "driver"):
        return cast(Adapter, handle)
    from gpucache_runtime.drivers.opencl.adapter import OpenCLAdapter

    return OpenCLAdapter(driver(), handle, queue)


def adapter_of(owner: object) -> Adapter:
    """For the caller's pyopencl queue, context or device."""
    from gpucache_runtime.drivers.opencl.adapter import open_queue

    _context, queue = open_queue(owner)  # Held until the adapter holds it.
    return as_adapter(queue.device, queue)


def is_image(value: object) -> bool:
    if not driver().owns(value):
        return False
    import pyopencl as cl

    return isinstance(value, cl.Image)
