"""Moving entries between a cache and a file or the remote."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from gpucache.cache.admin.outputs import replacing
from gpucache.cache.admin.selection import StoredEntry, file_digest
from gpucache.cache.entry import Entry
from gpucache.cache.key import Key
from gpucache.cache.remote.naming import plan_moves
from gpucache.cache.remote.objects import Remote
from gpucache.cache.remote.signing import Signer, Trust
from gpucache.cache.settings import Settings, StrPath, full_path, label_of
from gpucache.cache.sqlite import database
from gpucache.cache.sqlite.store import Store
from gpucache.cache.tier import Tier
from gpucache.cache.tiers import Tiers, open_writer, warn
from gpucache.containers.reading import open_model
from gpucache.errors import CacheError
from gpucache_runtime import Device
from gpucache_schema import CompiledModel, DecodeError, Recipe
from gpucache_schema.codec import IDENTIFIER, Parts, decode_parts, split


def export(destination: StrPath, chosen: Sequence[StoredEntry], names: Mapping[str, str], signer: Signer) -> None:
    """Write a cache file that holds just these entries and their names."""
    path = full_path(destination)
    if database.beside(path, "-locks").exists() or any(store.path == path for store, _ in chosen):
        raise CacheError(f"{path} is a cache in use, which an export would replace; choose another name")
    with replacing(path, only=database.APPLICATION_ID.to_bytes(4)) as draft, open_writer(draft) as writer:
        for store, entry in chosen:
            with _reading(store, entry) as parts:
                writer.put(signer.entry(entry), parts)
        writer.set("names", names, {name: signer.name(name, model) for name, model in names.items()})


def import_file(settings: Settings, source: StrPath, name: str | None) -> list[Entry]:
    """Copy in an export, another cache or a .gpum file. Every seal is checked before anything is written."""
    path, trust = full_path(source), Trust(settings)
    with database.as_cache_error(path), path.open("rb") as file:
        identifier = file.read(8)[4:]
    if identifier == IDENTIFIER:
        return _import_gpum(settings, source, name)
    with Store(path, writable=False) as store:
        if store.query("SELECT 1 FROM sqlite_master WHERE type = 'view'"):
            raise CacheError(f"{path} holds SQL views, which no cache does; export it again")
        entries, names = store.select(), store.names()
        if len(entries) != len(store.query("SELECT 1 FROM entries")) or not entries:
            raise CacheError(f"{path} is damaged or holds no entries; export it again")
        for entry in entries:
            trust.entry(entry)
        seals = {row["key"]: row["seal"] for row in store.query("SELECT key, seal FROM names")}
        for known, model in names.items():
            trust.name(known, model, seals[known])
        return _take(settings, store, entries, names | _naming(name, entries))


def push(
    settings: Settings, chosen: Sequence[StoredEntry], names: Mapping[str, str], signer: Signer, force: bool
) -> list[StoredEntry]:
    if not (signer or settings.allow_unsigned):
        raise CacheError("pushing needs a signing key; make one with `gpucache keygen`, or allow unsigned entries")
    remote, pushed = Remote(settings, create=True), []
    if remote.bucket.read_only:
        raise CacheError(f"{remote.bucket.label} is read-only; push to the bucket or the folder that it serves")
    moves = plan_moves(remote, names, signer, force)
    for store, entry in chosen:
        with _reading(store, entry) as parts:
            if remote.push(signer.entry(entry), parts, force=force):
                pushed.append(StoredEntry(store, entry))
    for model in {entry.key.model for _, entry in chosen}:
        remote.reindex(model)
    remote.push_names({name: move.record for name, move in moves.items()})
    for name in (name for name, move in moves.items() if move.refused):
        warn(
            f"the name {name!r} was not pushed, as it has moved on to a newer model on the remote; "
            "pull it to follow, or push with --force (force=True) to move it back for the whole fleet"
        )
    return pushed


def pull(settings: Settings, selectors: Sequence[StrPath], device: Device | None) -> list[Entry]:
    remote = Remote(settings)
    names, models = _on_remote(remote, selectors)
    entries = [entry for model in models for entry in remote.entries(model)]
    if device:
        hardware = {Key.of(Recipe(), each.target.identity).hardware for each in (device, *device.fallbacks())}
        entries = [entry for entry in entries if entry.key.hardware in hardware]
    present = {entry.key.model for entry in entries}
    if remote.rejected and not (entries and (not selectors or present == set(models))):
        raise remote.rejected[0]
    for selector, model in zip(selectors, models, strict=False):
        if model not in present:
            raise CacheError(f"the remote {remote.bucket.label} has no entry of {str(selector)!r} to pull")
    for error in remote.rejected:
        warn(error)
    return _take(settings, remote, entries, {name: model for name, model in names.items() if model in present})


def _on_remote(remote: Remote, selectors: Sequence[StrPath]) -> tuple[dict[str, str], list[str]]:
    """The names among the selectors, and each selector's model."""
    if not selectors:
        if remote.bucket.read_only:
            raise CacheError("an HTTP remote cannot be listed; give the names or the model files to pull")
        return remote.names(), remote.models()
    names, models = {}, []
    for selector in map(str, selectors):
        if model := remote.named(selector):
            names[selector] = model
        elif not os.path.isfile(selector):
            raise CacheError(f"{selector!r} is neither a name on the remote {remote.bucket.label} nor a model file")
        models.append(model or file_digest(selector))
    return names, models


def _import_gpum(settings: Settings, source: StrPath, name: str | None) -> list[Entry]:
    if not settings.allow_unsigned:
        raise CacheError(f"{source} is a .gpum file, which has no signature; allow unsigned entries to import it")
    parts = split(open_model(source))
    entry = Entry.of(decode_parts(parts, CompiledModel), parts, label_of(source), 0)
    with Tiers(settings, must_write=True) as tiers:
        tiers.put(entry, parts)
        tiers.write(lambda writer: writer.set("names", _naming(name, [entry])))
    return [entry]


def _naming(name: str | None, entries: Iterable[Entry]) -> dict[str, str]:
    models = {entry.key.model for entry in entries}
    if name and len(models) > 1:
        raise CacheError(f"a name stands for one model, and the file holds {len(models)}")
    return {name: models.pop()} if name else {}


def _take(settings: Settings, tier: Tier, entries: list[Entry], names: Mapping[str, str]) -> list[Entry]:
    """Names come last, so that each keeps leading to a model that is there."""
    ids = {entry.id for entry in entries}
    with Tiers(settings, must_write=True) as tiers:
        for entry in entries:
            with _reading(tier, entry) as parts:
                tiers.put(replace(entry, pinned=False), parts, spare=ids)
        tiers.write(lambda writer: writer.set("names", names))
    return entries


@contextmanager
def _reading(tier: Tier, entry: Entry) -> Iterator[Parts]:
    try:
        parts = tier.parts(entry)
        entry.decode(parts)
        yield parts
    except DecodeError as error:
        fix = "precompile it again at its source"
        raise CacheError(f"the entry {entry.id} cannot be copied: {error}; {fix}") from error
