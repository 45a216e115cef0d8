"""The variable tensors of a loaded model, by their places in its file."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from numpy.typing import NDArray

from gpucache_runtime import Session
from gpucache_schema import Catalog

Place: TypeAlias = tuple[int, int]
"""A subgraph, and a tensor's index in it."""


class Variables:
    def __init__(self, session: Session, catalog: Callable[[], Catalog]) -> None:
        self._session = session
        self._positions: dict[Place, int] = {}
        """Among the compiled model's tensors."""
        unplaced: dict[tuple[str, object], list[int]] = {}
        for position, tensor in enumerate(session.model.tensors):
            if tensor.index >= 0:
                self._positions[tensor.subgraph, tensor.index] = position
            elif tensor.resettable:
                unplaced.setdefault((tensor.name, tensor.descriptor.nbytes), []).append(position)
        if unplaced:  # Release 0.1 stored only names. Tensors that share one are matched in order.
            for listed in catalog().tensors:
                if positions := unplaced.get((listed.name, listed.descriptor.nbytes)):
                    self._positions[listed.subgraph, listed.index] = positions.pop(0)

    @property
    def places(self) -> Iterable[Place]:
        return self._positions.keys()

    def shape(self, place: Place) -> tuple[int, ...]:
        return self._session.model.tensors[self._positions[place]].descriptor.shape

    def read(self, place: Place) -> NDArray[Any]:
        return self._session.read_state(self._positions[place])

    def write(self, place: Place, array: NDArray[Any]) -> None:
        stored = self._session.model.tensors[self._positions[place]].descriptor
        self._session.write_state(self._positions[place], array.reshape(stored.shape).view(stored.dtype.numpy))

    def outside(self, subgraph: int) -> dict[Place, NDArray[Any]]:
        """The values of the other subgraphs' variables, which LiteRT leaves alone when it allocates this one anew."""
        return {place: self.read(place) for place in self._positions if place[0] != subgraph}

    def restore(self, values: Mapping[Place, NDArray[Any]]) -> None:
        """Those that still fit."""
        for place, array in values.items():
            if place in self._positions and array.shape == self.shape(place):
                self.write(place, array)
