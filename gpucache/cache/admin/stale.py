"""Renews the entries that a driver update has left behind."""

from dataclasses import replace

from gpucache.build.rebuild import rebuilt
from gpucache.cache.entry import Entry
from gpucache.cache.reuse import CacheMemo
from gpucache.cache.tiers import Tiers
from gpucache.errors import CacheError
from gpucache_runtime import Device, DeviceError
from gpucache_schema import DecodeError
from gpucache_schema.codec import encode_parts
from gpucache_schema.device import lacking_features


def rebuild_stale(tiers: Tiers, device: Device) -> list[Entry]:
    """Rebuild each entry of this hardware that has no like for the present driver. The old entries stay."""
    here, entries, failures = vars(device.target.identity), [], []
    stored = [(store, entry) for store in tiers.local for entry in store.select()]
    for store, old in sorted(stored, key=lambda pair: (-pair[1].effort, -pair[1].created)):
        key = old.key._replace(**here)
        serving = {key}
        if not lacking_features(old.key.host_architecture, key.host_architecture):
            serving.add(key._replace(host_architecture=old.key.host_architecture))
        found = (entry for tier in tiers.local for candidate in serving for entry in tier.exact(candidate))
        like = [entry for entry in found if entry.effort >= old.effort]
        if like or old.key.hardware != key.hardware:
            continue
        try:
            memo = CacheMemo(tiers)
            model, _ = rebuilt(old.decode(store.parts(old)), device, memo)
            parts = encode_parts(model)
            entries.append(replace(Entry.of(model, parts, old.label, old.seconds), pinned=old.pinned))
            tiers.put(entries[-1], parts, memo.programs_in(model))
        except (DecodeError, DeviceError) as error:
            failures.append(f"{old.id} ({old.label}): {error}")
    if failures:
        raise CacheError(f"{len(failures)} entries cannot be rebuilt, though any others were: {'; '.join(failures)}")
    return entries
