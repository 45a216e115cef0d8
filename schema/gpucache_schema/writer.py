"""Dataclasses to FlatBuffers tables."""

from typing import Any

import flatbuffers
import numpy as np

from gpucache_schema import bindings
from gpucache_schema.fields import Field, Kind, fields_of
from gpucache_schema.payload import Payload


class Writer:
    """Writes tables into one builder, and notes the payloads that it meets."""

    def __init__(self) -> None:
        self.builder = flatbuffers.Builder(1 << 16)
        self.payloads: list[Payload] = []
        self.format = 1
        """The oldest that holds all that was written. So what was read from an old file gives that file again."""

    def table(self, value: Any) -> int:
        if isinstance(value, Payload):
            self.payloads.append(value)
        cls: type = type(value)
        slots = {field.accessor: self._field(field, getattr(value, field.name)) for field in fields_of(cls)}
        return self.finish(cls.__name__, slots)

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

    def _field(self, field: Field, value: Any) -> Any:
        if field.format > self.format and value not in (field.slot.default, ()):
            self.format = field.format
        if field.kind is Kind.SCALAR:
            return value
        if not value:
            return None
        match field.kind:
            case Kind.TEXT:
                return self._text(value)
            case Kind.BYTES:
                return self.builder.CreateByteVector(value)
            case Kind.NUMBERS:
                return self.builder.CreateNumpyVector(np.array(value, np.int64 if field.type is int else np.float32))
            case Kind.TABLE:
                return self.table(value)
            case Kind.STEPS:
                return self._vector([self.finish("Step", self.union(bindings.AnyStep, step)) for step in value])
        return self._vector(list(map(self._text if field.kind is Kind.TEXTS else self.table, value)))

    def _text(self, text: str) -> int:
        return int(self.builder.CreateString(text.encode(errors="surrogatepass")))

    def _vector(self, offsets: list[int]) -> int:
        self.builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self.builder.PrependUOffsetTRelative(offset)
        return int(self.builder.EndVector())
