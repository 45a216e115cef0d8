"""The OpenCL devices, what is recorded of each, and its queue."""

import functools
import platform
import threading
from contextlib import suppress
from ctypes import c_size_t, c_void_p, create_string_buffer

import pyopencl as cl

from gpucache_runtime import processor
from gpucache_runtime.drivers.opencl.backend import OpenCLBackend
from gpucache_runtime.drivers.opencl.errors import using_driver
from gpucache_runtime.drivers.opencl.kernels import api
from gpucache_runtime.drivers.opencl.nvidia import NvidiaBackend
from gpucache_runtime.drivers.opencl.pocl import folder, threads
from gpucache_runtime.drivers.opencl.pocl.target import name_processor
from gpucache_runtime.drivers.protocol import Driver
from gpucache_runtime.drivers.uuids import uuid_text
from gpucache_runtime.errors import DeviceError
from gpucache_runtime.executable import python_executable
from gpucache_runtime.forks import claim_driver
from gpucache_schema import DeviceIdentity, DeviceInfo, DeviceLimits

_UUID_KHR = 0x106A


class OpenCLAdapter:
    def __init__(self, driver: Driver, handle: cl.Device, queue: cl.CommandQueue | None = None) -> None:
        self.driver, self.handle, self.external = driver, handle, queue is not None
        self._queue = queue
        self._context = None if queue is None else queue.context
        self._lock = threading.Lock()

    @functools.cached_property
    def info(self) -> DeviceInfo:
        return _describe(self.handle)

    @property
    def discrete(self) -> bool:
        return not self.handle.host_unified_memory

    @property
    def root(self) -> cl.Device:
        handle = self.handle
        while (parent := handle.parent_device) is not None:
            handle = parent
        return handle

    @functools.cached_property
    def uuid(self) -> str:
        if not self.is_nvidia and not (self.info.limits.gpu and "cl_khr_device_uuid" in self.handle.extensions.split()):
            return ""
        data = create_string_buffer(16)
        failed = api.clGetDeviceInfo(c_void_p(self.handle.int_ptr), _UUID_KHR, c_size_t(len(data)), data, None)
        return "" if failed else uuid_text(data.raw)

    @property
    def compiles_every_load(self) -> bool:
        """Mesa's program binaries are not machine code."""
        return self.info.identity.platform_name in ("rusticl", "Clover")

    @property
    def is_nvidia(self) -> bool:
        return self.info.identity.platform_name == "NVIDIA CUDA"

    @property
    def is_pocl_cpu(self) -> bool:
        return self.info.identity.platform_name == "Portable Computing Language" and not self.info.limits.gpu

    @property
    def queue(self) -> cl.CommandQueue:
        """Made on first use, with its context."""
        claim_driver()
        with self._lock:
            if self._queue is None:
                self._context, self._queue = open_queue(self.handle)
            return self._queue

    def open(self, limits: DeviceLimits) -> OpenCLBackend:
        return (NvidiaBackend if self.is_nvidia else OpenCLBackend)(self.queue, limits)


def handles() -> list[cl.Device]:
    """Every usable device. A platform whose driver cannot start has none."""
    folder.choose(private=python_executable() is None)  # Without workers, this process needs a worker's folder.
    found: list[cl.Device] = []
    with using_driver(), threads.pinned(), suppress(cl.Error):
        for vendor in cl.get_platforms():
            with suppress(cl.Error):
                found += [handle for handle in vendor.get_devices() if handle.available]
    return found


def _describe(handle: cl.Device) -> DeviceInfo:
    vendor, gpu = handle.platform, bool(handle.type & cl.device_type.GPU)
    texts = (vendor.name, vendor.vendor, vendor.version, handle.name, handle.vendor, handle.version)
    names = dict(zip(DeviceIdentity.__dataclass_fields__, map(str.strip, texts), strict=False))
    identity = DeviceIdentity(
        **names,
        driver_version=handle.driver_version.strip(),
        address_bits=handle.address_bits,
        host_architecture=platform.machine() if gpu else processor.architecture(),
        os_build=platform.version() if platform.system() == "Darwin" else "",
    )
    images = bool(handle.image_support)
    limits = DeviceLimits(
        gpu=gpu,
        compute_units=handle.max_compute_units,
        vector_width=handle.native_vector_width_float,
        work_group_size=min(handle.max_work_group_size, handle.max_work_item_sizes[0]),
        local_memory=handle.local_mem_size,
        global_memory=handle.global_mem_size,
        allocation_size=handle.max_mem_alloc_size,
        alignment=handle.mem_base_addr_align // 8,
        image_buffer_size=handle.image_max_buffer_size if images else 0,
        image_2d_size=(handle.image2d_max_width, handle.image2d_max_height) if images else (0, 0),
        image_3d_size=(handle.image3d_max_width, handle.image3d_max_height, handle.image3d_max_depth)
        if images
        else (0, 0, 0),
        image_array_size=handle.image_max_array_size if images else 0,
    )
    return DeviceInfo(identity, limits)


def open_queue(owner: object) -> tuple[cl.Context, cl.CommandQueue]:
    """The queue to run in for a pyopencl device, context or queue.

    Its context must be held as long as it is used: on Intel's runtime a queue does not keep its context alive.
    """
    with using_driver():
        if isinstance(owner, cl.Device):
            owner = cl.Context([owner])
        if isinstance(owner, cl.Context):
            context, queue = owner, cl.CommandQueue(owner, owner.devices[0])
        elif isinstance(owner, cl.CommandQueue):
            context, queue = owner.context, owner
        else:
            raise DeviceError(f"a device is a name, an index, or a pyopencl queue or context, not {owner!r}")
        if queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE:
            raise DeviceError("the queue runs its commands out of order; pass an in-order queue")
        name_processor(queue.device)
        return context, queue
