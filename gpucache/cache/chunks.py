"""Streaming an entry's chunks from where they are kept."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from typing import TypeAlias

from gpucache.cache.entry import Entry
from gpucache_schema import CompiledModel, DecodeError
from gpucache_schema.codec import Parts, join
from gpucache_schema.payload import Bytes, digest

WINDOW = 32 << 20
"""The most bytes that are read in one go, and that are held for later."""
LARGE_CHUNK = 256 << 10
"""It is worth a transaction of its own."""

Fetch: TypeAlias = Callable[[Mapping[bytes, int]], Mapping[bytes, Bytes]]
"""Given digests, each with the most bytes that it can have, returns those chunks that exist, unchecked."""


def open_parts(entry: Entry, fetch: Fetch, *, read_ahead: bool = True, concurrent: bool = False) -> Parts:
    """Read and check an entry's FlatBuffer, and with `read_ahead` the first window of its chunks.

    Threads may share the result. With `concurrent`, each fetches the large chunks of a large entry by itself.
    """
    name = bytes.fromhex(entry.head)
    head = bytes(_take(dict(fetch({name: entry.size})), name))
    if digest(head) != name:
        raise DecodeError("its FlatBuffer does not match its digest")
    reader = _ReadAhead(fetch, WINDOW if read_ahead else 0)
    parts = join(head, reader)
    large = {name for name, size in parts.chunks.items() if size >= LARGE_CHUNK}
    reader.start(parts.chunks, apart=large if concurrent and entry.size > WINDOW else set())
    return parts


def without_weights(entry: Entry, fetch: Fetch) -> CompiledModel:
    """An entry's model. Each chunk is fetched only if it is read."""
    return entry.decode(open_parts(entry, fetch, read_ahead=False))


def batches(sizes: Iterable[tuple[bytes, int]], limit: int) -> Iterator[dict[bytes, int]]:
    """The chunks in order, in groups of at most `limit` bytes or of one chunk."""
    batch: dict[bytes, int] = {}
    total = 0
    for name, size in sizes:
        if batch and total + size > limit:
            yield batch
            batch, total = {}, 0
        batch[name] = size
        total += size
    if batch:
        yield batch


class _ReadAhead:
    """Fetches a chunk together with the next unread ones, and forgets each once it is handed out.

    So a small model takes one short transaction, a large one is never held whole, and no lock is held while the
    driver works.
    """

    def __init__(self, fetch: Fetch, window: int) -> None:
        self._fetch, self._window = fetch, window
        self._held: dict[bytes, Bytes] = {}
        self._lock = threading.Lock()

    def start(self, sizes: Mapping[bytes, int], apart: Set[bytes]) -> None:
        """The chunks `apart` are fetched only when they are asked for, and without the lock."""
        self._sizes, self._apart = sizes, apart
        self._unread = {name: size for name, size in sizes.items() if name not in apart}
        self._read({})

    def __call__(self, name: bytes) -> Bytes:
        if name in self._apart:
            return _take(dict(self._fetch({name: self._sizes[name]})), name)
        with self._lock:
            if name not in self._held:
                self._unread.pop(name, None)
                self._read({name: self._sizes[name]})
            return _take(self._held, name)

    def _read(self, wanted: dict[bytes, int]) -> None:
        room = self._window - sum(map(len, self._held.values())) - sum(wanted.values())
        for name, size in self._unread.items():
            if (room := room - size) < 0:
                break
            wanted[name] = size
        for name in wanted:
            self._unread.pop(name, None)
        self._held.update(self._fetch(wanted))


def _take(chunks: dict[bytes, Bytes], name: bytes) -> Bytes:
    if (chunk := chunks.pop(name, None)) is None:
        raise DecodeError(f"chunk {name.hex()[:12]} is missing")
    return chunk
