"""Lets a block's kernels write straight into memory that is there already, where that spares a copy."""

from collections.abc import Sequence

import numpy as np

from gpucache.compiler.ir import Node, Value
from gpucache.compiler.ir.uses import reads, root
from gpucache.compiler.schedule.fusion import Group
from gpucache.compiler.schedule.jobs import Slot
from gpucache_schema import Layout, Lifetime


class Placement:
    """`moves` are the block's, and `homes` those of the values that have a slot so far."""

    def __init__(
        self, units: Sequence[Group | Node], moves: Sequence[tuple[Slot, Value]], homes: dict[Value, Slot], half: bool
    ) -> None:
        self._moves, self._homes = moves, homes
        self._makers = {unit.output: (n, unit) for n, unit in enumerate(units) if isinstance(unit, Group)}
        self._last_read: dict[Value, float] = {}
        for position, unit in enumerate(units):
            if isinstance(unit, Group) and unit.overwritten:
                self._last_read[unit.overwritten] = position - 0.5  # If it is copied, that comes before the kernel.
            for value in unit.leaves() if isinstance(unit, Group) else map(root, reads(unit)):
                self._last_read[value] = position
        self._last_read |= {source: len(units) for _, source in moves}
        self._busy_until: dict[Slot, float] = {}
        for value, last in self._last_read.items():
            if slot := homes.get(value):
                self._busy_until[slot] = max(last, self._busy_until.get(slot, -1))
        # An output that is read again is stored as it would be otherwise, so that asking for it changes no other.
        leaves = (value for _, group in self._makers.values() for value in group.leaves())
        self._rounded = {value for value in leaves if half and value.dtype == np.float32}

    def place_moves(self) -> list[tuple[Slot, Value]]:
        """Give sources their destinations as homes, where nothing reads those later. Return the other moves."""
        left = []
        for slot, source in self._moves:
            if not self._fits(source, slot):
                left.append((slot, source))
                continue
            self._homes[source] = slot
            while (earlier := self.spent_input(self._makers[source][1])) and self._fits(earlier, slot):
                self._homes[earlier], source = slot, earlier
        return left

    def spent_input(self, group: Group) -> Value | None:
        """The value that the group overwrites, if this block made it and nothing needs it afterwards."""
        value = group.overwritten
        return value if value in self._makers and self._last_read[value] < self._makers[group.output][0] else None

    def _fits(self, value: Value, slot: Slot) -> bool:
        if value not in self._makers or value in self._homes:
            return False
        position, group = self._makers[value]
        same_rows = not (group.update or group.in_order) and group.written_shape[-1:] == slot.descriptor.shape[-1:]
        suits = slot.descriptor.layout is Layout.DENSE or same_rows
        rounded = slot.lifetime is Lifetime.PORT and value in self._rounded
        return suits and not rounded and self._busy_until.get(slot, -1) < position
