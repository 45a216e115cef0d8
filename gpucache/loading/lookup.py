"""Finds the entries that could serve a request, and says why there is none."""

from collections.abc import Iterator, Sequence, Set
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

from gpucache.cache import reasons
from gpucache.cache.chunks import without_weights
from gpucache.cache.dependencies import lacking
from gpucache.cache.entry import Entry
from gpucache.cache.key import DEVICE_PARTS
from gpucache.cache.reasons import Reason
from gpucache.cache.sqlite.store import TOMBSTONES, Store
from gpucache.cache.tier import Tier
from gpucache.cache.tiers import Tiers
from gpucache.cache.wanted import Wanted
from gpucache.cache.withdrawals import withdrawal, withdrawal_of
from gpucache.errors import CacheError
from gpucache.loading.contents import Contents, open_contents
from gpucache.loading.request import Request
from gpucache.loading.sources import COMPILER_MODULES, GpumSource
from gpucache.loading.stopwatch import Stopwatch
from gpucache_runtime import BinaryRefused, Device
from gpucache_schema import CompiledModel, Error, NewerFormatError, Recipe


class Cached(NamedTuple):
    tier: Tier
    entry: Entry

    def model(self) -> CompiledModel:
        return self.entry.decode(self.tier.parts(self.entry))


Candidate: TypeAlias = Cached | GpumSource


