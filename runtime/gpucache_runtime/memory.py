"""A model's device memory: the regions of its tensors, and the pools that hold its weights."""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

from gpucache_runtime.drivers.backend import Backend, Memory
from gpucache_runtime.errors import DeviceMemoryError
from gpucache_runtime.threads import in_parallel
from gpucache_schema import CompiledModel, DeviceLimits, Lifetime, Payload, Storage
from gpucache_schema.payload import CHUNK_SIZE, Bytes

POOL_SIZE = 1 << 30
GATHER_SIZE = 1 << 20
"""Smaller pieces of weights are gathered on the host and go to the device together."""
PARALLEL_FROM = 32 << 20
"""A pool of this size is read, checked and uploaded by several threads."""

ChunkReader: TypeAlias = Callable[[Payload, int], Bytes]
"""Gives a payload's chunk by its number. Several threads may call it at once."""


class Pool(NamedTuple):
    offsets: dict[Payload, int]
    size: int


def plan_pools(model: CompiledModel, limits: DeviceLimits) -> list[Pool]:
    """Few large allocations that hold each distinct object once."""
    payloads = (owned.descriptor.data for operation in model.operations() for owned in operation.arguments.objects)
    alignment = max(model.object_alignment, limits.alignment)
    capacity = min(POOL_SIZE, limits.allocation_size - model.padding)
    pools: list[Pool] = []
    for payload in dict.fromkeys(filter(None, payloads)):
        start = pools[-1].size + -pools[-1].size % alignment if pools else 0
        if pools and start + payload.size < capacity:
            pools[-1].offsets[payload] = start
            pools[-1] = Pool(pools[-1].offsets, start + payload.size)
        else:
            pools.append(Pool({payload: 0}, payload.size))
    return pools


class _Piece(NamedTuple):
    """A chunk, and its place in a pool."""

    payload: Payload
    number: int
    position: int
    size: int


def _batches(pool: Pool) -> list[list[_Piece]]:
    """What goes to the device in one write: a large chunk, or small ones that follow each other."""
    batches: list[list[_Piece]] = []
    for payload, offset in pool.offsets.items():
        for number, start in enumerate(range(0, payload.size, CHUNK_SIZE)):
            piece = _Piece(payload, number, offset + start, min(CHUNK_SIZE, payload.size - start))
            last = batches[-1] if batches else []
            if last and max(last[0].size, piece.size) < GATHER_SIZE and piece.position < last[0].position + CHUNK_SIZE:
                last.append(piece)
            else:
                batches.append([piece])
    return batches


def padded(size: int, padding: int, limits: DeviceLimits) -> int:
    return min(size + padding, limits.allocation_size)


def check_room(sizes: Sequence[int], limits: DeviceLimits) -> None:
    fix = "use a smaller batch, precision='mixed', a quantized model or another device"
    if sum(sizes) > limits.global_memory:
        needed, there = _mib(sum(sizes)), _mib(limits.global_memory)
        raise DeviceMemoryError(f"too little device memory: {needed} are needed, and the device has {there}; {fix}")
    if max(sizes, default=0) > limits.allocation_size:
        needed, there = _mib(max(sizes)), _mib(limits.allocation_size)
        raise DeviceMemoryError(f"too little device memory: one block takes {needed}, and {there} is the most; {fix}")


def _mib(size: int) -> str:
    return f"{size / (1 << 20):,.1f} MiB"


