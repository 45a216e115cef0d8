"""The search for variants, and what it remembers."""

import math
from dataclasses import dataclass, replace

import pytest

from gpucache.build.worker import LocalWorker
from gpucache.compiler import compile_graph
from gpucache.compiler.ir.primitives import Weights, Window
from gpucache.compiler.passes import optimise
from gpucache.compiler.schedule.scheduler import schedule
from gpucache.compiler.target import Target
from gpucache.compiler.tuning import trial
from gpucache.compiler.variants import Variant, variants
from gpucache_runtime import find_device
from gpucache_schema import Recipe
from support.families import conv_case
from support.graphs import Cases, DictMemo


def network(seed):
    c = Cases(seed)
    conv_case(c, "conv", (1, 12, 12, 8), 24, Window((3, 3), before=(1, 1)), (12, 12))
    return c


@pytest.mark.slow
def test_a_search_shows_progress_and_serves_retrained_weights():
    memo, shown, first, retrained = DictMemo(), [], network(0), network(1)
    recipe, device = Recipe(tune="quick"), find_device()
    model, compiled = compile_graph(first.graph, recipe, device, memo, progress=lambda *step: shown.append(step))
    first.check(model)
    assert compiled == 2
    searches = shown.count(("tuning", 2, 2))  # There is another if the driver then asks for smaller work groups.
    assert sum(tuning.startswith("quick gemm") for tuning in memo.tunings.values()) == 2 * searches > 0

    shown.clear()
    again, compiled = compile_graph(retrained.graph, recipe, device, memo, progress=lambda *step: shown.append(step))
    retrained.check(again)
    assert compiled == 0
    assert not any(what == "tuning" for what, _, _ in shown)
    assert again.programs == model.programs


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_search_is_silent_about_weights_that_overflow_a_half():
    c = Cases()
    (x, data), weights = c.input((64, 32)), c.random((96, 1, 1, 32))
    weights[0] = 1e6
    c.expect("y", c.b.dense(x, Weights(weights)), data @ weights[:, 0, 0].T)
    assert c.compile(tune="quick", precision="mixed").recipe.tune == "quick"


@dataclass(frozen=True)
class Miscompiled(Variant):
    """As fast as can be, because it does nothing."""

    file = "miscompiled.c"
    sound: Variant

    def write(self, writer, target):
        kernel = self.sound.write(writer, target)
        name = kernel.operation.kernel
        body = kernel.body.replace("KERNEL {", "KERNEL { return;").replace("_##", "_idle_##")
        body = body.replace(f"{name}(", "idle(").replace(f"{name}_body(", "idle_body(")
        return replace(kernel, functions="", body=body, operation=replace(kernel.operation, kernel="idle"))


def test_a_candidate_with_a_wrong_result_cannot_win():
    device, graph = find_device(), network(0).graph()
    target = Target(device.driver.language, device.info.limits)
    optimise(graph, target)
    job = schedule(graph, target).jobs[0]
    first, second = variants(job, target)[:2]
    model = trial.model(job, [first, Miscompiled(first), second], device.target, target)
    timer = trial.prepare(LocalWorker(device), "conv", model, "fp32")
    assert [math.isfinite(seconds) for seconds in timer()] == [True, False, True]
