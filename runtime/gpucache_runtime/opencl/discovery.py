"""Lists the OpenCL devices, and reads what is recorded of each."""

import atexit
import os
import platform
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pyopencl as cl

from gpucache_runtime.errors import DeviceError
from gpucache_runtime.forks import inherited
from gpucache_runtime.opencl.errors import using_driver
from gpucache_schema import DeviceIdentity, DeviceInfo, DeviceLimits


def handles() -> list[cl.Device]:
    """Every usable device. A platform whose driver cannot start has none."""
    _ensure_pocl_folder()
    found: list[cl.Device] = []
    with using_driver(), suppress(cl.Error):
        for vendor in cl.get_platforms():
            with suppress(cl.Error):
                found += [handle for handle in vendor.get_devices() if handle.available]
    return found


def describe(handle: cl.Device) -> DeviceInfo:
    vendor = handle.platform
    texts = (vendor.name, vendor.vendor, vendor.version, handle.name, handle.vendor, handle.version)
    names = dict(zip(DeviceIdentity.__dataclass_fields__, map(str.strip, texts), strict=False))
    identity = DeviceIdentity(
        **names,
        driver_version=handle.driver_version.strip(),
        address_bits=handle.address_bits,
        host_architecture=platform.machine(),
        os_build=platform.version() if platform.system() == "Darwin" else "",
    )
    images = bool(handle.image_support)
    limits = DeviceLimits(
        gpu=bool(handle.type & cl.device_type.GPU),
        compute_units=handle.max_compute_units,
        vector_width=handle.native_vector_width_float,
        work_group_size=handle.max_work_group_size,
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


def new_queue(handle: cl.Device) -> cl.CommandQueue:
    with using_driver():
        return cl.CommandQueue(cl.Context([handle]))


def callers_queue(owner: object) -> cl.CommandQueue:
    """The queue to run in, for a caller who brings a pyopencl queue, context or device."""
    with using_driver():
        if isinstance(owner, cl.Device):
            return new_queue(owner)
        if isinstance(owner, cl.Context):
            return cl.CommandQueue(owner, owner.devices[0])
        if not isinstance(owner, cl.CommandQueue):
            raise DeviceError(f"a device is a name, an index, or a pyopencl queue or context, not {owner!r}")
        if owner.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE:
            raise DeviceError("the queue runs its commands out of order; pass an in-order queue")
        return owner


def _ensure_pocl_folder() -> None:
    """PoCL unpacks binaries into its cache folder, and offers no device if it cannot write there."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "pocl", "kcache")
    wanted = Path(os.environ.get("POCL_CACHE_DIR") or default).absolute()
    try:
        tempfile.TemporaryFile(dir=next(path for path in (wanted, *wanted.parents) if path.exists())).close()
    except OSError:
        with suppress(OSError):  # With no writable folder at all, the other drivers still work.
            os.environ["POCL_CACHE_DIR"] = folder = tempfile.mkdtemp(prefix="gpucache-pocl-")
            atexit.register(_remove, folder)


def _remove(folder: str) -> None:
    if not inherited():
        shutil.rmtree(folder, ignore_errors=True)
