"""What a load would do, without doing it."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from gpucache.cache import reasons
from gpucache.errors import CacheError, CacheMiss
from gpucache.loading.request import Request
from gpucache.report import Report
from gpucache_schema import DecodeError


def forecast(open_request: Callable[[], AbstractContextManager[Request]]) -> Report:
    try:
        with open_request() as request:
            return _forecast(request)
    except CacheMiss as unknown_name:
        return Report(hit=False, reason=unknown_name.reason)


def _forecast(request: Request) -> Report:
    search, file, device = request.search, request.file, str(request.device)
    if file and not search.wanted.differences(file.entry):
        with file.named_in_errors():
            file.contents.parts.verify()
        return Report(hit=True, origin="file", tune=file.entry.tune, device=device)
    for found in search.usable(request.may_compile):
        tier, entry = found
        try:
            parts = tier.parts(entry)
            entry.decode(parts)
            parts.verify()
        except (DecodeError, CacheError) as error:
            search.fail(found, error)
        else:
            reason = search.remark(entry)
            return Report(hit=True, reason=reason, origin=tier.origin, entry=entry.id, tune=entry.tune, device=device)
    miss = reasons.nearest_miss(search.wanted, [file.entry]) if file else search.miss()
    return Report(hit=False, reason=miss.text, device=device)
