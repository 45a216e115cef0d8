import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from gpucache_tools import networks


@pytest.mark.parametrize(
    ("build", "sizes", "megabytes"),
    [
        (networks.mobilenet_v1, {"size": 64}, 16.9),
        (networks.mobilenet_v2, {"size": 64}, 14.0),
        (networks.resnet50, {"size": 64}, 102.1),
        (networks.encoder, {"tokens": 16}, 89.5),
    ],
)
def test_a_network_has_its_published_size_and_tells_inputs_apart(build, sizes, megabytes):
    data = build(**sizes)
    assert len(data) / 1e6 == pytest.approx(megabytes, abs=0.2)
    run = Interpreter(model_content=data).get_signature_runner()
    random = np.random.default_rng(0)
    if build is networks.encoder:
        inputs = {"ids": random.integers(0, 1000, (2, 16), np.int32), "mask": np.ones((2, 16), np.int32)}
    else:
        inputs = {"image": random.random((2, 8, 8, 3), np.float32).repeat(8, 1).repeat(8, 2)}
    [(first, second)] = run(**inputs).values()
    assert 0.1 < first.std() < 10
    assert np.linalg.norm(first - second) > 0.03 * np.linalg.norm(first)


def test_the_seed_decides_the_weights():
    first, again, other = (networks.mobilenet_v2(width=0.25, classes=10, seed=seed) for seed in (1, 1, 2))
    assert first == again != other
