"""Which problems are searched, for how long, and what is remembered of them."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from blake3 import blake3

from gpucache.build.memo import Memo
from gpucache.build.progress import Progress
from gpucache.build.worker import Worker
from gpucache.build.workers import Workers
from gpucache.compiler.codegen.kernel import Kernel
from gpucache.compiler.schedule.jobs import Job
from gpucache.compiler.target import Target
from gpucache.compiler.tuning import trial
from gpucache.compiler.variants import Variant, variants, write
from gpucache_runtime import DeviceError


class Effort(NamedTuple):
    rank: int
    gpu_candidates: int
    cpu_candidates: int
    gpu_seconds: float
    cpu_seconds: float
    """No new problem is begun after this long. Those left keep the rules' choice, and a later search tries them."""


EFFORTS = {"off": Effort(0, 1, 1, 0, 0), "quick": Effort(1, 12, 3, 40, 120), "full": Effort(2, 40, 8, 600, 1200)}
MAX_TRAFFIC = 1 << 29
"""A kernel that moves more bytes is not searched: each candidate would need its own copy of them."""
MARGIN = 0.98
"""A candidate must take less than this share of the rules' choice's time. Less than that is noise."""


@dataclass
class _Problem:
    """Jobs whose kernels, as the rules would write them, are the same."""

    job: Job
    options: list[Variant]
    first: Kernel
    choice: Variant
    rank: int = 0
    members: list[int] = field(default_factory=list)


def choose_kernels(
    jobs: Sequence[Job], target: Target, tune: str, workers: Workers, memo: Memo, progress: Progress
) -> list[Kernel]:
    effort, identity = EFFORTS[tune], workers.device.info.identity
    problems: dict[str, _Problem] = {}
    kernels = []
    for number, job in enumerate(jobs):
        options = variants(job, target)
        kernels.append(write(job, options[0], target))
        # The card, and neither its architecture nor its driver: what is fast stays fast after an update.
        facts: tuple[object, ...] = (identity.device_name, target.limits.compute_units, kernels[-1].operation.kernel)
        facts += tuple(job.aim(symbol.size) for symbol in job.symbols())
        key = blake3(repr(facts).encode()).hexdigest()
        problems.setdefault(key, _Problem(job, options, kernels[-1], options[0])).members.append(number)
    problems = {key: problem for key, problem in problems.items() if len(problem.options) > 1}
    for key, problem in problems.items():
        found, _, name = (memo.tuning(key) or "").partition(" ")
        if found in EFFORTS and (known := [option for option in problem.options if str(option) == name]):
            problem.rank, problem.choice = EFFORTS[found].rank, known[0]
    wanted = {key: problem for key, problem in problems.items() if problem.rank < effort.rank and _can_time(problem)}
    _search(wanted, target, effort, workers, progress, lambda key, choice: memo.keep_tuning(key, f"{tune} {choice}"))
    for problem in problems.values():
        if problem.choice is not problem.options[0]:
            for number in problem.members:
                kernels[number] = write(jobs[number], problem.choice, target)
    return kernels


def _search(
    problems: dict[str, _Problem],
    target: Target,
    effort: Effort,
    workers: Workers,
    progress: Progress,
    keep: Callable[[str, Variant], None],
) -> None:
    """In rounds: several workers each build one problem's candidates, which are then timed one problem at a time."""
    deadline = time.monotonic() + (effort.gpu_seconds if target.gpu else effort.cpu_seconds)
    count = effort.gpu_candidates if target.gpu else effort.cpu_candidates
    keys = sorted(problems, key=lambda key: -_weight(problems[key]))
    width = len(workers.members)

    def prepare(worker: Worker, key: str) -> tuple[list[Variant], trial.Timer] | None:
        candidates = _spread(problems[key].options, count)
        with np.errstate(over="ignore"):  # As in `compile_graph`, whose setting does not reach this thread.
            model = trial.model(problems[key].job, candidates, workers.device.target, target)
        try:
            return candidates, trial.prepare(worker, key, model, target.precision)
        except DeviceError:  # A driver that fails on one candidate costs this problem its search, and no more.
            return None

    for start in range(0, len(keys), width):
        if time.monotonic() > deadline:
            break
        progress("tuning", start, len(keys))
        batch = keys[start : start + width]
        prepared = {key: ready for key, ready in zip(batch, workers.map(prepare, batch), strict=True) if ready}
        for key, (candidates, timer) in prepared.items():
            with suppress(DeviceError):
                if seconds := timer():
                    seconds[0] *= MARGIN
                    problems[key].choice = candidates[seconds.index(min(seconds))]
                    keep(key, problems[key].choice)
    if keys:
        progress("tuning", len(keys), len(keys))


def _can_time(problem: _Problem) -> bool:
    job = problem.job
    return job.runs_at_aim and max(problem.first.operation.traffic, job.destination.at(job.aim).nbytes) <= MAX_TRAFFIC


def _weight(problem: _Problem) -> float:
    operation = problem.first.operation
    return len(problem.members) * (operation.flops + 8 * operation.traffic)


def _spread(options: list[Variant], count: int) -> list[Variant]:
    """The best guesses, and then a sample of the rest, in case the rules do not suit this device."""
    best = options[: (count + 1) // 2]
    rest = options[len(best) :]
    return best + rest[:: max(1, len(rest) // max(1, count - len(best)))][: count - len(best)]
