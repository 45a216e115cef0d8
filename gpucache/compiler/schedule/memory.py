"""Places tensors in memory, so that scratch tensors which are never live together share it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gpucache.compiler.schedule.jobs import Slot
from gpucache.compiler.schedule.size_table import SizeTable
from gpucache.compiler.sizes import ceil_div, grows
from gpucache_schema import Band, Branch, Count, DeviceLimits, Lifetime, Loop, Region, Require, Step, Storage, Tensor

MIN_ALIGNMENT = 128
"""The size of the widest vector that a kernel loads."""
PADDING = 256
"""How far a kernel's last vectors may reach past the data."""


class Plan(NamedTuple):
    tensors: tuple[Tensor, ...]
    regions: tuple[Region, ...]
    arenas: tuple[int, ...]


def live_ranges(steps: Iterable[Step]) -> dict[int, list[int]]:
    """For each tensor that the steps use, the first and the last moment at which its contents matter."""
    ranges: dict[int, list[int]] = {}
    now = 0

    def touch(tensors: Iterable[int]) -> set[int]:
        nonlocal now
        now += 1
        touched = set(tensors)
        for tensor in touched:
            ranges.setdefault(tensor, [now, now])[1] = now
        return touched

    def visit(steps: Iterable[Step]) -> set[int]:
        touched: set[int] = set()
        for step in steps:
            if isinstance(step, Branch):
                touched |= touch([step.condition]) | visit(step.then_steps + step.else_steps)
            elif isinstance(step, Loop):
                start = now
                inside = visit(step.test) | touch([step.condition]) | visit(step.body)
                touch([tensor for tensor in inside if ranges[tensor][0] <= start])  # The next turn needs these.
                touched |= inside
            elif isinstance(step, Band):
                touched |= visit(step.steps)
            elif isinstance(step, Count):
                touched |= touch([step.tensor])
            elif not isinstance(step, Require):
                touched |= touch(ref.tensor for ref in step.arguments.refs)
        return touched

    visit(steps)
    return ranges


def plan(slots: Sequence[Slot], steps: Iterable[Step], limits: DeviceLimits, sizes: SizeTable) -> Plan:
    ranges = live_ranges(steps)
    scratch = [slot for slot in slots if slot.lifetime is Lifetime.SCRATCH and slot.index in ranges]
    buffers = [slot for slot in scratch if slot.descriptor.storage is Storage.BUFFER and slot.descriptor.nbytes]
    placed, arenas = _pack(buffers, ranges, limits)
    apart = [slot for slot in scratch if slot.descriptor.storage is not Storage.BUFFER or grows(slot.shape)]
    owners = _take_turns(apart, ranges)
    regions: dict[Slot, Region] = {}
    for slot in slots:
        regions[owners.get(slot, slot)] = placed.get(slot) or _own_region(slot)
    numbers = {slot: number for number, slot in enumerate(regions)}
    tensors = (_tensor(slot, numbers[owners.get(slot, slot)], sizes) for slot in slots)
    return Plan(tuple(tensors), tuple(regions.values()), arenas)


def _own_region(slot: Slot) -> Region:
    return Region(slot.lifetime, slot.descriptor.nbytes, grows=grows(slot.shape))


def _tensor(slot: Slot, region: int, sizes: SizeTable) -> Tensor:
    subgraph, index = slot.place or (-1, -1)
    return Tensor(slot.descriptor, region, slot.name, bool(slot.place), subgraph, index, sizes.indices(slot.shape))


def _pack(
    slots: list[Slot], ranges: dict[int, list[int]], limits: DeviceLimits
) -> tuple[dict[Slot, Region], tuple[int, ...]]:
    """Largest first, each at the lowest address that is free for as long as it lives.

    Arenas are windows of one address space, each as large as the device's largest allocation.
    """
    alignment = max(limits.alignment, MIN_ALIGNMENT)
    slots = sorted(slots, key=lambda slot: -slot.descriptor.nbytes)
    sizes = [ceil_div(slot.descriptor.nbytes, alignment) * alignment for slot in slots]
    window = max([(limits.allocation_size // alignment - 8) * alignment, *sizes[:1]])
    first, last = np.array([ranges[slot.index] for slot in slots]).reshape(-1, 2).T
    starts = np.zeros(len(slots), np.int64)
    regions: dict[Slot, Region] = {}
    arenas: dict[int, int] = {}
    for n, (slot, size) in enumerate(zip(slots, sizes, strict=True)):
        rivals = np.flatnonzero((first[:n] <= last[n]) & (last[:n] >= first[n]))
        address = 0
        for start, rival in sorted(zip(starts[rivals].tolist(), rivals.tolist(), strict=True)):
            if address + size <= start:
                break
            address = max(address, start + sizes[rival])
            if address % window + size > window:
                address += -address % window
        starts[n] = address
        arena, offset = divmod(address, window)
        regions[slot] = Region(Lifetime.SCRATCH, slot.descriptor.nbytes, arena, offset)
        arenas[arena] = max(arenas.get(arena, 0), offset + size)
    return regions, tuple(arenas[arena] for arena in range(len(arenas)))


def _take_turns(slots: list[Slot], ranges: dict[int, list[int]]) -> dict[Slot, Slot]:
    """Images of one kind and size share memory, and so do all buffers that grow. Maps each slot to its first user."""
    free_after: dict[object, dict[Slot, int]] = {}
    owners = {}
    for slot in sorted(slots, key=lambda slot: ranges[slot.index]):
        first, last = ranges[slot.index]
        kind = None if slot.shape else (slot.descriptor.storage, slot.descriptor.dtype, slot.descriptor.extent)
        alike = free_after.setdefault(kind, {})
        owners[slot] = next((owner for owner, end in alike.items() if end < first), slot)
        alike[owners[slot]] = last
    return owners
