"""Finding and removing damage."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpucache.cache.dependencies import require_writer
from gpucache.cache.entry import Entry
from gpucache.cache.sqlite import database
from gpucache.cache.sqlite.store import Store
from gpucache.errors import CacheError
from gpucache_schema import DecodeError, NewerFormatError

if TYPE_CHECKING:
    from gpucache.cache.sqlite.writer import Writer


@dataclass(frozen=True)
class Problem:
    path: Path
    entry: str
    """Its id. Empty where the file as a whole is at fault."""
    fault: str
    fixed: bool = False


def problems(store: Store) -> list[Problem]:
    """Reads every byte. It takes no lock for long, so the cache stays in use meanwhile."""
    with store:
        if faults := store.faults():
            return [Problem(store.path, "", f"the database is corrupt: {faults[0]}")]
        faults_by_id = ((str(row["id"]), _fault(store, row)) for row in store.query("SELECT rowid, * FROM entries"))
        found = [Problem(store.path, entry, fault) for entry, fault in faults_by_id if fault]
        return found + [Problem(store.path, "", f"the name {name!r} is damaged") for name in _damaged_names(store)]


def fix(path: Path) -> None:
    """Remove what is damaged. A corrupt database is set aside, and all that can still be read of it is copied back."""
    require_writer()
    from gpucache.cache.sqlite.writer import set_aside, writing

    aside = set_aside(path)
    with writing(path) as writer:
        if aside:
            _salvage(Store(aside, writable=False), writer)
        writer.remove([problem.entry for problem in problems(writer.store) if problem.entry], "damaged")
        writer.set("names", dict.fromkeys(_damaged_names(writer.store)))
        writer.sweep(everything=True)


def _damaged_names(store: Store) -> list[str]:
    sound = store.names()
    return [name for (name,) in store.query("SELECT key FROM names") if name not in sound]


def _fault(store: Store, row: Any) -> str | None:
    try:
        entry = Entry.from_row(row)
        parts = store.parts(entry)
        entry.decode(parts)
        parts.verify()
        listed = {chunk for (chunk,) in store.query("SELECT chunk FROM uses WHERE entry = ?", entry.id)}
        if not listed >= {bytes.fromhex(entry.head), *parts.chunks}:
            raise DecodeError("its list of chunks is incomplete")
    except NewerFormatError:
        return None
    except DecodeError as error:
        still_there = store.query("SELECT 1 FROM entries WHERE rowid = ? AND head IS ?", row["rowid"], row["head"])
        return str(error) if still_there else None
    return None


def _salvage(old: Store, writer: "Writer") -> None:
    with old:
        for entry_id in _readable_ids(old):
            with suppress(database.CorruptCache, DecodeError):
                for entry in old.select("id = ?", entry_id):
                    writer.put(entry, old.parts(entry))
        with suppress(CacheError):
            writer.set("names", old.names())


def _readable_ids(old: Store) -> set[str]:
    """From two places, either of which may be the corrupt one."""
    ids = set()
    for statement in ("SELECT id FROM entries", "SELECT DISTINCT entry FROM uses"):
        with suppress(CacheError):
            ids |= {entry for (entry,) in old.query(statement)}
    return ids
