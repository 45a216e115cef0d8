"""The one decision of a load: hit, rebuild, compile or miss."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias, TypeVar

from gpucache.cache import reasons
from gpucache.cache.reasons import Reason
from gpucache.cache.wanted import Uncovered
from gpucache.errors import CacheError
from gpucache.loading.lookup import Cached, Candidate, Lookup
from gpucache.loading.sources import Compilable
from gpucache_runtime import BinaryRefused, DeviceError
from gpucache_schema import CompiledModel, DecodeError

T = TypeVar("T")


class Hit(NamedTuple):
    """Run the candidate as it is."""

    candidate: Candidate
    remark: str
    withdrawn: bool = False


class Rebuild(NamedTuple):
    """Build new binaries from the candidate's stored source."""

    candidate: Candidate
    reason: Reason


class Compile(NamedTuple):
    """Compile the model from its file or its graph."""

    source: Compilable
    reason: Reason


class Miss(NamedTuple):
    """Nothing can be done."""

    obstacle: str
    reason: Reason


Resolution: TypeAlias = Hit | Rebuild | Compile | Miss


class Outcome(NamedTuple):
    """What came of a resolution. The texts are those of `gpucache.Report`."""

    action: str
    reason: str
    origin: str = ""
    entry: str = ""
    model: CompiledModel | None = None
    """What the driver is given, once there is such a model."""


def resolve(lookup: Lookup, attempt: Callable[[Resolution], T]) -> T:
    """What `attempt` makes of the best resolution.

    Damage and a driver's refusal show only when a candidate is used. If `attempt` fails so, the next best is tried.
    """
    while (result := resolve_hit(lookup, attempt)) is None:
        with lookup.timed("lookup"):
            resolution = _best_without_hit(lookup)
        if not isinstance(resolution, Rebuild):
            return attempt(resolution)
        try:
            return attempt(resolution)
        except (DecodeError, DeviceError, CacheError, Uncovered) as error:
            lookup.failed_to_rebuild[resolution.candidate] = error
    return result


def resolve_hit(lookup: Lookup, attempt: Callable[[Hit], T]) -> T | None:
    """The first half of `resolve`. It gives None if nothing runs as it is, and does not work out why."""
    while hit := best_hit(lookup):
        try:
            return attempt(hit)
        except Uncovered:
            continue
        except (DecodeError, BinaryRefused, CacheError) as error:
            lookup.reject(hit.candidate, error)
    return None


def best_hit(lookup: Lookup) -> Hit | None:
    with lookup.timed("lookup"):
        candidate = next(lookup.runnable(), None)
    if candidate is None:
        return None
    if why := lookup.withdrawal(candidate):
        return Hit(candidate, why, withdrawn=True)
    foreign = isinstance(candidate, Cached) and candidate.entry.key.compiler != lookup.wanted.key.compiler
    return Hit(candidate, reasons.OTHER_COMPILER.text if foreign else "")


def _best_without_hit(lookup: Lookup) -> Rebuild | Compile | Miss:
    request, reason = lookup.request, lookup.reason()
    if request.compile and (candidate := next(lookup.rebuildable(), None)):
        return Rebuild(candidate, reason)
    if request.compilable and not lookup.obstacle:
        return Compile(request.compilable, reason)
    # Where only the device's compiler is missing, installing that is the way out.
    errors = list(lookup.failed_to_rebuild.values()) if request.obstacle else []
    return Miss(f"it cannot be rebuilt: {errors[-1]}" if errors else lookup.obstacle, reason)
