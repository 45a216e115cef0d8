"""Reading one cache file."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from gpucache.cache.chunks import open_parts
from gpucache.cache.entry import COLUMNS, Entry
from gpucache.cache.key import Key, digest_of
from gpucache.cache.sqlite import database
from gpucache_schema import DecodeError
from gpucache_schema.codec import Parts

TUNINGS, TOMBSTONES = "findings", "departures"
"""A tombstone says why an entry went. The tables keep the names that they were released under."""
PAIR_TABLES = ("names", TUNINGS, TOMBSTONES)
_TABLES = {
    "entries": ", ".join(["id", *COLUMNS]),
    "chunks": "digest, data",
    "uses": "entry, chunk",
    "loose": "chunk",
    "programs": "key, entry, digest",
} | dict.fromkeys(PAIR_TABLES, "key, value, digest, seal")


class Store:
    """A Tier. A file that does not exist reads as empty.

    Inside `with store:` connections are kept, one for each thread that reads at a time. Outside, each call has its
    own, so a loaded model keeps no file open and can still read its chunks.
    """

    def __init__(self, path: Path, *, writable: bool) -> None:
        self.path = path
        self.origin = "cache" if writable else "layer"
        # Only a connection that may write can roll back what a killed writer left. It reads a read-only file too.
        self._access = "mode=rw" if writable else "mode=ro"
        self._idle: list[sqlite3.Connection] = []
        self._users = 0
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        with self._lock:
            self._users += 1
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self.disconnect()

    def disconnect(self) -> None:
        """The next call opens whatever is at the path by then."""
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def query(self, statement: str, *values: object) -> list[Any]:
        with self._reading() as connection:
            return connection.execute(statement, values).fetchall() if connection else []

    def select(self, condition: str = "true", *values: object) -> list[Entry]:
        """The entries whose rows meet an SQL condition and are intact."""
        entries = []
        for row in self.query(f"SELECT * FROM entries WHERE {condition}", *values):
            with suppress(DecodeError):
                entries.append(Entry.from_row(row))
        return entries

    def exact(self, key: Key) -> list[Entry]:
        return self.select("id = ?", key.id)

    def entries(self, model: str) -> list[Entry]:
        return self.select("model = ?", model)

    def names(self) -> dict[str, str]:
        """The model's digest by name."""
        rows = self.query("SELECT key, value, digest FROM names")
        return {name: model for name, model, digest in rows if digest == digest_of(name, model)}

    def value(self, table: str, key: str) -> str | None:
        """From one of the PAIR_TABLES."""
        rows = self.query(f"SELECT value, digest FROM {table} WHERE key = ?", key)
        return next((value for value, digest in rows if digest == digest_of(key, value)), None)

    def parts(self, entry: Entry) -> Parts:
        return open_parts(entry, self.fetch, concurrent=True)

    def fetch(self, sizes: Mapping[bytes, int]) -> dict[bytes, bytes]:
        chunks: dict[bytes, bytes] = {}
        statement = "SELECT rowid FROM chunks WHERE digest = ? AND typeof(data) = 'blob'"
        with self._reading() as connection:
            for name, size in sizes.items():
                if connection and (row := connection.execute(statement, [name]).fetchone()):
                    with connection.blobopen("chunks", "data", row[0], readonly=True) as blob:
                        chunks[name] = blob.read(min(max(size, 0), len(blob)))
        return chunks

    def faults(self) -> list[str]:
        """What is wrong with the file as a database. This reads all of it, but does not check chunks' contents."""
        try:
            for table, columns in _TABLES.items():
                self.query(f"SELECT {columns} FROM {table} LIMIT 0")
            for table in ("entries", "programs", *PAIR_TABLES):
                self.query(f"SELECT * FROM {table}")
            return [fault for (fault,) in self.query("PRAGMA integrity_check") if fault != "ok"]
        except database.CorruptCache as error:
            return [str(error.__cause__)]

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection | None]:
        with self, database.as_cache_error(self.path):
            if not (connection := self._connection()):
                yield None
                return
            try:
                with database.transaction(connection):
                    yield connection
            finally:
                self._idle.append(connection)

    def _connection(self) -> sqlite3.Connection | None:
        with self._lock:
            if self._idle:
                return self._idle.pop()
        if not database.holds_cache(self.path):
            return None
        connection = database.connect(self.path, self._access)
        connection.row_factory = sqlite3.Row
        return connection
