"""The tensors that a model carries from one run to the next."""

from collections.abc import Iterator, Mapping
from typing import Any

from numpy.typing import ArrayLike, NDArray

from gpucache_runtime import InputError, Session
from gpucache_runtime.inputs import checked_array


class CarriedTensors(Mapping[str, NDArray[Any]]):
    """By the names of their inputs. Reading one copies it from the device, so `dict(model.carried)` saves them all."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._ports = {port.name: port for signature in session.model.signatures for port in signature.carried}

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._session.read_state(self._ports[name].tensor)

    def __setitem__(self, name: str, array: ArrayLike) -> None:
        self.update({name: array})

    def update(self, arrays: Mapping[str, ArrayLike]) -> None:
        """Set these. If one of them does not fit, none is set."""
        if unknown := [name for name in arrays if name not in self._ports]:
            raise InputError(f"the model carries no {unknown[0]!r}; it carries {list(self._ports) or 'nothing'}")
        checked = {
            self._ports[name].tensor: checked_array(array, self._ports[name].descriptor, f"the carried {name!r}")
            for name, array in arrays.items()
        }
        for tensor, array in checked.items():
            self._session.write_state(tensor, array)

    def __contains__(self, name: object) -> bool:
        return name in self._ports

    def __iter__(self) -> Iterator[str]:
        return iter(self._ports)

    def __len__(self) -> int:
        return len(self._ports)

    def __repr__(self) -> str:
        return f"<CarriedTensors {list(self._ports)}>"
