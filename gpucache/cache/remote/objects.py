"""The remote tier: entries as objects that others pushed. docs/formats.md gives the layout.

Nothing read here is believed without a seal or a digest.
"""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from gpucache.cache.chunks import WINDOW, batches, open_parts
from gpucache.cache.entry import Entry
from gpucache.cache.key import digest_of
from gpucache.cache.remote.bucket import Bucket
from gpucache.cache.remote.signing import Trust
from gpucache.cache.settings import Settings
from gpucache.errors import CacheError
from gpucache_schema import DecodeError
from gpucache_schema.codec import Parts

MAX_JSON = 16 << 20
"""Bytes in one model's index: about ten thousand entries."""


class Remote:
    """A Tier."""

    origin = "remote"

    def __init__(self, settings: Settings, *, create: bool = False) -> None:
        if not settings.remote:
            raise CacheError("no remote is set; give one, or set GPUCACHE_REMOTE")
        self.bucket = Bucket(settings.remote, settings.remote_timeout, create=create)
        self.rejected: list[CacheError] = []
        """Why entries were left out."""
        self._trust = Trust(settings)
        self._entries: dict[str, list[Entry]] = {}

    def entries(self, model: str) -> list[Entry]:
        if model not in self._entries:
            self._entries[model] = [entry for entry in self.index(model) if self._trusted(entry)]
        return self._entries[model]

    def named(self, name: str) -> str | None:
        return self._name_at(_name_path(name)).get(name)

    def parts(self, entry: Entry) -> Parts:
        return open_parts(entry, self.fetch)

    def fetch(self, sizes: Mapping[bytes, int]) -> dict[bytes, bytes]:
        found = self.bucket.get({_chunk_path(name): size for name, size in sizes.items()})
        return {name: found[_chunk_path(name)] for name in sizes if _chunk_path(name) in found}

    def names(self) -> dict[str, str]:
        """This and `models` need a remote that can list."""
        return {name: model for path in self.bucket.paths("v1/names") for name, model in self._name_at(path).items()}

    def models(self) -> list[str]:
        return [path.rstrip("/").rpartition("/")[2] for path in self.bucket.paths("v1/models")]

    def push(self, entry: Entry, parts: Parts, *, force: bool) -> bool:
        """Chunks go first, so an entry that can be seen is whole. False if the remote's own is better tuned."""
        path = f"{_folder(entry.key.model)}/entries/{entry.id}.json"
        if not force and any(old.effort > entry.effort for old in self._rows([path])):
            return False
        head = bytes.fromhex(entry.head)
        for batch in batches(({head: len(parts.head)} | parts.chunks).items(), WINDOW):
            sizes = {_chunk_path(name): size for name, size in batch.items()}
            absent = sizes if force else self.bucket.lacks(sizes)
            names = [name for name in batch if _chunk_path(name) in absent]
            self.bucket.put({_chunk_path(name): parts.head if name == head else parts.chunk(name) for name in names})
        self.bucket.put({path: json.dumps(entry.row()).encode()})
        return True

    def reindex(self, model: str) -> None:
        """Gather a model's entries in one object, which a load reads with one request and without listing.

        Two machines may do so at once. Each looks again after writing, so the last index written is complete.
        """
        written = None
        for _ in range(10):
            rows = [entry.row() for entry in self._rows(self.bucket.paths(f"{_folder(model)}/entries"))]
            if rows == written:
                return
            if len(index := json.dumps(rows).encode()) > MAX_JSON:
                raise CacheError(f"the remote holds too many entries of the model {model}; delete old ones")
            self.bucket.put({f"{_folder(model)}/index.json": index})
            written = rows

    def name_records(self, names: Iterable[str]) -> dict[str, dict[str, Any]]:
        """What is stored for each name, trusted or not. It is empty if there is nothing, or only damage."""
        records: dict[str, dict[str, Any]] = {name: {} for name in names}
        found = self.bucket.get(dict.fromkeys(map(_name_path, records), MAX_JSON))
        for name in records:
            with suppress(KeyError, RecursionError, TypeError, ValueError):
                records[name] = dict(json.loads(found[_name_path(name)]))
        return records

    def push_names(self, records: Mapping[str, Mapping[str, Any]]) -> None:
        self.bucket.put({_name_path(name): json.dumps(record).encode() for name, record in records.items()})

    def index(self, model: str) -> list[Entry]:
        """A model's entries, trusted or not."""
        rows = self._json(f"{_folder(model)}/index.json", list)
        try:
            return [entry for entry in map(Entry.from_row, rows) if entry.key.model == model]
        except DecodeError as error:
            raise CacheError(f"the remote {self.bucket.label} has a bad index: {error}") from error

    def _rows(self, paths: list[str]) -> list[Entry]:
        entries = []
        for content in self.bucket.get(dict.fromkeys(paths, MAX_JSON)).values():
            with suppress(DecodeError, RecursionError, ValueError):
                entries.append(Entry.from_row(json.loads(content)))
        return entries

    def _trusted(self, entry: Entry) -> bool:
        try:
            self._trust.entry(entry)
        except CacheError as error:
            self.rejected.append(CacheError(f"on the remote {self.bucket.label}, {error}"))
            return False
        return True

    def _name_at(self, path: str) -> dict[str, str]:
        if not (record := self._json(path, dict)):
            return {}
        name, model = str(record.get("name")), str(record.get("model"))
        if path != _name_path(name) or not name.isprintable():
            raise CacheError(f"the remote {self.bucket.label} holds another name at {path}")
        self._trust.name(name, model, record.get("seal"))
        return {name: model}

    def _json(self, path: str, kind: type) -> Any:
        if (content := self.bucket.get({path: MAX_JSON}).get(path)) is None:
            return kind()
        with suppress(RecursionError, ValueError):
            if isinstance(value := json.loads(content), kind):
                return value
        raise CacheError(f"the remote {self.bucket.label} holds something else at {path}")


def _folder(model: str) -> str:
    """The digest of a graph may be any text."""
    return f"v1/models/{model if re.fullmatch('[0-9a-f]{1,128}', model) else digest_of(model)}"


def _chunk_path(name: bytes) -> str:
    return f"v1/chunks/{name.hex()[:2]}/{name.hex()}"


def _name_path(name: str) -> str:
    return f"v1/names/{digest_of(name)}.json"
