"""How a dataclass lies in its FlatBuffers table.

A dataclass has the name of its table, and its fields the names of the table's, so one walk over the type hints
serves every descriptor. The generated bindings supply the slots and the defaults.
"""

import dataclasses
import functools
import struct
import typing
from collections.abc import Callable
from enum import Enum, auto
from types import NoneType, UnionType
from typing import Any, NamedTuple

from gpucache_schema import bindings
from gpucache_schema.model import Step


class Kind(Enum):
    SCALAR = auto()
    TEXT = auto()
    BYTES = auto()
    NUMBERS = auto()
    TEXTS = auto()
    TABLE = auto()
    TABLES = auto()
    STEPS = auto()


_CODES = {"Bool": "?", "Uint8": "B", "Int32": "i", "Uint32": "I", "Int64": "q", "Uint64": "Q", "Float32": "f"}


class _Slot(NamedTuple):
    position: int
    """In the table's vtable."""
    read: Callable[[bytes, int], tuple[Any, ...]]
    default: Any


class _Recorder:
    """Stands in for a builder, so that a generated `Add` function tells where its field lies and what it holds."""

    slot: _Slot

    def __getattr__(self, method: str) -> Callable[[int, int, Any], None]:
        kind = method.removeprefix("Prepend").removesuffix("Slot").replace("UOffsetTRelative", "Uint32")

        def record(position: int, _: int, default: Any) -> None:
            self.slot = _Slot(position, struct.Struct(f"<{_CODES[kind]}").unpack_from, default)

        return record


@functools.cache
def slot_of(table: str, accessor: str) -> _Slot:
    getattr(bindings, f"{table}Add{accessor}")(recorder := _Recorder(), 0)
    return recorder.slot


class Field(NamedTuple):
    name: str
    accessor: str
    kind: Kind
    type: Any
    optional: bool
    slot: _Slot
    format: int
    """The first that has it."""


@functools.cache
def fields_of(cls: type) -> list[Field]:
    hints, fields = typing.get_type_hints(cls), []
    for field in (field for field in dataclasses.fields(cls) if field.compare):
        name, hint = field.name, hints[field.name]
        optional = isinstance(hint, UnionType) and NoneType in typing.get_args(hint)
        if typing.get_origin(hint) is tuple:
            hint = typing.get_args(hint)[0]
            kinds = {int: Kind.NUMBERS, float: Kind.NUMBERS, str: Kind.TEXTS, Step: Kind.STEPS}
            kind = kinds.get(hint, Kind.TABLES)
        else:
            hint = typing.get_args(hint)[0] if optional else hint
            other = Kind.TABLE if dataclasses.is_dataclass(hint) else Kind.SCALAR
            kind = {str: Kind.TEXT, bytes: Kind.BYTES}.get(hint, other)
        accessor = "".join(word.capitalize() for word in name.split("_"))
        slot = slot_of(cls.__name__, accessor)
        fields.append(Field(name, accessor, kind, hint, optional, slot, field.metadata.get("format", 1)))
    return fields
