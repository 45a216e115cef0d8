"""What a device's kernels may use is probed once, and a probe that fails costs only its own feature."""

from types import SimpleNamespace

from gpucache.build.features import FeatureQuery
from gpucache.build.worker import LocalWorker
from gpucache_schema import Program
from support.graphs import Cases, DictMemo, small_gpu

PROBES = {
    "sound": Program("__kernel void sound(__global int* out) { *out = 1; }"),
    "broken": Program("__kernel void broken(__global int* out) { *out = no_such_name; }"),
}


def test_probes_are_built_once_and_judged_apart(card, monkeypatch):
    monkeypatch.setattr(type(card.compiler), "probes", lambda *_: PROBES)
    memo, started = DictMemo(), []
    workers = SimpleNamespace(device=card, members=[LocalWorker(card)], start=started.append)
    listed = card.compiler.features(card.adapter)
    assert FeatureQuery(workers, memo).result() == listed | {"sound"}
    workers.members, workers.start = [], None
    assert FeatureQuery(workers, memo).result() == listed | {"sound"}


def test_kernels_are_written_again_when_a_probe_fails(monkeypatch):
    device, c = small_gpu(), Cases()
    monkeypatch.setattr(type(device.compiler), "probes", lambda *_: {"overlap": PROBES["broken"]})
    monkeypatch.setattr("gpucache.build.workers.python_executable", lambda: None)
    x, data = c.input((8,))
    c.expect("y", c.map(lambda a: a + a, x), 2 * data)
    model = c.compile(device)
    assert not model.programs[0].overlaps
    c.check(model, device)