class Lookup:
    """One request against the tiers, for one device. A candidate that has failed is not offered again."""

    def __init__(
        self, request: Request, recipe: Recipe, device: Device, asked: Device, tiers: Tiers, timed: Stopwatch
    ) -> None:
        self.request, self.device, self.tiers, self.timed = request, device, tiers, timed
        self._asked = asked
        self.home = asked.home_for(device)
        """What the session is opened on. A faster driver's entry may serve the device that was asked for."""
        self.wanted = Wanted(recipe, device.target.identity, request.ranges)
        self.failed_to_run: dict[Candidate, Reason] = {}
        self.failed_to_rebuild: dict[Candidate, Error] = {}
        self.inspected: dict[Cached, Contents] = {}
        """An entry that has been decoded already, to see whether it is withdrawn."""
        self._withdrawals: dict[Candidate, str] = {}

    def on(self, device: Device) -> "Lookup":
        """The same for another device. An entry that is withdrawn there is a reason for a miss here too."""
        other = Lookup(self.request, self.wanted.recipe, device, self._asked, self.tiers, self.timed)
        other._withdrawals = self._withdrawals
        return other

    @cached_property
    def obstacle(self) -> str:
        """Why the model may not be compiled for this device. Empty if it may."""
        return self.request.obstacle or self.device.compiler.obstacle(self.device.adapter)

    def entries(self) -> list[Entry]:
        """All that the tiers have of the model, for whatever device."""
        return [entry for _, entry in self._all(self._every_tier())]

    def runnable(self) -> Iterator[Candidate]:
        """What can run as it is, the best first. Each place is asked only if those before it led to nothing."""
        return (candidate for candidate in self._matching() if candidate not in self.failed_to_run)

    def rebuildable(self) -> Iterator[Candidate]:
        """What may lack nothing but good binaries. Other hardware's entries do only where compiling is impossible."""
        candidates: list[Candidate] = [self.request.file] if self.request.file else []
        candidates += [failed for failed, why in self.failed_to_run.items() if why.kind in ("damaged", "refused")]
        stale = self._within(self._every_tier(), DEVICE_PARTS | {"compiler", "range"})
        if not self.obstacle:
            own = (cached for cached in stale if cached.entry.key.hardware == self.wanted.key.hardware)
            stale = list(filter(self._is_welcome, own))
        return (candidate for candidate in [*candidates, *stale] if candidate not in self.failed_to_rebuild)

    def withdrawal(self, candidate: Candidate) -> str:
        """Why it is known to be wrong. Empty if it is not."""
        if isinstance(candidate, GpumSource):
            with candidate.named_in_errors():
                return withdrawal(candidate.model())
        if candidate not in self._withdrawals:
            self._withdrawals[candidate] = withdrawal_of(candidate.entry, partial(self._inspect, candidate))
        return self._withdrawals[candidate]

    def _inspect(self, cached: Cached) -> CompiledModel:
        """Most entries that are inspected then run, so the last local one is kept for that."""
        tier, entry = cached
        if tier.origin == "remote":
            return without_weights(entry, tier.fetch)
        self.inspected = {cached: open_contents(tier.parts(entry), entry.decode)}
        return self.inspected[cached].model

    def reject(self, candidate: Candidate, error: Error) -> None:
        """Note that a candidate could not be run. Damage to the file that the caller named is an error."""
        if isinstance(error, BinaryRefused):
            self.failed_to_run[candidate] = reasons.refused(error)
        elif isinstance(candidate, Cached) and isinstance(error, NewerFormatError):
            self.failed_to_run[candidate] = reasons.NEWER_FORMAT
        elif isinstance(candidate, Cached):
            self.failed_to_run[candidate] = self._diagnose(candidate, error)
        else:
            raise error

    def reason(self) -> Reason:
        """Why nothing can run as it is."""
        file = self.request.file
        if file and self._differs(file.entry):
            return reasons.nearest(self.wanted, [file.entry])
        if self.failed_to_run:
            return next(iter(self.failed_to_run.values()))
        if why := next(filter(None, self._withdrawals.values()), None):
            return Reason("withdrawn", why)
        kind, text = self._nearest_reason()
        return Reason(kind, "; ".join([text, *self.tiers.left_out()]))

    def _matching(self) -> Iterator[Candidate]:
        file, local = self.request.file, self.tiers.local
        if file and not self._differs(file.entry):
            yield file
        for store in local:
            exact = self.tiers.ask(store, store.exact, self.wanted.key) or ()
            yield from (Cached(store, entry) for entry in exact if not self.wanted.differences(entry))
        for tolerated in ({"compiler"}, {"compiler", "range"}):
            for tiers in (local, self.tiers.remote):
                yield from filter(self._is_welcome, self._within(tiers, tolerated))
        if self.obstacle:  # An upgrade must not break a deployed cache.
            yield from self._within(self._every_tier(), {"compiler", "range"})
        self.tiers.report_rejected()

    def _differs(self, entry: Entry) -> bool:
        return bool(self.wanted.differences(entry) - {"range"})

    def _is_welcome(self, cached: Cached) -> bool:
        """Another version's entry is, unless it is withdrawn or to be renewed."""
        is_ours = cached.entry.key.compiler == self.wanted.key.compiler
        return is_ours or not (self.withdrawal(cached) or self.request.renews)

    def _diagnose(self, cached: Cached, error: Error) -> Reason:
        tier, entry = cached
        if isinstance(error, CacheError):
            self.tiers.give_up(tier, error)
        elif tier.origin == "remote":
            self.tiers.give_up(tier, CacheError(f"the remote's entry {entry.id} cannot be used: {error}"))
        if not isinstance(tier, Store):
            return Reason("remote", f"the remote's entry cannot be used: {error}")
        if isinstance(error, CacheError) and not self.tiers.corrupt:
            return Reason("unreadable", str(error))
        if self.tiers.ask(tier, tier.exact, entry.key) == []:
            return Reason("evicted", "evicted while it was being read")
        return Reason("damaged", f"damaged: {error}")

    def _nearest_reason(self) -> Reason:
        if self.tiers.corrupt:
            return reasons.CORRUPT
        entries = [entry for entry in self.entries() if self._differs(entry)]
        if why := self.tiers.value(TOMBSTONES, self.wanted.key.id):
            return Reason(why, why)
        if entries:
            return reasons.nearest(self.wanted, entries)
        return reasons.OTHER_WEIGHTS if self._knows_architecture() else reasons.NEW

    def _knows_architecture(self) -> bool:
        def exists(condition: str, *values: str) -> bool:
            statement = f"SELECT 1 FROM entries WHERE {condition} LIMIT 1"
            return any(self.tiers.ask(store, store.query, statement, *values) for store in self.tiers.local)

        # Finding the architecture means reading the model, which an empty cache need not wait for.
        source = self.request.compilable
        if not source or lacking(*COMPILER_MODULES) or not exists("architecture != ''"):
            return False
        return exists("architecture = nullif(?, '') AND model != ?", source.architecture, source.digest)

    def _every_tier(self) -> list[Tier]:
        return [*self.tiers.local, *self.tiers.remote]

    def _all(self, tiers: Sequence[Tier]) -> list[Cached]:
        model = self.wanted.key.model
        return [Cached(tier, entry) for tier in tiers for entry in self.tiers.ask(tier, tier.entries, model) or ()]

    def _within(self, tiers: Sequence[Tier], tolerated: Set[str]) -> list[Cached]:
        """Entries that differ only in tolerated parts: this hardware's and compiler's first, exact ones, the newest."""
        ours = self.wanted.key

        def rank(cached: Cached) -> tuple[bool, bool, bool, float]:
            key, ranged = cached.entry.key, "range" in self.wanted.differences(cached.entry)
            return key.hardware != ours.hardware, key.compiler != ours.compiler, ranged, -cached.entry.created

        close = [cached for cached in self._all(tiers) if self.wanted.differences(cached.entry) <= tolerated]
        return sorted((cached for cached in close if cached not in self.failed_to_run), key=rank)
