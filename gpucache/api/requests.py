"""Takes a request to its lookup and acts on it: the work of `load`, and `precompile` and `explain`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, overload

from gpucache.api.model import Model
from gpucache.api.options import Options, Shapes
from gpucache.api.report import Report, report_of, report_of_load
from gpucache.cache.settings import StrPath
from gpucache.cache.tiers import Tiers
from gpucache.cache.wanted import Ranges
from gpucache.containers.reading import ModelSource
from gpucache.dims import Axes
from gpucache.errors import CacheMiss, OptionError
from gpucache.loading.driver_choice import best_lookup
from gpucache.loading.loader import Loader
from gpucache.loading.lookup import Lookup
from gpucache.loading.rehearsal import rehearse
from gpucache.loading.resolution import best_hit
from gpucache.loading.sources import GpumSource, Source, open_source
from gpucache.loading.stopwatch import Stopwatch
from gpucache_runtime import warm_up


def load_source(source: ModelSource | None, options: Mapping[str, Any]) -> Model:
    checked = Options.of(options)
    with _lookup(partial(_open, source), checked) as lookup:
        return _model(lookup, checked)


def load_opened(source: Source, options: Options, ranges: Ranges = Ranges.PINNED) -> Model:
    """`load` for a source that is open already."""
    with _lookup(lambda: source, options, ranges) as lookup:
        return _model(lookup, options)


def load_cached(source: Source, options: Options, ranges: Ranges = Ranges.PINNED) -> Model | None:
    """The same, except that a .tflite model with no entry gives None: nothing is compiled, and no miss is counted."""
    with _lookup(lambda: source, options, ranges) as lookup:
        if lookup.request.compilable and not best_hit(lookup):
            return None
        return _model(lookup, options)


def cached_shapes(source: Source, options: Options) -> set[tuple[Axes, ...]]:
    """Those of the inputs of each entry that would serve these options, if they asked for its shapes."""
    with _lookup(lambda: source, options, Ranges.NEVER, read_only=True) as lookup:
        near = (entry for entry in lookup.entries() if lookup.wanted.differences(entry) <= {"shapes", "compiler"})
        return {tuple(port.shape for port in lookup.wanted.inputs(entry)) for entry in near}


@overload
def precompile(
    source: ModelSource | None, *, shapes: Shapes | None = None, output: StrPath | None = None, **options: Any
) -> Report: ...
@overload
def precompile(source: ModelSource | None, *, shapes: Sequence[Shapes], **options: Any) -> list[Report]: ...
def precompile(
    source: ModelSource | None, *, shapes: Any = None, output: StrPath | None = None, **options: Any
) -> Report | list[Report]:
    """Make sure that the cache holds the model, and that it loads. Unlike `load`, it fails if it cannot store it.

    A model that another version of gpucache compiled, which `load` would take as it is, is compiled again.

    It takes `load`'s options, with tune="quick" as the default. `shapes` may also be a list of sets of shapes: each
    gets an entry and a report, also where an entry for ranges covers it. `output` is a .gpum file to write as well.

    `target` stands in place of `device`, for a GPU that need not be here: an architecture such as "sm_87", or a file
    from `gpucache devices --export`. Nothing is timed or run for it.
    """
    several = isinstance(shapes, list | tuple) and any(isinstance(one, Mapping | list | tuple) for one in shapes)
    sets = shapes if several else [shapes]
    if output is not None and len(sets) > 1:
        raise OptionError("a .gpum file holds one set of shapes; precompile each set to a file of its own")
    reports, tune = [], "quick" if options.get("target") is None else "off"
    for one in [Options.of({"tune": tune, "shapes": one} | options) for one in sets]:
        must_write = output is None or bool(one.name)
        with _lookup(partial(_open, source), one, Ranges.NEVER, renews=True, must_write=must_write) as lookup:
            loaded = Loader(lookup).load()
            reports.append(report_of_load(loaded, lookup))
            if loaded.session:
                loaded.session.close()
        if output is not None:  # The source is closed by now, so the output may take its place.
            from gpucache.cache.admin.outputs import write_gpum

            write_gpum(output, loaded.parts.pieces())
    return reports if several else reports[0]


def explain(source: ModelSource | None = None, **options: Any) -> Report:
    """What `load` with these arguments would do, and why. It compiles, stores and counts nothing."""
    try:
        with _lookup(partial(_open, source), Options.of(options), read_only=True) as lookup:
            return report_of(rehearse(lookup), lookup)
    except CacheMiss as unknown_name:
        return Report(hit=False, action="miss", reason=unknown_name.reason)


def _open(source: ModelSource | None) -> Source:
    return None if source is None else open_source(source)


def _model(lookup: Lookup, options: Options) -> Model:
    if options.target is not None or lookup.device.absent:
        raise OptionError("target= is for precompile and explain; a model is loaded on a device=")
    loaded = Loader(lookup).load()
    assert loaded.session
    return Model(loaded.session, report_of_load(loaded, lookup), options.signature)


@contextmanager
def _lookup(
    opener: Callable[[], Source], options: Options, ranges: Ranges = Ranges.PINNED, renews: bool = False, **mode: bool
) -> Iterator[Lookup]:
    """The driver starts first, so that it overlaps with reading the model. `mode` is for `Tiers`."""
    if options.target is None:
        warm_up(options.device, options.executor)
    timed = Stopwatch()
    with ExitStack() as stack:
        with timed("key"):
            if isinstance(source := opener(), GpumSource):
                stack.callback(source.close)
            request, settings = replace(options.request(source, ranges), renews=renews), options.settings()
        yield best_lookup(request, stack.enter_context(Tiers(settings, **mode)), timed)
