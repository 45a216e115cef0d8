"""Signatures that share one model, and tensors that stay on the device from run to run."""

import numpy as np
import pytest

import gpucache
from gpucache.frontends.tflite.file.writer import ModelWriter
from support.decoders import Decoder, by_hand, in_litert
from support.litert import fault

SMALL = Decoder(layers=1, cache=24, prefill=8)


def counter(state=(2,), dtype=np.float32, quant=None):
    """`total_out` is `total_in` plus x, and y is twice that."""
    w = ModelWriter()
    total = w.op("ADD", [w.input("x", [2]), w.op("CAST", [w.input("total_in", state, dtype, quant)], state)], [2])
    return w.finish({"y": w.op("ADD", [total, total], [2]), "total_out": total})


def test_a_pair_is_neither_given_nor_returned_and_can_be_read_set_and_reset():
    with gpucache.load(counter(), carry={"total_out": "total_in"}) as model:
        assert (list(model.inputs), list(model.outputs), list(model.carried)) == (["x"], ["y"], ["total_in"])
        assert [model.run([1, 2])["y"].tolist() for _ in range(2)] == [[2, 4], [4, 8]]
        saved = dict(model.carried)
        model.reset_variables()
        assert model.run([1, 2])["y"].tolist() == [2, 4]
        model.carried.update(saved)
        assert model.run([1, 2])["y"].tolist() == [6, 12]
        model.carried["total_in"] = [10, 20]
        for wrong in ({"total_in": [1, 2, 3]}, {"total_in": [0, 0], "x": [0, 0]}):
            with pytest.raises(gpucache.InputError, match="carrie"):
                model.carried.update(wrong)
        assert model.carried["total_in"].tolist() == [10, 20]
        with pytest.raises(gpucache.InputError, match="no input 'total_in'"):
            model.run(x=[1, 2], total_in=[0, 0])


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (counter(), {"carry": True}, "no output has the name of an input"),
        (counter(), {"carry": {"total_in": "total_out"}}, "no input 'total_out'"),
        (counter(), {"carry": {"z": "x"}}, "no output 'z'"),
        (counter(), {"carry": {"y": "x", "total_out": "x"}}, "cannot both"),
        (counter(), {"carry": ["total_in"]}, "carry is True, or names"),
        (counter((1,)), {"carry": {"total_out": "total_in"}}, r"float32\[2\], so it cannot be carried.*float32\[1\]"),
        (counter(dtype=np.int32), {"carry": {"total_out": "total_in"}}, r"which is int32\[2\]"),
        (counter(), {"carry": {"y": "x"}, "shapes": {"x": (gpucache.Dim("n", max=4),)}}, "cannot have a range"),
    ],
    ids=range(8),
)
def test_a_pair_that_cannot_be_carried_is_refused(data, options, message):
    with pytest.raises(gpucache.OptionError, match=message):
        gpucache.load(data, **options)


def test_what_is_carried_is_part_of_the_key(tmp_path):
    pair, shapes = {"total_out": "total_in"}, {"x": (2,), "total_in": (2,)}
    gpucache.precompile(counter(), carry=pair, shapes=shapes, tune="off", output=tmp_path / "net.gpum")
    assert gpucache.explain(counter(), carry=pair, shapes=shapes).hit and gpucache.explain(counter(), carry=pair).hit
    assert gpucache.explain(counter()).reason == "only cached with other tensors carried"
    assert [detail["name"] for detail in gpucache.Interpreter(model_content=counter()).get_input_details()] == [*shapes]
    with gpucache.load(tmp_path / "net.gpum", compile=False) as model:
        assert list(model.carried) == ["total_in"]
    with pytest.raises(gpucache.OptionError, match="other keep or carry"):
        gpucache.load(tmp_path / "net.gpum", carry={"y": "x"})
    with pytest.raises(gpucache.OptionError, match="carry= is for"):
        gpucache.Interpreter(model_content=counter(), carry=pair)


def test_signatures_share_the_cache_and_agree_with_runs_that_carry_nothing():
    """The last steps lie past the cache's end, where LiteRT writes into the last row."""
    runs = list(SMALL.conversation(10))
    with gpucache.load(SMALL.file(), carry=True) as model, gpucache.load(SMALL.file()) as plain:

        def runners(key):
            return plain.signatures[key].run, {
                name: x.descriptor.shape for name, x in plain.signatures[key].inputs.items()
            }

        results = zip(runs, by_hand(runners, runs), by_hand(in_litert(SMALL.file(dequantized=True)), runs), strict=True)
        for (key, feeds), uncarried, wanted in results:
            got = model.signatures[key].run(feeds) | dict(model.carried)
            assert got.keys() == wanted.keys()
            assert not any(fault(got[name], x) or fault(got[name], uncarried[name]) for name, x in wanted.items())
        assert list(model.signatures) == ["prefill_8", "decode"] and "other" not in model.signatures
        with pytest.raises(gpucache.OptionError, match=r"^the model has no signature 'other'; it has"):
            model.signatures["other"]
    with gpucache.load(SMALL.file(), carry=True, signature="decode", compile=False) as one:
        assert list(one.signatures) == ["decode"]


def test_a_step_writes_only_its_own_rows_of_the_cache():
    with gpucache.load(SMALL.file(), carry=True) as model:
        decode = model.compiled.signatures[1]
        cached = {port.tensor for port in decode.carried}
        writers = [step for step in decode.steps if any(x.written and x.tensor in cached for x in step.arguments.refs)]
        assert writers and all(any("DYNAMIC_UPDATE_SLICE" in op for op in step.origins) for step in writers)
