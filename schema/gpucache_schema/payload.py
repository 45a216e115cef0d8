"""Bytes that a descriptor owns, named by digest and read in checked chunks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from blake3 import blake3

from gpucache_schema.errors import DecodeError

CHUNK_SIZE = 4 << 20
INLINE_SIZE = 512
DIGEST_SIZE = 32

Bytes: TypeAlias = bytes | memoryview
ChunkSource: TypeAlias = Callable[[bytes], Bytes]
"""Returns the chunk with the given digest, unchecked. Raises DecodeError if it has none."""


def digest(data: Bytes) -> bytes:
    return blake3(data).digest()


@dataclass(frozen=True)
class Payload:
    """Equal when the contents are. Large contents stay in `source` until they are read."""

    size: int
    inline: bytes = field(default=b"", repr=False)
    digests: bytes = field(default=b"", repr=False)
    source: ChunkSource | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, data: Bytes) -> Payload:
        """Wrap contiguous bytes. Large ones are not copied, so they must not change afterwards."""
        view = memoryview(data)
        if view.nbytes <= INLINE_SIZE:
            return cls(view.nbytes, inline=view.tobytes())
        view = view.cast("B")
        chunks = [view[start : start + CHUNK_SIZE] for start in range(0, len(view), CHUNK_SIZE)]
        names = [digest(chunk) for chunk in chunks]
        return cls(len(view), digests=b"".join(names), source=dict(zip(names, chunks, strict=True)).__getitem__)

    def chunk_sizes(self) -> Iterator[tuple[bytes, int]]:
        """The digest and size of each chunk that lies outside the FlatBuffer."""
        for start in range(0, len(self.digests), DIGEST_SIZE):
            yield self._digest_and_size(start // DIGEST_SIZE)

    def chunks(self) -> Iterator[Bytes]:
        """The contents piece by piece. Each piece is checked against its digest before it is handed out."""
        if not self.digests:
            yield self.inline
        for name, size in self.chunk_sizes():
            yield self.chunk(name, size)

    def chunk_at(self, number: int) -> Bytes:
        """That piece of `chunks`."""
        return self.chunk(*self._digest_and_size(number)) if self.digests else self.inline

    def _digest_and_size(self, number: int) -> tuple[bytes, int]:
        name = self.digests[number * DIGEST_SIZE : (number + 1) * DIGEST_SIZE]
        return name, min(CHUNK_SIZE, self.size - number * CHUNK_SIZE)

    def chunk(self, name: bytes, size: int) -> Bytes:
        """One chunk of `chunk_sizes`, checked."""
        if self.source is None:
            raise DecodeError(f"chunk {name.hex()[:12]} is missing")
        chunk = self.source(name)
        if len(chunk) != size or digest(chunk) != name:
            raise DecodeError(f"chunk {name.hex()[:12]} is damaged: it does not match its digest")
        return chunk

    def read(self) -> bytes:
        return b"".join(self.chunks())
