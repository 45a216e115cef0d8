"""What the cache knows of a compiled model without decoding it, and which requests it can serve."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from gpucache.cache.key import Key
from gpucache_schema import CompiledModel, DecodeError, DeviceIdentity, Recipe
from gpucache_schema.codec import Parts, decode_parts
from gpucache_schema.device import lacking_features
from gpucache_schema.payload import digest

EFFORTS = ("off", "quick", "full")


class Input(NamedTuple):
    """An input of one of an entry's signatures."""

    signature: str
    names: tuple[str, ...]
    """All that `shapes=` may call it: its name, its tensor's, "signature/name", and "" if it is the only one."""
    shape: tuple[int, ...]
    resized: bool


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
            inputs = tuple(
                Input(str(signature), tuple(map(str, names)), tuple(map(int, shape)), bool(resized))
                for signature, names, shape, resized in json.loads(values.pop("inputs"))
            )
            entry = cls(key, inputs=inputs, **values)
            sound = entry.tune in EFFORTS and bytes.fromhex(entry.head) and 0 <= entry.created < 1e11
            if key.id != row["id"] or not sound:
                raise ValueError("its columns disagree")
        except (LookupError, OverflowError, RecursionError, TypeError, ValueError) as error:
            raise DecodeError(f"an entry's row is damaged ({error})") from None
        return entry

    def row(self) -> dict[str, Any]:
        values = vars(self) | self.key._asdict() | {"inputs": json.dumps(self.inputs)}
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


class Wanted:
    """What a load asks for."""

    def __init__(self, recipe: Recipe, device: DeviceIdentity) -> None:
        self.recipe = recipe
        self.key = Key.of(recipe, device)

    def differences(self, entry: Entry) -> set[str]:
        """The parts of the key in which `entry` cannot serve, and "tune" if it was tuned less.

        An entry with all signatures serves a request for one, and shapes count by their effect, however named.
        A processor may have more features than the entry's code needs.
        """
        parts = {name for name, ours, theirs in zip(Key._fields, self.key, entry.key, strict=True) if ours != theirs}
        inputs = [port for port in entry.inputs if self.recipe.signature in ("", port.signature)]
        if inputs and not entry.key.signature:
            parts.discard("signature")
        if "shapes" in parts and self._has_shapes(inputs):
            parts.remove("shapes")
        if not lacking_features(entry.key.host_architecture, self.key.host_architecture):
            parts.discard("host_architecture")
        if entry.effort < EFFORTS.index(self.recipe.tune):
            parts.add("tune")
        return parts

    def _has_shapes(self, inputs: Sequence[Input]) -> bool:
        asked = {shape.name: shape.shape for shape in self.recipe.shapes}
        for port in inputs:
            shapes = [asked[name] for name in port.names if name in asked]
            if any(shape != port.shape for shape in shapes) or (port.resized and not shapes):
                return False
        return asked.keys() <= {name for port in inputs for name in port.names}


def _inputs(model: CompiledModel) -> tuple[Input, ...]:
    resized = {shape.name for shape in model.recipe.shapes}
    inputs = []
    for signature in model.signatures:
        only = [""] if len(signature.inputs) == 1 else []
        for port in signature.inputs:
            names = (port.name, port.tensor_name or port.name, f"{signature.key}/{port.name}", *only)
            inputs.append(Input(signature.key, names, port.descriptor.shape, not resized.isdisjoint(names)))
    return tuple(inputs)
