"""FlatBuffers tables to dataclasses. The bytes are not trusted."""

import struct
import typing
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gpucache_schema import bindings
from gpucache_schema.errors import DecodeError, Error
from gpucache_schema.fields import Field, Kind, fields_of, slot_of
from gpucache_schema.model import Step
from gpucache_schema.payload import ChunkSource, Payload

MAX_DEPTH = 80
"""Of tables inside tables. Each level of control flow takes one."""
_ABSENT = {Kind.TEXT: "", Kind.BYTES: b"", Kind.TABLE: None}
_MAX_FIELDS = 32


class Reader:
    """Reads tables by their positions in `data`, several times as fast as the generated accessors do.

    Parts of a FlatBuffer can be shared, so the work is held to what that many honest bytes can hold.
    """

    def __init__(self, data: bytes, source: ChunkSource) -> None:
        self._data, self._source = data, source
        self._budget = len(data)
        self._depth = 0
        self.payloads: list[Payload] = []

    def union(self, tags: type, members: Any, holder: str, position: int) -> Any:
        """The `value` of the table at `position`, which is named `holder`."""
        offsets = self._offsets(position)
        tag_at, value_at = (position + offsets[slot_of(holder, name).position] for name in ("ValueType", "Value"))
        tag = self._data[tag_at] if tag_at != position else 0
        for cls in typing.get_args(members):
            if getattr(tags, cls.__name__) == tag and value_at != position:
                return self._table(cls, self._follow(value_at))
        raise DecodeError(f"a union has the unknown tag {tag}")

    def _table(self, cls: type, position: int) -> Any:
        self._spend(8)
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise DecodeError(f"tables are nested more than {MAX_DEPTH} deep")
        offsets, values = self._offsets(position), []
        for field in fields_of(cls):
            offset = offsets[field.slot.position]
            if field.kind is Kind.SCALAR:
                raw = field.slot.read(self._data, position + offset)[0] if offset else field.slot.default
                values.append(field.type(raw))
            elif offset:
                values.append(self._child(field, self._follow(position + offset)))
            elif field.kind is Kind.TABLE and not field.optional:
                raise DecodeError(f"a {cls.__name__} lacks its {field.name}")
            else:
                values.append(_ABSENT.get(field.kind, ()))
        self._depth -= 1
        if cls is Payload:
            size, inline, digests = values
            self.payloads.append(Payload(size, inline, digests, self._source))
            return self.payloads[-1]
        return cls(*values)

    def _child(self, field: Field, position: int) -> Any:
        match field.kind:
            case Kind.TABLE:
                return self._table(field.type, position)
            case Kind.TEXT:
                return self._text(position)
            case Kind.BYTES:
                return self._vector(position, "s", 1)[0]
            case Kind.NUMBERS:
                return self._vector(position, "q", 8) if field.type is int else self._vector(position, "f", 4)
        items = [position + 4 + 4 * n + offset for n, offset in enumerate(self._vector(position, "I", 4))]
        if field.kind is Kind.TEXTS:
            return tuple(map(self._text, items))
        if field.kind is Kind.STEPS:
            return tuple(self.union(bindings.AnyStep, Step, "Step", item) for item in items)
        return tuple(self._table(field.type, item) for item in items)

    def _offsets(self, position: int) -> tuple[int, ...]:
        """Of a table's fields, by slot. Absent fields have 0, and so have those that are newer than the writer."""
        vtable = position - struct.unpack_from("<i", self._data, position)[0]
        if vtable < 0:
            raise DecodeError("a table lies before its start")
        count = min(struct.unpack_from("<H", self._data, vtable)[0] // 2 - 2, _MAX_FIELDS)
        return struct.unpack_from(f"<{count}H", self._data, vtable + 4) + (0,) * _MAX_FIELDS

    def _follow(self, position: int) -> int:
        return position + int(struct.unpack_from("<I", self._data, position)[0])

    def _vector(self, position: int, code: str, item_size: int) -> tuple[Any, ...]:
        (length,) = struct.unpack_from("<I", self._data, position)
        self._spend(4 + length * item_size)
        return struct.unpack_from(f"<{length}{code}", self._data, position + 4)

    def _text(self, position: int) -> str:
        return str(self._vector(position, "s", 1)[0], errors="surrogatepass")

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
