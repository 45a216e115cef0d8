"""Which driver's entry serves a load, where several drivers see the hardware.

That of the device which was asked for does if it can. Another driver is started only if the request needs it, if the
first cannot compile, or if the cache has entries that may be its own.
"""

from gpucache.build.rebuild import check_fit
from gpucache.cache.tiers import Tiers
from gpucache.errors import UnsupportedError
from gpucache.loading.lookup import Candidate, Lookup
from gpucache.loading.request import Request
from gpucache.loading.resolution import best_hit
from gpucache.loading.stopwatch import Stopwatch
from gpucache_runtime import Device, find_device
from gpucache_runtime.device import best_matches, find_device_for
from gpucache_runtime.device_text import left_to_us
from gpucache_runtime.drivers.registry import drivers
from gpucache_schema import Error


def best_lookup(request: Request, tiers: Tiers, timed: Stopwatch) -> Lookup:
    with timed("key"):
        recipe = request.whole_recipe(tiers)
    with timed("device"):
        if request.file:
            model = request.file.model()
            asked = find_device_for(model, request.device)
            device = asked.suited_to(model)
        else:
            asked = find_device(request.device)
            device = asked if request.suits(asked) else _suited(request, asked)
    first = Lookup(request, recipe, device, asked, tiers, timed)
    if request.file or best_hit(first) or not _worth_asking_others(first):
        return first
    with timed("device"):
        others = list(map(first.on, _others(first)))
    return max([first, *others], key=_prospects)


def _suited(request: Request, asked: Device) -> Device:
    """For a request that does not suit the device. Raises UnsupportedError where its driver cannot make do."""
    if asked.driver.interchangeable:
        return next(filter(request.suits, asked.fallbacks()), asked)
    if (wanted := left_to_us(request.device)) and (found := next(filter(request.suits, best_matches(wanted)), None)):
        return found
    if unsupported := request.unsupported(asked):
        raise UnsupportedError(f"{asked} cannot have {unsupported}; use an OpenCL device")
    return asked


def _worth_asking_others(first: Lookup) -> bool:
    if not left_to_us(first.request.device) and not (first.obstacle and first.device.driver.interchangeable):
        return False
    lacks_compiler = first.obstacle and not first.request.obstacle
    with first.timed("lookup"):
        platforms = {entry.key.platform_name for entry in first.entries()}
    return bool(lacks_compiler or platforms - {first.wanted.key.platform_name})


def _others(first: Lookup) -> list[Device]:
    """The same hardware, and the GPU that each driver would choose by itself, whose entries must still be found."""
    request, device = first.request, first.device
    if wanted := left_to_us(request.device):
        # An entry for a CPU is no reason to leave a GPU idle, unless nothing can be compiled for that.
        found = [*filter(None, map(device.through, drivers().values()))]
        found += best_matches(wanted if first.obstacle and not device.driver.interchangeable else "gpu")
    else:
        found = [*filter(None, (device.through(each) for each in drivers().values() if each.interchangeable))]
    # Where nothing may be compiled, an entry that ignores `executor` is better than none.
    fit = found if request.obstacle else filter(request.suits, found)
    return [other for other in dict.fromkeys(fit) if other is not device]


def _prospects(lookup: Lookup) -> tuple[bool, ...]:
    """A hit, then a build that suits it, then entries of that very hardware, then any that could be rebuilt for it."""
    hit = best_hit(lookup) is not None
    with lookup.timed("lookup"):
        known = _knows_hardware(lookup)
        rebuilds = bool(lookup.obstacle) and not hit and any(_fits(c, lookup.device) for c in lookup.rebuildable())
    return hit, not lookup.obstacle or (known and rebuilds), known, rebuilds


def _knows_hardware(lookup: Lookup) -> bool:
    """Where the model can be compiled, an entry that is withdrawn or to be renewed does not hold it to a driver."""
    entries = lookup.entries() if lookup.obstacle else [candidate.entry for candidate in lookup.rebuildable()]
    return any(entry.key.hardware == lookup.wanted.key.hardware for entry in entries)


def _fits(candidate: Candidate, device: Device) -> bool:
    try:
        check_fit(candidate.model(), device)
    except Error:
        return False
    return True
