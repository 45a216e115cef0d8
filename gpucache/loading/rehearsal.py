"""Goes through a load without the driver, and changes nothing. Every byte that the load would use is checked."""

from functools import partial

from gpucache.build.rebuild import check_fit, without_binaries
from gpucache.cache.wanted import Wanted
from gpucache.loading.lookup import Lookup
from gpucache.loading.resolution import Compile, Hit, Miss, Outcome, Rebuild, Resolution, resolve
from gpucache.loading.sources import GpumSource
from gpucache_schema.codec import encode_parts


def rehearse(lookup: Lookup) -> Outcome:
    return resolve(lookup, partial(_check, lookup))


def _check(lookup: Lookup, resolution: Resolution) -> Outcome:
    match resolution:
        case Hit():
            return _check_hit(lookup.wanted, resolution)
        case Rebuild(candidate, reason):
            model = candidate.model()
            check_fit(lookup.wanted.fitted(candidate.entry, model), lookup.device)
            encode_parts(without_binaries(model)).verify()
            return Outcome("rebuild", reason.text)
        case Compile(_, reason):
            return Outcome("compile", reason.text)
        case Miss(_, reason):
            return Outcome("miss", reason.text)


def _check_hit(wanted: Wanted, hit: Hit) -> Outcome:
    if isinstance(hit.candidate, GpumSource):
        file = hit.candidate
        with file.named_in_errors():
            file.contents.parts.verify()
        return Outcome("hit", hit.remark, "file", model=wanted.fitted(file.entry, file.contents.model))
    tier, entry = hit.candidate
    parts = tier.parts(entry)
    model = wanted.fitted(entry, entry.decode(parts))
    parts.verify()
    return Outcome("hit", hit.remark, tier.origin, entry.id, model)
