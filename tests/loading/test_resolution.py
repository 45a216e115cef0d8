"""`explain` says what `load` then does."""

import pytest

import gpucache
from support.caching import damage_chunk, flip_a_bit, footprint, other_driver, scaling, weights


def action(source, **options):
    """What both make of these arguments, after checking that they agree and that explaining changed nothing."""
    before = footprint(gpucache.Cache().path)
    said = gpucache.explain(source, **options)
    assert footprint(gpucache.Cache().path) == before
    try:
        with gpucache.load(source, **options) as model:
            done = model.report.action, model.report.reason
    except gpucache.CacheMiss as miss:
        done = "miss", miss.reason
    assert (said.action, said.reason) == done
    assert said.hit == (said.action == "hit")
    return said.action


def test_a_new_model_is_compiled_and_then_hits(cache):
    assert action(scaling(3), compile=False) == "miss"
    assert action(scaling(3)) == "compile"
    assert action(scaling(3), compile=False) == "hit"


def test_a_name_that_nobody_gave_is_a_miss(cache):
    assert action(None, name="nobody") == "miss"


@pytest.mark.opencl
def test_a_driver_update_rebuilds(cache, net):
    updated = other_driver(driver_version="99.0")
    assert action(net, device=updated, compile=False) == "miss"
    assert action(net, device=updated) == "rebuild"
    assert action(net, device=updated) == "hit"


def test_a_damaged_binary_is_rebuilt(cache, net):
    with gpucache.load(net) as model:
        binary = model.compiled.programs[0].binary.read()
    damage_chunk(cache.path, binary, flip_a_bit)
    assert action(net) == "rebuild"


def test_a_damaged_weight_needs_the_file(cache, net):
    gpucache.precompile(net, name="net", tune="off")
    damage_chunk(cache.path, weights(2).tobytes(), flip_a_bit)
    assert action(None, name="net") == "miss"
    assert action(net) == "compile"


@pytest.mark.opencl
def test_an_entry_with_damaged_weights_is_not_rebuilt_for_a_new_driver(cache, net):
    damage_chunk(cache.path, weights(2).tobytes(), flip_a_bit)
    assert action(net, device=other_driver(driver_version="99.0")) == "compile"


@pytest.mark.opencl
def test_a_gpum_file_of_another_driver_is_rebuilt_once(cache, net, tmp_path):
    gpucache.precompile(net, output=tmp_path / "net.gpum", tune="off")
    updated = other_driver(driver_version="99.0")
    assert action(tmp_path / "net.gpum") == "hit"
    assert action(tmp_path / "net.gpum", device=updated) == "rebuild"
    assert action(tmp_path / "net.gpum", device=updated) == "hit"
