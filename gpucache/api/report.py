"""What a load did."""

from dataclasses import dataclass, field, replace

from gpucache.loading.loader import Loaded
from gpucache.loading.lookup import Lookup
from gpucache.loading.resolution import Outcome
from gpucache_schema import Branch, HostStep, Loop, Step


@dataclass(frozen=True, kw_only=True)
class Report:
    hit: bool
    """Whether the model was ready to run as it was found."""
    action: str = ""
    """One of "hit", "rebuild" and "compile". From `explain` also "miss", where `load` raises CacheMiss."""
    reason: str = ""
    """Why it was no hit. On a hit it is empty, unless another version of gpucache compiled the entry."""
    compiled_kernels: int = 0
    driver_compiled: bool = False
    """Whether the driver had compiling to do. It has on a hit too, if it gives no binary that it loads as it is."""
    origin: str = ""
    """Where the model came from: "cache", "layer", "remote", "file", "rebuilt" or "compiled"."""
    entry: str = ""
    """The id of its cache entry. Empty if it is not cached."""
    tune: str = "off"
    """The effort that its kernels were tuned with, which may be more than was asked for."""
    device: str = ""
    executor: str = ""
    host_ops: tuple[str, ...] = ()
    """The ops that run on the host."""
    seconds: dict[str, float] = field(default_factory=dict)
    """Time by phase. The phases do not overlap."""

    def __str__(self) -> str:
        outcome = "hit" if self.hit else "miss"
        reason = f" ({self.reason})" if self.reason else ""
        host = f"; on the host: {', '.join(self.host_ops)}" if self.host_ops else ""
        kernels = f"{self.compiled_kernels} kernels compiled"
        if self.driver_compiled and not self.compiled_kernels:
            kernels += " by gpucache, but the driver compiled"
        total = sum(self.seconds.values())
        return f"{outcome}{reason}, {kernels}, {total:.3f} s on {self.device}{host}"


def report_of(outcome: Outcome, lookup: Lookup) -> Report:
    """All that is known without a session."""
    model, device = outcome.model, lookup.device
    programs = model.programs if model else ()
    return Report(
        hit=outcome.action == "hit",
        action=outcome.action,
        reason=outcome.reason,
        driver_compiled=any(device.compiler.compiles_on_load(device.adapter, program) for program in programs),
        origin=outcome.origin,
        entry=outcome.entry,
        tune=model.recipe.tune if model else "off",
        device=str(device),
    )


def report_of_load(loaded: Loaded, lookup: Lookup) -> Report:
    report, model = report_of(loaded.outcome, lookup), loaded.outcome.model
    assert model
    recompiled = bool(loaded.session and loaded.session.recompiled)
    return replace(
        report,
        compiled_kernels=loaded.compiled_kernels,
        driver_compiled=report.driver_compiled or recompiled or loaded.compiled_kernels > 0,
        executor=loaded.session.executor if loaded.session else "",
        host_ops=tuple(name for step in model.steps() for name in _host_ops(step)),
        seconds=dict(lookup.timed.seconds),
    )


def _host_ops(step: Step) -> tuple[str, ...]:
    if isinstance(step, HostStep):
        return step.origins or (step.executor,)
    return {Branch: ("IF (its decision)",), Loop: ("WHILE (its decisions)",)}.get(type(step), ())
