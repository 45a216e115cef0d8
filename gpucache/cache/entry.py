"""What the cache knows of a compiled model without decoding it."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from gpucache.cache.key import Key
from gpucache.dims import Axes, Dim, axes_of, parse_axis
from gpucache_schema import CompiledModel, DecodeError
from gpucache_schema.codec import Parts, decode_parts
from gpucache_schema.payload import digest

EFFORTS = ("off", "quick", "full")


class Input(NamedTuple):
    """An input of one of an entry's signatures."""

    signature: str
    names: tuple[str, ...]
    """All that `shapes=` may call it: its name, its tensor's, "signature/name", and "" if it is the only one."""
    shape: Axes
    resized: bool
    declared: tuple[int, ...] = ()
    """The file's own shape, if this one has a range."""

    @classmethod
    def of(cls, signature: Any, names: Any, shape: Any, resized: Any, declared: Any = ()) -> "Input":
        """From what `listed` gave."""
        axes = tuple(parse_axis(str(axis)) for axis in shape)
        return cls(str(signature), tuple(map(str, names)), axes, bool(resized), tuple(map(int, declared)))

    @property
    def texts(self) -> tuple[int | str, ...]:
        """The shape, with each range as text."""
        return tuple(str(axis) if isinstance(axis, Dim) else axis for axis in self.shape)

    def listed(self) -> list[Any]:
        """For JSON. Without a range it is what release 0.1 reads."""
        return [self.signature, self.names, self.texts, self.resized, *([self.declared] if self.declared else [])]


@dataclass(frozen=True)
class Entry:
    key: Key
    head: str
    """The digest of its FlatBuffer, which holds the digests of all its other chunks."""
    inputs: tuple[Input, ...]
    architecture: str
    tune: str
    label: str
    """The model's file name, for people."""
    size: int
    seconds: float
    """What compiling it took."""
    created: float
    pinned: bool = False
    seal: str = ""
    """In an export or on a remote: a public key and its signature."""

    @classmethod
    def of(cls, model: CompiledModel, parts: Parts, label: str, seconds: float) -> "Entry":
        recipe, size = model.recipe, len(parts.head) + sum(parts.chunks.values())
        key, head = Key.of(recipe, model.device.identity), digest(parts.head).hex()
        return cls(key, head, _inputs(model), recipe.architecture, recipe.tune, label, size, seconds, time.time())

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "Entry":
        """Raises DecodeError for a row that is damaged."""
        try:
            values = {name: kind(row[name]) for name, kind in COLUMNS.items()}
            key = Key(*(values.pop(name) for name in Key._fields))
            inputs = tuple(Input.of(*listed) for listed in json.loads(values.pop("inputs")))
            entry = cls(key, inputs=inputs, **values)
            sound = entry.tune in EFFORTS and bytes.fromhex(entry.head) and 0 <= entry.created < 1e11
            if key.id != row["id"] or not sound:
                raise ValueError("its columns disagree")
        except (LookupError, OverflowError, RecursionError, TypeError, ValueError) as error:
            raise DecodeError(f"an entry's row is damaged ({error})") from None
        return entry

    def row(self) -> dict[str, Any]:
        values = vars(self) | self.key._asdict() | {"inputs": json.dumps([port.listed() for port in self.inputs])}
        return {"id": self.id} | {name: values[name] for name in COLUMNS}

    @property
    def id(self) -> str:
        return self.key.id

    @property
    def effort(self) -> int:
        return EFFORTS.index(self.tune)

    def decode(self, parts: Parts) -> CompiledModel:
        """The model in `parts`. A row is only an index, so the model must bear out all that the row says of it."""
        model = decode_parts(parts, CompiledModel)
        said = Key.of(model.recipe, model.device.identity), _inputs(model), model.recipe.tune
        if said != (self.key, self.inputs, self.tune):
            raise DecodeError("it is not the model that its row describes")
        return model


COLUMNS: dict[str, Any] = Key.__annotations__ | Entry.__annotations__ | {"inputs": str}
del COLUMNS["key"]


def _inputs(model: CompiledModel) -> tuple[Input, ...]:
    resized = {shape.name: shape for shape in model.recipe.shapes}
    inputs = []
    for signature in model.signatures:
        ports = signature.inputs + signature.carried
        only = [""] if len(ports) == 1 else []
        for port in ports:
            names = (port.name, port.tensor_name or port.name, f"{signature.key}/{port.name}", *only)
            given = [shape for name, shape in resized.items() if name in names]
            axes = axes_of(given[-1]) if given and model.tensors[port.tensor].sizes else port.descriptor.shape
            inputs.append(Input(signature.key, names, axes, bool(given), port.declared))
    return tuple(inputs)
