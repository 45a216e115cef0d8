"""Dataclasses to FlatBuffers tables and back.

A dataclass has the name of its table, and its fields the names of the table's, so one walk over the type hints
serves every descriptor. The generated bindings supply the slots and the defaults.
"""

import dataclasses
import functools
import struct
import typing
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from types import NoneType, UnionType
from typing import Any, NamedTuple

import flatbuffers
import numpy as np

from gpucache_schema import bindings
from gpucache_schema.errors import DecodeError, Error
from gpucache_schema.model import Step
from gpucache_schema.payload import ChunkSource, Payload

MAX_DEPTH = 80
"""Of tables inside tables. Each level of control flow takes one."""


class _Kind(Enum):
    SCALAR = auto()
    TEXT = auto()
    BYTES = auto()
    NUMBERS = auto()
    TEXTS = auto()
    TABLE = auto()
    TABLES = auto()
    STEPS = auto()


class _Field(NamedTuple):
    name: str
    accessor: str
    kind: _Kind
    type: Any
    optional: bool


@functools.cache
def _fields(cls: type) -> list[_Field]:
    hints, fields = typing.get_type_hints(cls), []
    for name in (field.name for field in dataclasses.fields(cls) if field.compare):
        hint = hints[name]
        optional = isinstance(hint, UnionType) and NoneType in typing.get_args(hint)
        if typing.get_origin(hint) is tuple:
            hint = typing.get_args(hint)[0]
            kinds = {int: _Kind.NUMBERS, float: _Kind.NUMBERS, str: _Kind.TEXTS, Step: _Kind.STEPS}
            kind = kinds.get(hint, _Kind.TABLES)
        else:
            hint = typing.get_args(hint)[0] if optional else hint
            other = _Kind.TABLE if dataclasses.is_dataclass(hint) else _Kind.SCALAR
            kind = {str: _Kind.TEXT, bytes: _Kind.BYTES}.get(hint, other)
        accessor = "".join(word.capitalize() for word in name.split("_"))
        fields.append(_Field(name, accessor, kind, hint, optional))
    return fields


class Writer:
    """Writes tables into one builder, and notes the payloads that it meets."""

    def __init__(self) -> None:
        self.builder = flatbuffers.Builder(1 << 16)
        self.payloads: list[Payload] = []

    def table(self, value: Any) -> int:
        if isinstance(value, Payload):
            self.payloads.append(value)
        slots = {field.accessor: self._field(field, getattr(value, field.name)) for field in _fields(type(value))}
        return self.finish(type(value).__name__, slots)

    def finish(self, table: str, slots: dict[str, Any]) -> int:
        """Write a table from its scalars and the offsets of its children. None leaves a slot out."""
        getattr(bindings, f"{table}Start")(self.builder)
        for accessor, slot in slots.items():
            if slot is not None:
                self.builder.ForceDefaults(isinstance(slot, float))  # Or -0.0 would be left out, as it equals 0.
                getattr(bindings, f"{table}Add{accessor}")(self.builder, slot)
        return int(self.builder.EndObject())

    def union(self, tags: type, value: Any) -> dict[str, int]:
        return {"ValueType": getattr(tags, type(value).__name__), "Value": self.table(value)}

    def _field(self, field: _Field, value: Any) -> Any:
        if field.kind is _Kind.SCALAR:
            return value
        if not value:
            return None
        match field.kind:
            case _Kind.TEXT:
                return self._text(value)
            case _Kind.BYTES:
                return self.builder.CreateByteVector(value)
            case _Kind.NUMBERS:
                return self.builder.CreateNumpyVector(np.array(value, np.int64 if field.type is int else np.float32))
            case _Kind.TABLE:
                return self.table(value)
            case _Kind.STEPS:
                return self._vector([self.finish("Step", self.union(bindings.AnyStep, step)) for step in value])
        return self._vector(list(map(self._text if field.kind is _Kind.TEXTS else self.table, value)))

    def _text(self, text: str) -> int:
        return int(self.builder.CreateString(text.encode(errors="surrogatepass")))

    def _vector(self, offsets: list[int]) -> int:
        self.builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self.builder.PrependUOffsetTRelative(offset)
        return int(self.builder.EndVector())


class Reader:
    """Reads tables. Parts of a FlatBuffer can be shared, so the work is held to what `size` honest bytes can hold."""

    def __init__(self, size: int, source: ChunkSource) -> None:
        self._budget = size
        self._source = source
        self._depth = 0
        self.payloads: list[Payload] = []

    def union(self, tags: type, members: Any, holder: Any) -> Any:
        tag, found = holder.ValueType(), holder.Value()
        for cls in typing.get_args(members):
            if getattr(tags, cls.__name__) == tag and found is not None:
                table = getattr(bindings, cls.__name__)()
                table.Init(found.Bytes, found.Pos)
                return self._table(cls, table)
        raise DecodeError(f"a union has the unknown tag {tag}")

    def _table(self, cls: type, table: Any) -> Any:
        self._spend(8)
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise DecodeError(f"tables are nested more than {MAX_DEPTH} deep")
        values = {field.name: self._field(field, table) for field in _fields(cls)}
        self._depth -= 1
        if cls is Payload:
            self.payloads.append(Payload(**values, source=self._source))
            return self.payloads[-1]
        return cls(**values)

    def _field(self, field: _Field, table: Any) -> Any:
        get = getattr(table, field.accessor)
        match field.kind:
            case _Kind.SCALAR:
                return field.type(get())
            case _Kind.TEXT:
                return self._text(get())
            case _Kind.TABLE:
                child = get()
                if child is None and not field.optional:
                    raise DecodeError(f"a {type(table).__name__} lacks its {field.name}")
                return None if child is None else self._table(field.type, child)
            case _Kind.BYTES | _Kind.NUMBERS:
                array = vector(table, field.accessor)
                self._spend(array.nbytes)
                return array.tobytes() if field.kind is _Kind.BYTES else tuple(array.tolist())
        items = map(get, range(getattr(table, f"{field.accessor}Length")()))
        if field.kind is _Kind.TEXTS:
            return tuple(map(self._text, items))
        if field.kind is _Kind.STEPS:
            return tuple(self.union(bindings.AnyStep, Step, item) for item in items)
        return tuple(self._table(field.type, item) for item in items)

    def _text(self, raw: bytes | None) -> str:
        if raw is None:
            return ""
        self._spend(len(raw) + 4)
        return raw.decode(errors="surrogatepass")

    def _spend(self, size: int) -> None:
        self._budget -= size
        if self._budget < 0:
            raise DecodeError("it describes more than its size can hold")


def vector(table: Any, accessor: str) -> np.ndarray:
    """A vector of numbers as a view of the buffer; empty if it is absent."""
    array = getattr(table, f"{accessor}AsNumpy")()
    return array if isinstance(array, np.ndarray) else np.empty(0, np.uint8)


@contextmanager
def malformed_as_error() -> Iterator[None]:
    """Python's FlatBuffers has no verifier: a wild offset shows as one of several ordinary exceptions."""
    try:
        yield
    except DecodeError:
        raise
    except (Error, IndexError, OverflowError, TypeError, ValueError, struct.error) as error:
        raise DecodeError(f"it is malformed ({error})") from error
