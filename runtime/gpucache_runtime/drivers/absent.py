"""A device of which only the description is at hand."""

from gpucache_runtime.drivers.backend import Backend
from gpucache_runtime.drivers.protocol import Driver
from gpucache_runtime.errors import DeviceError
from gpucache_schema import DeviceInfo, DeviceLimits


class AbsentAdapter:
    """An Adapter that can be compiled for, if its driver's compiler needs no device."""

    handle = root = None
    external, compiles_every_load, discrete, uuid = False, False, True, ""

    def __init__(self, driver: Driver, info: DeviceInfo) -> None:
        self.driver, self.info = driver, info

    def open(self, limits: DeviceLimits) -> Backend:
        raise DeviceError(
            f"{self.info.identity.device_name} is a target to precompile for, and nothing runs on it here"
        )
