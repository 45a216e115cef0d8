"""What an executor provides. Sessions are written against this alone."""

import struct
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeAlias

from numpy.typing import NDArray

from gpucache_runtime.errors import DeviceError
from gpucache_schema import Arguments, Operation, Program, TensorDescriptor
from gpucache_schema.payload import Bytes

Memory: TypeAlias = Any
"""An executor's handle to a buffer, a part of one, or an image."""
Action: TypeAlias = Callable[[], None]

MAX_PINNED = 256 << 20
"""A larger port is copied from pageable memory, as page-locked memory is taken from the whole machine."""


class Launch(Protocol):
    """A kernel with all its arguments set."""

    operation: Operation


class Staging(Protocol):
    """Carries one port's bytes between the host and the device, without waiting."""

    def send(self, memory: Memory, array: NDArray[Any]) -> None: ...

    def fetch(self, memory: Memory) -> None: ...

    def result(self) -> NDArray[Any]:
        """A new array with what was fetched. The backend must have waited since."""


class Backend(Protocol):
    """Commands run in the order they are given. Every call but `close` is made inside `active()`."""

    name: str

    def active(self) -> AbstractContextManager[None]:
        """Readies this thread for the driver, and turns the driver's errors into ours."""

    def allocate(self, size: int) -> Memory: ...

    def arena(self, size: int) -> Memory:
        """As `allocate`, for memory whose views overlap."""

    def view(self, memory: Memory, offset: int, size: int) -> Memory: ...

    def image(self, descriptor: TensorDescriptor) -> Memory: ...

    def write(self, memory: Memory, data: Bytes, offset: int = 0) -> None:
        """Returns when `data` may be reused. An image is written whole."""

    def read(self, memory: Memory, size: int, offset: int = 0) -> memoryview:
        """Waits for the bytes. An image is read whole."""

    def fill(self, memory: Memory, byte: int, size: int) -> None: ...

    def staging(self, descriptor: TensorDescriptor) -> Staging: ...

    def load(self, program: Program, binary: bytes | None) -> Any:
        """From the binary, or without one from the source."""

    def launch(self, program: Any, operation: Operation, memories: Sequence[Memory]) -> Any:
        """A Launch. `memories` are those of the refs and then of the objects."""

    def batch(self, launches: Sequence[Any]) -> Action:
        """Each call of the result enqueues the launches."""

    def timed(self, launches: Sequence[Any]) -> Callable[[], list[float]]:
        """Each call of the result runs the launches and returns the seconds that each took on the device."""

    def wait(self) -> None:
        """Until all is done. Raises DeviceError if something failed."""

    def close(self) -> None: ...


def packed_scalars(arguments: Arguments) -> list[bytes]:
    """The kernel's last parameters, as the device takes them."""
    ints = [struct.pack("=q" if scalar.wide else "=i", scalar.value) for scalar in arguments.ints]
    return ints + [struct.pack("=f", scalar.value) for scalar in arguments.floats]


def mismatch(operation: Operation, fault: str) -> DeviceError:
    return DeviceError(f"the kernel {operation.kernel} does not match its operation: {fault}")
