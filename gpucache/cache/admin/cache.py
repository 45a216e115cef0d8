"""The `Cache` class: what the cache's commands do, for Python."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from gpucache.cache.admin import repair, transfer
from gpucache.cache.admin.info import EntryInfo, Stats
from gpucache.cache.admin.selection import StoredEntry, all_names, select
from gpucache.cache.admin.stale import rebuild_stale
from gpucache.cache.entry import Entry
from gpucache.cache.remote.signing import Signer
from gpucache.cache.settings import Settings, StrPath, check_name, parse_size
from gpucache.cache.sqlite.eviction import evict
from gpucache.cache.sqlite.store import Store
from gpucache.cache.sqlite.usage import Count, Usage
from gpucache.cache.tiers import Tiers, open_writer
from gpucache.errors import CacheError, OptionError
from gpucache_runtime import DeviceSpec, find_device


class Cache(Settings):
    """A cache file with its settings. Pass it to `load` as `cache=`, or look after it with the methods here.

    It holds no file open, and creates none until something is stored. An argument that is left out comes from the
    environment variable of its name, such as GPUCACHE_MAX_SIZE.

    path: The writable file. The default is cache.db in the user's cache folder.
    max_size: Bytes, or a text such as "500MB". The default is 10 GB.
    layers: Read-only cache files, searched in order after the writable one.
    remote: "s3://bucket/prefix", a folder or an HTTP address, searched after those.
    remote_timeout: The seconds that a request to the remote may stall. The default is 5.
    trusted_keys: Public keys, or files of them, whose entries may be pulled and imported.
    allow_unsigned: Push, pull and import without signatures.

    A selector is a name, a model file, the file name that `entries` shows, or an id (six digits are enough).
    """

    def __repr__(self) -> str:
        return f"Cache({str(self.path)!r})"

    def entries(self, *selectors: StrPath) -> list[EntryInfo]:
        """The selected entries, or all, the newest first. Those of the layers are included."""
        Tiers(self).check_layers()
        return self._describe(select(self._stores(), selectors))

    def stats(self, *, reset: bool = False) -> Stats:
        """With `reset`, the hits, the misses and the seconds saved start again from zero afterwards."""
        entries = len(self._stores()[0].query("SELECT 1 FROM entries"))
        counts = Usage(self.path).counts()
        hits = counts.get("hit", Count())
        misses = {key: count.times for key, count in counts.items() if key.startswith("miss:")}
        if reset and counts:
            Usage(self.path).forget(["hit", *misses])
        return Stats(
            path=self.path,
            entries=entries,
            size=self.path.stat().st_size if self.path.exists() else 0,
            max_size=self.max_size,
            hits=hits.times,
            misses={key.removeprefix("miss:"): times for key, times in misses.items()},
            seconds_saved=hits.seconds,
        )

    def prune(self, *, max_size: int | str | None = None, unused_days: float | None = None) -> list[EntryInfo]:
        """Evict down to `max_size` or the cache's own limit, and all that was not used for so many days.

        Pinned entries and those of named models stay. Returns what went.
        """
        if unused_days is not None and not unused_days >= 0:
            raise OptionError(f"unused_days must be a number of days, not {unused_days!r}")
        limit = self.max_size if max_size is None else parse_size(max_size)
        if not (before := self._describe(select(self._stores()[:1], ()))):
            return []
        with open_writer(self.path) as writer:
            gone = evict(writer, limit, unused_since=0 if unused_days is None else time.time() - unused_days * 86400)
        return [info for info in before if info.id in gone]

    def remove(self, selector: StrPath, *more: StrPath) -> list[EntryInfo]:
        """Remove entries, pinned or not. A name goes with the last entry of its model."""
        return self._remove(self._writable([selector, *more]))

    def clear(self) -> list[EntryInfo]:
        """Remove every entry. What the tuner found stays."""
        return self._remove(self._writable([]))

    def pin(self, selector: StrPath, *more: StrPath) -> list[EntryInfo]:
        """Keep entries from being evicted."""
        return self._pin([selector, *more], True)

    def unpin(self, selector: StrPath, *more: StrPath) -> list[EntryInfo]:
        return self._pin([selector, *more], False)

    def check(self, *, fix: bool = False) -> list[repair.Problem]:
        """Check every byte of the cache and its layers. `fix` removes what is damaged from the writable file."""
        Tiers(self).check_layers()
        own, *layers = map(repair.problems, self._stores())
        if fix and own:
            repair.fix(self.path)
        return [replace(problem, fixed=fix) for problem in own] + [problem for layer in layers for problem in layer]

    def rebuild(self, *, device: DeviceSpec = None) -> list[EntryInfo]:
        """After a driver update, give this device's entries new binaries. No model file is needed."""
        with Tiers(self, must_write=True) as tiers:
            found = find_device(device)
            return self._own([entry for each in (found, *found.fallbacks()) for entry in rebuild_stale(tiers, each)])

    def export(self, path: StrPath, *selectors: StrPath, key: StrPath | None = None) -> list[EntryInfo]:
        """Write the selected entries, or all, to a new cache file, signed with the private key in the file `key`."""
        chosen, names = self._outgoing(selectors)
        transfer.export(path, chosen, names, Signer(key))
        return self._describe(chosen)

    def import_(self, path: StrPath, *, name: str | None = None) -> list[EntryInfo]:
        """Copy in the entries of an export, a cache or a .gpum file. `name` names its only model."""
        if name is not None:
            check_name(name)
        return self._own(transfer.import_file(self, path, name))

    def push(self, *selectors: StrPath, key: StrPath | None = None, force: bool = False) -> list[EntryInfo]:
        """Sign the selected entries, or all, and upload them with their names.

        A name is not moved back to a model that it has left, and a better tuned entry is not replaced, unless `force`
        is given. That overwrites whatever the remote has of them.
        """
        chosen, names = self._outgoing(selectors)
        return self._describe(transfer.push(self, chosen, names, Signer(key), force))

    def pull(self, *selectors: StrPath, device: DeviceSpec = None) -> list[EntryInfo]:
        """Download the entries of these names or model files, or all. With `device`, only those for its hardware."""
        return self._own(transfer.pull(self, selectors, None if device is None else find_device(device)))

    def _stores(self) -> list[Store]:
        return Tiers(self).local

    def _writable(self, selectors: Sequence[StrPath]) -> list[StoredEntry]:
        stores = self._stores()
        chosen = select(stores if selectors else stores[:1], selectors)
        own = [stored for stored in chosen if stored.store is stores[0]]
        if chosen and not own:
            raise CacheError(f"that entry lies in the read-only layer {chosen[0].store.path}")
        return own

    def _outgoing(self, selectors: Sequence[StrPath]) -> tuple[list[StoredEntry], dict[str, str]]:
        Tiers(self).check_layers()
        stores = self._stores()
        by_effort = sorted(select(stores, selectors), key=lambda stored: stored.entry.effort)
        best = {stored.entry.id: stored for stored in by_effort}
        if not best:
            raise CacheError(f"the cache {self.path} is empty; run `gpucache precompile` first")
        models = {stored.entry.key.model for stored in best.values()}
        return list(best.values()), {name: model for name, model in all_names(stores).items() if model in models}

    def _remove(self, chosen: list[StoredEntry]) -> list[EntryInfo]:
        described = self._describe(chosen)
        if chosen:
            with open_writer(self.path) as writer:
                writer.remove([stored.entry.id for stored in chosen], "removed")
                gone = {entry.key.model for _, entry in chosen if not writer.store.entries(entry.key.model)}
                writer.set("names", {name: None for name, model in writer.store.names().items() if model in gone})
        return described

    def _pin(self, selectors: Sequence[StrPath], pinned: bool) -> list[EntryInfo]:
        chosen = self._writable(selectors)
        with open_writer(self.path) as writer:
            writer.pin([stored.entry.id for stored in chosen], pinned)
        return [replace(info, pinned=pinned) for info in self._describe(chosen)]

    def _own(self, entries: Iterable[Entry]) -> list[EntryInfo]:
        store = self._stores()[0]
        return self._describe([StoredEntry(store, stored) for entry in entries for stored in store.exact(entry.key)])

    def _describe(self, chosen: Iterable[StoredEntry]) -> list[EntryInfo]:
        names, counts = defaultdict(list), Usage(self.path).counts()
        for name, model in sorted(all_names(self._stores()).items()):
            names[model].append(name)
        return [EntryInfo.of(entry, store, names, counts.get(entry.id, Count())) for store, entry in chosen]
