"""What `Cache` tells of its entries and of its use."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gpucache.cache.chunks import without_weights
from gpucache.cache.entry import Entry
from gpucache.cache.key import compiler_fingerprint
from gpucache.cache.sqlite.store import Store
from gpucache.cache.sqlite.usage import Count
from gpucache.cache.withdrawals import withdrawal_of


@dataclass(frozen=True, kw_only=True)
class EntryInfo:
    id: str
    names: tuple[str, ...]
    file: str
    """The name of the model file that it was compiled from."""
    model: str
    """That file's BLAKE3 digest."""
    shapes: dict[str, tuple[int | str, ...]]
    """A range is a text such as "tokens:1..512"."""
    signature: str
    precision: str
    storage: str
    tune: str
    device: str
    driver: str
    current: bool
    """Whether this version of the compiler made it."""
    withdrawn: str = ""
    """Why a load compiles the model again, if the entry is known to be wrong."""
    size: int
    """In bytes, with the chunks that it shares."""
    pinned: bool
    hits: int
    created: float
    last_used: float
    """Both in seconds since 1970."""
    layer: Path | None
    """The read-only layer that holds it, if it is not in the writable file."""

    @classmethod
    def of(cls, entry: Entry, store: Store, names: Mapping[str, list[str]], count: Count) -> "EntryInfo":
        key = entry.key
        return cls(
            id=entry.id,
            names=tuple(names.get(key.model, ())),
            file=entry.label,
            model=key.model,
            shapes={port.names[0]: port.texts for port in entry.inputs},
            signature=key.signature,
            precision=key.precision,
            storage=key.storage,
            tune=entry.tune,
            device=key.device_name,
            driver=key.driver_version,
            current=key.compiler == compiler_fingerprint(),
            withdrawn=withdrawal_of(entry, lambda: without_weights(entry, store.fetch)),
            size=entry.size,
            pinned=entry.pinned,
            hits=count.times,
            created=entry.created,
            last_used=max(entry.created, count.last),
            layer=store.path if store.origin == "layer" else None,
        )


@dataclass(frozen=True, kw_only=True)
class Stats:
    path: Path
    entries: int
    size: int
    """Of the file, in bytes."""
    max_size: int
    hits: int
    misses: dict[str, int]
    """By the kind of reason."""
    seconds_saved: float
    """Over all hits: what compiling the entry had taken, less what loading it took."""
