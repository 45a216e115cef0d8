"""The errors of devices and runs."""

from gpucache_schema import Error

MAX_LOG = 4000
"""The most characters of a driver's own words that an error repeats."""


class DeviceError(Error, RuntimeError):
    """There is no such device, or its driver failed."""


class DeviceMemoryError(DeviceError):
    """The device has too little memory."""


class BinaryRefused(DeviceError):
    """A program's binary cannot be used with this driver. Its source still can."""


class BuildError(DeviceError):
    """Kernel source did not compile. The message holds the compiler's log."""


class LaunchLimitError(DeviceError):
    """A built kernel cannot have its work group or its local memory. `work_group_size` is the most to try next."""

    def __init__(self, message: str, work_group_size: int = 1, for_local_memory: bool = False) -> None:
        super().__init__(message)
        self.work_group_size, self.for_local_memory = work_group_size, for_local_memory


class InputError(Error, ValueError):
    """An array, a memory object or a name does not fit the model."""


def build_error(log: str) -> BuildError:
    return BuildError(f"a kernel did not compile:\n{log.strip()[:MAX_LOG]}")
