"""Acts on a load's resolution. Whatever it builds is encoded, and then takes the path of a hit."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from gpucache import log
from gpucache.build.rebuild import rebuilt, without_binaries
from gpucache.cache.entry import Entry
from gpucache.cache.reasons import NEWER_FORMAT, Reason
from gpucache.cache.reuse import CacheMemo
from gpucache.cache.tiers import warn
from gpucache.cache.withdrawals import withdrawal
from gpucache.errors import CacheMiss
from gpucache.host import EXECUTORS
from gpucache.loading.contents import Contents, open_contents
from gpucache.loading.lookup import Cached, Lookup
from gpucache.loading.resolution import Compile, Hit, Miss, Outcome, Rebuild, Resolution, resolve, resolve_hit
from gpucache.loading.sources import GpumSource
from gpucache_runtime import BinaryRefused, Session
from gpucache_schema import CompiledModel, Payload
from gpucache_schema.codec import Parts, encode_parts, join


class Loaded(NamedTuple):
    session: Session | None
    """None for a device that is absent."""
    parts: Parts
    outcome: Outcome
    compiled_kernels: int


class Loader:
    def __init__(self, lookup: Lookup) -> None:
        self._lookup, self._request, self._tiers, self._timed = lookup, lookup.request, lookup.tiers, lookup.timed
        self._build_lock = ExitStack()
        self._compiled_kernels = 0
        self._miss_counted = False

    def load(self) -> Loaded:
        """Raises CacheMiss. A model that was given a name has it afterwards."""
        log.info("%s: the device is %s", self._subject, self._lookup.device)
        loaded = resolve_hit(self._lookup, self._run) or self._load_in_turn()
        self._announce(loaded)
        name, model = self._request.name, self._lookup.wanted.key.model
        if name and self._tiers.value("names", name) != model:
            self._tiers.write(lambda writer: writer.set("names", {name: model}))
        return loaded

    @property
    def _subject(self) -> str:
        """The model, for a message."""
        source = self._request.file or self._request.compilable
        return repr((source and source.label) or self._request.name or self._lookup.wanted.key.model[:12])

    def _announce(self, loaded: Loaded) -> None:
        outcome, seconds = loaded.outcome, sum(self._timed.seconds.values())
        remark = f" ({outcome.reason})" if outcome.reason else ""
        if outcome.action == "hit":
            log.info("%s: hit in the %s%s, after %.3f s", self._subject, outcome.origin, remark, seconds)
        else:
            log.info("%s: %s in %.1f s, after a miss%s", self._subject, outcome.origin, seconds, remark)

    def _warn_of_withdrawal(self, why: str) -> None:
        warn(f"{self._subject} runs, but is {why}; run `gpucache precompile` on its .tflite file")

    def _load_in_turn(self) -> Loaded:
        """Waits for whoever is building the same entry, and resolves again, as that may have turned it into a hit."""
        wanted = self._lookup.wanted
        with self._build_lock:
            if self._request.compile:
                announce = partial(log.info, "%s: waiting, as another load is compiling it", self._subject)
                with self._timed("wait"):
                    self._build_lock.enter_context(self._tiers.building(wanted.key.id, wanted.recipe.tune, announce))
            return resolve(self._lookup, self._act)

    def _act(self, resolution: Resolution) -> Loaded:
        if isinstance(resolution, Hit):
            self._build_lock.close()  # Those who waited for one build need not take turns to run it.
            return self._run(resolution)
        self._count_miss(resolution.reason)
        doing = {Miss: "giving up", Rebuild: "rebuilding its binaries", Compile: "compiling"}[type(resolution)]
        log.info("%s: miss (%s); %s", self._subject, resolution.reason.text, doing)
        if isinstance(resolution, Miss):
            raise CacheMiss(resolution.reason.text, resolution.obstacle)
        # The memo would hand back the very binaries that were refused.
        memo = CacheMemo(self._tiers, trust_programs=resolution.reason.kind != "refused")
        try:
            if isinstance(resolution, Rebuild):
                return self._rebuild(resolution, memo)
            return self._compile(resolution, memo)
        finally:
            memo.flush()

    def _count_miss(self, reason: Reason) -> None:
        """Once, however many candidates fail to be rebuilt."""
        if not self._miss_counted:
            self._tiers.count(lambda usage: usage.miss(reason.kind))
        self._miss_counted = True

    def _run(self, hit: Hit) -> Loaded:
        if isinstance(hit.candidate, Cached):
            loaded = self._run_cached(hit.candidate, hit.remark)
        else:
            loaded = self._run_file(hit.candidate, hit.remark)
        if hit.withdrawn:
            self._warn_of_withdrawal(hit.remark)
        return loaded

    def _run_file(self, file: GpumSource, remark: str) -> Loaded:
        with file.named_in_errors():
            model, parts = self._fitted(file.entry, file.contents)
            return Loaded(self._bind(model, parts), parts, Outcome("hit", remark, "file", model=model), 0)

    def _read(self, cached: Cached) -> tuple[Contents, bool]:
        """Also whether the entry is now on this machine. One from the remote is stored first, and read from there."""
        if contents := self._lookup.inspected.pop(cached, None):
            return contents, True
        (tier, entry), stored = cached, True
        with self._timed("read"):
            parts = tier.parts(entry)
        if tier.origin == "remote":
            stored = self._store(entry, parts, {})
            if stored and self._tiers.store:
                with self._timed("read"):
                    parts = self._tiers.store.parts(entry)
        return self._decode(entry, parts), stored

    def _run_cached(self, cached: Cached, remark: str) -> Loaded:
        (tier, entry), (contents, stored) = cached, self._read(cached)
        model, parts = self._fitted(entry, contents)
        session = self._bind(model, parts)
        if session and stored and tier.origin != "layer":
            self._keep_recompiled(entry, parts, model, session)
        saved = max(entry.seconds - sum(self._timed.seconds.values()), 0)
        with self._timed("count"):
            self._tiers.count(lambda usage: usage.hit(entry.id, saved))
        return Loaded(session, parts, Outcome("hit", remark, tier.origin, entry.id if stored else "", model), 0)

    def _keep_recompiled(self, entry: Entry, parts: Parts, model: CompiledModel, session: Session) -> None:
        """Store what the driver had to compile, as for a target's entry, so that the next hit is free."""
        programs = list(model.programs)
        for index, (binary_format, binary) in session.recompiled.items():
            programs[index] = replace(programs[index], format=binary_format, binary=Payload.of(binary))
        # Only a better format counts. A driver that never finds its own pipelines would have every load write.
        if any(new.format is not old.format for new, old in zip(programs, model.programs, strict=True)):
            renewed = replace(entry.decode(parts), programs=tuple(programs))
            encoded = encode_parts(renewed)
            self._store(Entry.of(renewed, encoded, entry.label, entry.seconds), encoded, {})

    def _rebuild(self, rebuild: Rebuild, memo: CacheMemo) -> Loaded:
        old = rebuild.candidate.entry
        with self._timed("rebuild"):
            model, kernels = rebuilt(rebuild.candidate.model(), self._lookup.device, memo)
        self._compiled_kernels += kernels
        outcome = Outcome("rebuild", rebuild.reason.text, "rebuilt")
        loaded = self._run_built(model, memo, rebuild.reason, outcome, old.label, old.seconds)
        if why := withdrawal(model):
            self._warn_of_withdrawal(why)
        return loaded

    def _compile(self, resolution: Compile, memo: CacheMemo) -> Loaded:
        request, source = self._request, resolution.source
        with self._timed("compile"):
            from gpucache.compiler import compile_graph

            recipe = source.simplified(self._lookup.wanted.recipe)
            make_graph = partial(source.graph, recipe, request.custom_ops)
            model, kernels = compile_graph(make_graph, recipe, self._lookup.device, memo, request.progress)
        self._compiled_kernels += kernels
        outcome = Outcome("compile", resolution.reason.text, "compiled")
        return self._run_built(model, memo, resolution.reason, outcome, source.label, self._timed.seconds["compile"])

    def _run_built(
        self, built: CompiledModel, memo: CacheMemo, reason: Reason, outcome: Outcome, label: str, seconds: float
    ) -> Loaded:
        with self._timed("encode"):
            encoded = encode_parts(built)
            entry = Entry.of(built, encoded, label, seconds)
        model, parts = self._fitted(entry, self._decode(entry, join(encoded.head, encoded.source)))
        worth_storing = True
        try:
            session = self._bind(model, parts)
        except BinaryRefused as error:
            device = self._lookup.device
            warn(f"{device} refuses its own binaries, so every load builds the kernels from source ({error})")
            model = without_binaries(model)
            session = self._bind(model, parts)
            # Where the cache holds a refused binary already, a new one would only rewrite the file at every load.
            worth_storing = reason.kind != "refused"
        stored = worth_storing and self._store(entry, encoded, memo.programs_in(built))
        outcome = outcome._replace(entry=entry.id if stored else "", model=model)
        return Loaded(session, parts, outcome, self._compiled_kernels)

    def _store(self, entry: Entry, parts: Parts, programs: dict[str, str]) -> bool:
        bad = [failed.entry for failed, why in self._lookup.failed_to_run.items() if why != NEWER_FORMAT]
        with self._timed("store"):
            return self._tiers.put(entry, parts, programs, bad=bad)

    def _decode(self, entry: Entry, parts: Parts) -> Contents:
        with self._timed("decode"):
            return open_contents(parts, entry.decode)

    def _fitted(self, entry: Entry, contents: Contents) -> Contents:
        with self._timed("decode"):
            return Contents(self._lookup.wanted.fitted(entry, contents.model), contents.parts)

    def _bind(self, model: CompiledModel, parts: Parts) -> Session | None:
        """Raises DecodeError for a damaged chunk, and BinaryRefused for a binary that the driver does not take."""
        request = self._request
        with self._timed("bind"):
            if self._lookup.device.absent:
                parts.verify()
                return None
            home, executor, arena = self._lookup.home, request.executor, request.arena
            return Session(model, home, host=EXECUTORS, executor=executor, arena=arena, max_count=request.max_count)
