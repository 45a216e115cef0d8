"""The benchmark's bookkeeping. No time is asserted."""

import json
import pickle
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

import gpucache
from support.graphs import small_gpu
from support.samples import classifier


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")


def test_outputs_are_checked_before_they_are_timed(tmp_path):
    from meter import Meter
    from workloads import Workload, read_case

    (tmp_path / "net.tflite").write_bytes(classifier())
    meter, workload = Meter(None, tmp_path, 0, 1, 600), Workload(str(tmp_path / "net.tflite"), tune="off")
    result = meter.host_to_host(workload)
    assert result["error"] < 1e-4
    assert result["flops"] >= 2 * 32 * 32 * 8 * 27
    case = read_case(meter.case(workload))
    meter.case(workload).write_bytes(pickle.dumps(case._replace(inputs=[-case.inputs[0]])))
    with pytest.raises(gpucache.Error, match="outputs are off"):
        meter.host_to_host(workload)


@pytest.mark.parametrize("gpu", [False, True])
def test_a_missing_peer_loses_only_its_rows(gpu, card):
    from compare import measure_all
    from meter import Meter
    from results import cells, chart
    from rows import rows

    def take(name, *_):
        assert hasattr(Meter, name)
        if name in ("pytorch", "xnnpack_in_turns"):
            raise ImportError("not installed")
        return {"value": 0.5 if name == "bare_start" else 0.5625}

    chosen = rows(small_gpu(card) if gpu else card, "quick", "fp16")
    results = json.loads(json.dumps(list(measure_all(SimpleNamespace(take=take), chosen, 1, {}))))
    assert ["score" not in result for result in results] == [
        row.peer in ("pytorch", "xnnpack_in_turns") for row in chosen
    ]
    assert cells(next(result for result in results if result["name"] == "start-excess"))[4:7:2] == ["62.50 ms", "yes"]
    assert "<a> & b" in "".join(ElementTree.fromstring(chart([{"device": "<a> & b", "rows": results}])).itertext())
