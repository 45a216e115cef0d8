"""The cache as one load sees it: the writable file, the read-only layers under it, and the remote.

Nothing here fails a load. A tier that raises is reported in one warning and left out from then on.
"""

import os
import warnings
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from gpucache.cache.dependencies import require_writer
from gpucache.cache.entry import Entry
from gpucache.cache.key import digest_of
from gpucache.cache.settings import Settings
from gpucache.cache.sqlite import database
from gpucache.cache.sqlite.store import Store
from gpucache.cache.sqlite.usage import Usage
from gpucache.cache.tier import Tier
from gpucache.errors import CacheError, CacheWarning
from gpucache_schema.codec import Parts

if TYPE_CHECKING:
    from gpucache.cache.remote.objects import Remote
    from gpucache.cache.sqlite.writer import Writer

T = TypeVar("T")


def warn(message: object) -> None:
    warnings.warn(str(message), CacheWarning, stacklevel=2)


def open_writer(path: Path) -> AbstractContextManager["Writer"]:
    """It is imported on use: the small install lacks its libraries, and can still load, list and check."""
    require_writer()
    from gpucache.cache.sqlite.writer import writing

    return writing(path)


class Tiers:
    """Without settings it is empty. `must_write` makes a failed write an error, and `read_only` counts nothing."""

    def __init__(self, settings: Settings | None, *, must_write: bool = False, read_only: bool = False) -> None:
        self.settings = settings
        self._must_write, self._read_only = must_write, read_only
        self.store = Store(settings.path, writable=True) if settings else None
        layers = [Store(path, writable=False) for path in settings.layers] if settings else []
        self.local = [self.store, *layers] if self.store else []
        self._write_error: CacheError | None = None
        self.corrupt = False
        self._failed: dict[Tier, CacheError] = {}
        self._unopened: list[str] = []
        self._warned: set[str] = set()
        self._connections = ExitStack()

    def __enter__(self) -> Self:
        for store in self.local:
            self._connections.enter_context(store)
        self.check_layers()
        return self

    def __exit__(self, *_: object) -> None:
        self._connections.close()

    def check_layers(self) -> None:
        """A layer that is not there would read as empty, and is most likely a mistyped path."""
        for layer in self.local[1:]:
            if not os.path.exists(layer.path):
                self._failed[layer] = CacheError(f"the layer {layer.path} does not exist")
                warn(f"{self._failed[layer]}; check GPUCACHE_LAYERS or layers=")

    def left_out(self) -> list[str]:
        """Why layers or the remote were not searched, for the reason of a miss."""
        return [str(error) for tier, error in self._failed.items() if tier is not self.store] + self._unopened

    @cached_property
    def remote(self) -> list["Remote"]:
        """The remote, if one is set and can be used."""
        if not (self.settings and self.settings.remote):
            return []
        from gpucache.cache.remote.objects import Remote

        try:
            return [Remote(self.settings)]
        except CacheError as error:
            self._unopened.append(str(error))
            self._warn(error)
            return []

    def ask(self, tier: Tier, question: Callable[..., T], *arguments: Any) -> T | None:
        """`question(*arguments)`, or None if the tier has failed."""
        try:
            return None if tier in self._failed else question(*arguments)
        except CacheError as error:
            self.give_up(tier, error)
            return None

    def report_rejected(self) -> None:
        """Warn that the remote has entries that cannot be trusted."""
        for remote in self.remote:
            for error in remote.rejected[:1]:
                self._warn(error)

    def give_up(self, tier: Tier, error: CacheError) -> None:
        self._failed[tier] = error
        self.corrupt |= isinstance(error, database.CorruptCache)
        if tier is not self.store or not (self._must_write or self.corrupt):  # Else the next write reports it.
            self._warn(error)

    def value(self, table: str, key: str) -> str | None:
        """From the first file that has it."""
        values = (self.ask(store, store.value, table, key) for store in self.local)
        return next((value for value in values if value is not None), None)

    def count(self, event: Callable[[Usage], None]) -> None:
        if self.store and self.store not in self._failed and not self._read_only:
            event(Usage(self.store.path))

    @contextmanager
    def building(self, entry_id: str, tune: str, before_waiting: Callable[[], None]) -> Iterator[None]:
        """Wait for whoever is building the same thing. Where no lock is to be had, each builds its own."""
        if self.store and (self._must_write or not os.path.exists(self.store.path)):
            self.write(lambda _: None)  # Creates the file, or says why not before the work is done.
        with ExitStack() as stack:
            if self.store and self._writable():
                from gpucache.cache.sqlite.locks import locked

                with suppress(CacheError):
                    stack.enter_context(locked(self.store.path, digest_of(entry_id, tune), before_waiting, tidy=True))
            yield

    def put(
        self,
        entry: Entry,
        parts: Parts,
        programs: Mapping[str, str] = {},
        *,
        bad: Container[Entry] = (),
        spare: Iterable[str] = (),
    ) -> bool:
        """Store an entry and make room for it. It does not replace a better tuned one, unless that is among `bad`."""

        def change(writer: "Writer") -> None:
            from gpucache.cache.sqlite.eviction import evict

            assert self.settings
            if entry.size > self.settings.max_size:
                raise CacheError(
                    f"the model takes {entry.size} bytes, and the cache's limit is {self.settings.max_size};"
                    " raise GPUCACHE_MAX_SIZE"
                )
            if not any(old.effort > entry.effort and old not in bad for old in writer.store.exact(entry.key)):
                writer.put(replace(entry, seal=""), parts, programs)
                evict(writer, self.settings.max_size, spare={entry.id, *spare})

        return self.write(change)

    def write(self, change: Callable[["Writer"], None]) -> bool:
        """Make a change, in a new file if the present one proves corrupt. False, after a warning, if that fails."""
        if not self.store:
            return False
        try:
            if self._writable():
                self._write(self.store, change)
        except CacheError as error:
            self._write_error = error
        return self._writable()

    def _write(self, store: Store, change: Callable[["Writer"], None]) -> None:
        from gpucache.cache.sqlite.writer import set_aside, writing

        if not isinstance(self._failed.get(store), database.CorruptCache):
            with suppress(database.CorruptCache):
                with writing(store.path) as writer:
                    change(writer)
                return
        store.disconnect()  # Windows renames no file that is open.
        set_aside(store.path)
        self._failed.pop(store, None)
        with writing(store.path) as writer:
            change(writer)

    def _writable(self) -> bool:
        failure = self.store and self._failed.get(self.store)
        if failure and not isinstance(failure, database.CorruptCache):
            self._write_error = failure
        try:
            require_writer()
        except CacheError as error:
            self._write_error = error
        if self._write_error and self._must_write:
            raise self._write_error
        if self._write_error:
            self._warn(self._write_error)
        return not self._write_error

    def _warn(self, error: CacheError) -> None:
        if str(error) not in self._warned:
            self._warned.add(str(error))
            warn(f"{error}. The load goes on")
