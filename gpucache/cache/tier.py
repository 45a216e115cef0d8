"""What a cache file and the remote have in common."""

from collections.abc import Mapping
from typing import Protocol

from gpucache.cache.entry import Entry
from gpucache_schema.codec import Parts


class Tier(Protocol):
    """A place to look for entries. Any call may raise CacheError."""

    origin: str

    def entries(self, model: str) -> list[Entry]:
        """All entries of the model with this digest."""

    def parts(self, entry: Entry) -> Parts:
        """Raises DecodeError, now or when a chunk is read, if the entry is damaged or gone."""

    def fetch(self, sizes: Mapping[bytes, int]) -> dict[bytes, bytes]:
        """A `chunks.Fetch`."""
