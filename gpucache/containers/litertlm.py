"""The header of a .litertlm bundle, which says where its models and its tokenizer lie.

After the magic and three 32-bit parts of a version, bytes 24 to 32 say where the header ends. It is a FlatBuffer.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from flatbuffers import number_types
from flatbuffers.table import Table

from gpucache.errors import ModelError

MAGIC = b"LITERTLM"
MAX_HEADER = 4 << 20
MAX_ITEMS = 256
"""Sections, and the keys of each."""
MODEL, SENTENCEPIECE, HUGGING_FACE = 3, 4, 6
"""Kinds of sections."""
_START = struct.Struct("<8sI12xQ")
_MAJOR_VERSION = 1
_STRING_VALUE = 9


class Section(NamedTuple):
    kind: int
    start: int
    size: int
    name: str
    """Its model_type, such as tf_lite_prefill_decode."""


def sections(head: bytes, size: int, label: str) -> list[Section]:
    """Of a bundle of that size, from its first MAX_HEADER bytes."""
    _, version, end = _START.unpack_from(head.ljust(_START.size, b"\0"))
    if version > _MAJOR_VERSION:
        raise ModelError(f"{label} is a .litertlm bundle of version {version}, and gpucache reads {_MAJOR_VERSION}")
    try:
        header = head[_START.size : end]
        listing = _table(Table(header, struct.unpack_from("<I", header)[0]), 1)
        found = [_section(table) for table in _tables(listing, 0)]
    except (struct.error, TypeError, ValueError):
        found = []
    if not found or any(section.size < 0 or section.start + section.size > size for section in found):
        raise ModelError(f"{label} is a truncated or damaged .litertlm bundle; download it again")
    return found


def model_in(found: list[Section], label: str, wanted: str) -> Section:
    """The model of that name, or the only one. Names may be in capitals, as in a .task bundle, or lack `tf_lite_`."""
    models = [section for section in found if section.kind == MODEL]
    chosen = [model for model in models if wanted.lower() in ("", model.name, model.name.removeprefix("tf_lite_"))]
    if not models:
        raise ModelError(f"{label} is a .litertlm bundle without a .tflite model")
    if len(chosen) != 1:
        names = [model.name for model in models]
        raise ModelError(f"{label} holds the models {names}; choose one, as in {'bundle.litertlm:' + names[0]!r}")
    return chosen[0]


def _section(table: Table) -> Section:
    start, end = (table.GetSlot(_slot(field), 0, number_types.Uint64Flags) for field in (1, 2))
    pairs = (pair for pair in _tables(table, 0) if pair.GetSlot(_slot(1), 0, number_types.Uint8Flags) == _STRING_VALUE)
    name = next((_text(_table(pair, 2), 0) for pair in pairs if _text(pair, 0) == "model_type"), "")
    return Section(table.GetSlot(_slot(3), 0, number_types.Uint8Flags), start, end - start, name.lower())


def _slot(field: int) -> int:
    return 4 + 2 * field


def _table(parent: Table, field: int) -> Table:
    return Table(parent.Bytes, parent.Indirect(parent.Pos + parent.Offset(_slot(field))))


def _tables(parent: Table, field: int) -> Iterator[Table]:
    offset = parent.Offset(_slot(field))
    count = parent.VectorLen(offset) if offset else 0
    if count > MAX_ITEMS:
        raise ValueError("too many items")
    return (Table(parent.Bytes, parent.Indirect(parent.Vector(offset) + 4 * n)) for n in range(count))


def _text(table: Table, field: int) -> str:
    offset = table.Offset(_slot(field))
    return str(table.String(table.Pos + offset), "utf-8", "replace") if offset else ""
