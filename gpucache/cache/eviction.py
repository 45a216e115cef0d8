"""Keeping a cache file within its size."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from gpucache.cache.usage import Count, Usage

if TYPE_CHECKING:
    from gpucache.cache.writer import Writer


def evict(writer: "Writer", max_size: int, *, spare: Collection[str] = (), unused_since: float = 0) -> set[str]:
    """Remove entries, the least recently used first, until the file fits and none was last used before `unused_since`.

    Pinned entries stay. So do those of a named model, since whoever loads by name has no file to compile from.
    """
    writer.sweep()
    if writer.path.stat().st_size <= max_size and not unused_since:
        return set()
    counts = Usage(writer.path).counts()
    used = {
        entry: max(created, counts.get(entry, Count()).last)
        for entry, created in writer.store.query(
            "SELECT id, ifnull(created + 0, 0) FROM entries WHERE NOT pinned AND model NOT IN (SELECT value FROM names)"
        )
    }
    evicted = set()
    for entry in sorted(used.keys() - set(spare), key=used.__getitem__):
        if writer.path.stat().st_size <= max_size and used[entry] >= unused_since:
            break
        evicted.add(entry)
        writer.remove([entry], "evicted")
    return evicted