class ModelMemory:
    """`shared` arenas, if given, are used in place of new ones."""

    def __init__(
        self, model: CompiledModel, backend: Backend, limits: DeviceLimits, shared: Sequence[Memory] | None = None
    ) -> None:
        self._model, self._backend, self._limits = model, backend, limits
        self._pools = plan_pools(model, limits)
        self._images = {t.region: t.descriptor for t in model.tensors if t.descriptor.storage is not Storage.BUFFER}
        self._blocks = [pool.size for pool in self._pools] + (list(model.arenas) if shared is None else [])
        check_room([*self._blocks, *(region.size for region in model.regions if region.arena < 0)], limits)
        self.arenas = shared or [backend.arena(padded(size, model.padding, limits)) for size in model.arenas]
        self.regions: dict[int, Memory] = {}
        """Those that are allocated."""
        self._claims: dict[threading.Thread, dict[int, Memory]] = {}
        """The regions that a thread has to itself."""
        self.objects: dict[Payload, Memory] = {}
        self.sizes = [region.size for region in model.regions]
        """Of each region, as far as it has grown."""

    @property
    def nbytes(self) -> int:
        held = (index for regions in (self.regions, *self._claims.values()) for index in regions)
        return sum(self._blocks) + sum(self.sizes[index] for index in held if self._model.regions[index].arena < 0)

    def region(self, index: int) -> Memory:
        """Allocated on first use, and again after it was released or another thread has claimed it."""
        if index in (claimed := self._claims.get(threading.current_thread(), {})):
            return claimed[index]
        if index not in self.regions:
            region, size = self._model.regions[index], self.sizes[index]
            if index in self._images:
                self.regions[index] = self._backend.image(self._images[index])
            elif region.arena >= 0:
                self.regions[index] = self._backend.view(self.arenas[region.arena], region.offset, size)
            else:
                self.regions[index] = self._backend.view(self._allocate(size), 0, size)
        return self.regions[index]

    def grow(self, index: int, size: int) -> None:
        """Give a region new memory with room to spare, and with what it held: its tensors take turns in it."""
        check_room([size], self._limits)
        old, old_size = self.region(index), self.sizes[index]
        size = max(size, min(2 * old_size, self._limits.allocation_size - self._model.padding))
        new = self._backend.view(self._allocate(size), 0, size)
        if old_size:
            self._backend.copy(new, old, old_size)
        self._backend.wait()
        self.release(index)
        self.regions[index], self.sizes[index] = new, size

    def claim(self, index: int) -> None:
        """Keep the region's memory for this thread, for as long as it lives. Other threads get other memory."""
        thread = threading.current_thread()
        if index not in self._claims.get(thread, {}):
            self._claims = {owner: claimed for owner, claimed in self._claims.items() if owner.is_alive()}
            self._claims.setdefault(thread, {})[index] = self.region(index)
            del self.regions[index]

    def release(self, index: int) -> None:
        for held in (self.regions, *self._claims.values()):
            held.pop(index, None)

    def upload(self, read: ChunkReader) -> None:
        """Fill the pools. The host holds a few chunks at a time, however large the weights are."""
        for pool in self._pools:
            memory = self._allocate(pool.size)
            write = partial(self._write, memory, read)
            if pool.size >= PARALLEL_FROM:
                in_parallel(write, _batches(pool))
            else:
                for batch in _batches(pool):
                    write(batch)
            for payload, position in pool.offsets.items():
                self.objects[payload] = self._backend.view(memory, position, payload.size)

    def _write(self, memory: Memory, read: ChunkReader, batch: list[_Piece]) -> None:
        start = batch[0].position
        if len(batch) == 1:
            data = read(batch[0].payload, batch[0].number)
        else:
            data = memoryview(bytearray(batch[-1].position + batch[-1].size - start))
            for payload, number, position, size in batch:
                data[position - start : position - start + size] = read(payload, number)
        with self._backend.active():
            self._backend.write(memory, data, start)

    def object_chunk(self, payload: Payload, number: int) -> Bytes:
        """A ChunkReader that takes the weights back from the device."""
        start = number * CHUNK_SIZE
        with self._backend.active():
            return self._backend.read(self.objects[payload], min(CHUNK_SIZE, payload.size - start), start)

    def contents(self, lifetime: Lifetime) -> dict[int, Bytes]:
        """The bytes of each region of that kind."""
        return {index: self._backend.read(self.region(index), size) for index, size in self._sizes(lifetime).items()}

    def restore(self, contents: Mapping[int, Bytes]) -> None:
        for index, data in contents.items():
            self._backend.write(self.region(index), data)

    def fill(self, lifetime: Lifetime, byte: int) -> None:
        if lifetime is Lifetime.SCRATCH:
            for arena, size in zip(self.arenas, self._model.arenas, strict=False):
                self._backend.fill(arena, byte, size)
        for index, size in self._sizes(lifetime).items():
            self._backend.fill(self.region(index), byte, size)

    def _sizes(self, lifetime: Lifetime) -> dict[int, int]:
        own = (n for n, r in enumerate(self._model.regions) if r.lifetime is lifetime and r.arena < 0)
        return {n: self._images[n].nbytes if n in self._images else self.sizes[n] for n in own}

    def _allocate(self, size: int) -> Memory:
        return self._backend.allocate(padded(size, self._model.padding, self._limits))
