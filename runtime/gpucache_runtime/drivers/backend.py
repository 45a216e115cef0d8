"""A driver's memory, launches and queue. Sessions and device tensors are written against this alone."""

import struct
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeAlias

from numpy.typing import NDArray

from gpucache_runtime.errors import DeviceError
from gpucache_schema import Arguments, BinaryFormat, Operation, Program, TensorDescriptor
from gpucache_schema.payload import Bytes

Memory: TypeAlias = Any
"""A driver's handle to a buffer, a part of one, or an image."""
Action: TypeAlias = Callable[[], None]


class Launch(Protocol):
    """A kernel with all its arguments set."""

    operation: Operation

    def resize(self, sizes: Sequence[int]) -> None:
        """Take the work groups and the ints from the values of the model's sizes. Its batches are void afterwards."""


class Loose(Protocol):
    """Launches that are enqueued one by one, so that a change of their sizes costs little."""

    def resize(self, sizes: Sequence[int]) -> None:
        """Take the values of the model's sizes."""

    def enqueue(self) -> None:
        """Those that have any work groups."""


class Staging(Protocol):
    """Carries one port's bytes between the host and the device, without waiting."""

    def send(self, memory: Memory, array: NDArray[Any]) -> None: ...

    def fetch(self, memory: Memory, descriptor: TensorDescriptor) -> None: ...

    def result(self) -> NDArray[Any]:
        """A new array with what was fetched. The backend must have waited since."""


class Backend(Protocol):
    """Commands run in the order they are given. Every call but `close` is made inside `active()`."""

    queue: Any
    """At first the device's, which all backends of one adapter share."""

    def active(self) -> AbstractContextManager[None]:
        """Readies this thread for the driver, and turns the driver's errors into ours."""

    def allocate(self, size: int) -> Memory: ...

    def arena(self, size: int) -> Memory:
        """As `allocate`, for memory whose views overlap."""

    def view(self, memory: Memory, offset: int, size: int) -> Memory: ...

    def image(self, descriptor: TensorDescriptor) -> Memory: ...

    def write(self, memory: Memory, data: Bytes, offset: int = 0) -> None:
        """Returns when `data` may be reused. An image is written whole. Several threads may call it at once."""

    def read(self, memory: Memory, size: int, offset: int = 0) -> memoryview:
        """Waits for the bytes. An image is read whole."""

    def fill(self, memory: Memory, byte: int, size: int) -> None: ...

    def staging(self, size: int) -> Staging:
        """For up to that many bytes at a time."""

    def load(self, program: Program, binary: bytes | None) -> Any:
        """From the binary, or without one from the source."""

    def recompiled(self, program: Any) -> tuple[BinaryFormat, bytes] | None:
        """If the driver says that `load` had to compile: the binary that would spare it most of that."""

    def launch(self, program: Any, operation: Operation, memories: Sequence[Memory]) -> Any:
        """A Launch. `memories` are those of the refs and then of the objects."""

    def loose(self, launches: Sequence[Any]) -> Loose: ...

    def batch(self, launches: Sequence[Any]) -> Action:
        """Each call of the result enqueues the launches."""

    def timed(self, launches: Sequence[Any]) -> Callable[[], list[float]]:
        """Each call of the result runs the launches and returns the seconds that each took on the device."""

    def wait(self) -> None:
        """Until all is done. Raises DeviceError if something failed."""

    def close(self) -> None: ...

    # Memory that is shared with the caller

    def share_queue(self, shared: bool) -> None:
        """Leave the device's queue, so that runs need not wait for other models', or come back to it."""

    def adopt(self, value: Any, descriptor: TensorDescriptor, what: str) -> Memory:
        """The memory of the caller's own object. Raises InputError, which speaks of `what`, if that does not fit."""

    def is_aligned(self, memory: Memory) -> bool:
        """Whether kernels can use adopted memory where it lies."""

    def check_access(self, memory: Memory, written: bool, what: str) -> None:
        """Raises InputError if kernels may not use it so."""

    def address(self, memory: Memory) -> tuple[int, int]:
        """The allocation that the memory lies in, and its offset there."""

    def set_memory(self, launch: Any, position: int, memory: Memory) -> None:
        """Give a launch other memory for one parameter, also where it is in a batch."""

    def follow(self, queue: Any, what: str) -> None:
        """Wait, on the device, for all that another queue of this driver has been given."""

    def write_later(self, memory: Memory, array: NDArray[Any]) -> None:
        """Enqueue a write of the array as it is now."""

    def copy(self, to: Memory, source: Memory, size: int) -> None:
        """Enqueue a copy between buffers."""

    def flush(self) -> Any:
        """Start what is enqueued, and return what `used_until` takes."""

    def used_until(self, memory: Memory, owner: object, event: Any) -> None:
        """Tell the caller's object, whose memory was adopted, what its other queues must wait for."""

    def dlpack_device(self) -> tuple[int, int]:
        """The kind of device and its number, as DLPack has them."""

    def lend(self, memory: Memory, stream: int | None) -> tuple[int, int]:
        """Make a borrower's stream, as DLPack numbers it, wait for the queue.

        Returns the address and the queue's number. Raises BufferError if the memory has no address.
        """


def packed_scalars(arguments: Arguments) -> list[bytes]:
    """The kernel's last parameters, as the device takes them."""
    ints = [struct.pack("=q" if scalar.wide else "=i", scalar.value) for scalar in arguments.ints]
    return ints + [struct.pack("=f", scalar.value) for scalar in arguments.floats]


def sized_ints(arguments: Arguments) -> list[tuple[int, int]]:
    """For each int that follows a size: its position among the kernel's parameters, and the index of that size."""
    first = len(arguments.refs) + len(arguments.objects)
    return [(position, scalar.size) for position, scalar in enumerate(arguments.ints, first) if scalar.size >= 0]


def mismatch(operation: Operation, fault: str) -> DeviceError:
    return DeviceError(f"the kernel {operation.kernel} does not match its operation: {fault}")
