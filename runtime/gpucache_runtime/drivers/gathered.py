"""The sizes that some launches take, in one array. A change of size then runs no Python for each launch."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpucache_schema import Operation


class GatheredSizes:
    def __init__(self, operations: Sequence[Operation]) -> None:
        self._indices = sorted({index for operation in operations for index in operation.sizes()})
        self.values = np.zeros(len(self._indices), np.int64)
        self.places = {index: place for place, index in enumerate(self._indices)}
        """In `values`, by the index among the model's sizes."""
        sources = {n: self.places[each.groups] for n, each in enumerate(operations) if each.is_sized}
        self._varying, self._sources = np.array(list(sources)), np.array(list(sources.values()))
        self._groups = np.array([operation.grid[0] // operation.work_group[0] for operation in operations])

    def address(self, index: int) -> int:
        """Of a size's value, which also reads as an int."""
        return self.values.ctypes.data + self.values.itemsize * self.places[index]

    def take(self, sizes: Sequence[int]) -> NDArray[np.int64]:
        """Returns each launch's work groups on the first axis."""
        self.values[:] = [sizes[index] for index in self._indices]
        self._groups[self._varying] = self.values[self._sources]
        return self._groups
