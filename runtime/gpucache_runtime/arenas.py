"""Scratch memory that models share."""

import threading
from dataclasses import dataclass, field

from gpucache_runtime.device import Device
from gpucache_runtime.drivers.backend import Memory
from gpucache_runtime.drivers.protocol import Driver
from gpucache_runtime.errors import InputError
from gpucache_runtime.memory import check_room, padded
from gpucache_schema.checks import MAX_SPACING


@dataclass
class _Blocks:
    device: Device
    queue: object
    memories: list[Memory] = field(default_factory=list)
    """Replaced by a new list when one grows. Each model moves over at its next run."""
    sizes: list[int] = field(default_factory=list)


class Arena:
    """Scratch memory for several models of one device, which then run one at a time. It grows to the largest need.

    Drivers cannot use each other's memory, so models that run through different ones have blocks of their own.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._blocks: dict[Driver, _Blocks] = {}

    @property
    def nbytes(self) -> int:
        return sum(sum(blocks.sizes) for blocks in self._blocks.values())

    @property
    def blocks(self) -> list[Memory]:
        return [memory for blocks in self._blocks.values() for memory in blocks.memories]

    def blocks_of(self, device: Device) -> list[Memory]:
        return self._blocks[device.driver].memories

    def reserve(self, device: Device, sizes: tuple[int, ...]) -> list[Memory]:
        """A block of at least each size, with room for any model's padding."""
        backend, limits = device.backend(), device.info.limits
        with self.lock, backend.active():
            same_hardware = all(held.device.through(device.driver) for held in self._blocks.values())
            own = self._blocks.get(device.driver, _Blocks(device, backend.queue))
            if own.queue != backend.queue or not same_hardware:
                raise InputError("the arena belongs to another device or queue; load both models with one device=")
            self._blocks[device.driver] = own
            for n, size in enumerate(sizes):
                if n == len(own.sizes) or own.sizes[n] < size:
                    check_room([size], limits)
                    block = backend.arena(padded(size, MAX_SPACING, limits))
                    own.memories = [*own.memories[:n], block, *own.memories[n + 1 :]]
                    own.sizes[n : n + 1] = [size]
            return own.memories
