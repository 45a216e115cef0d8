"""An Interpreter whose inputs keep changing size makes ranges of them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpucache
from gpucache.frontends.tflite.file.writer import ModelWriter
from gpucache.interpreter import Interpreter
from support.caching import elsewhere


def masked(pinned=False):
    """ids * mask. With `pinned`, a RESHAPE then leaves room for one row alone."""
    writer = ModelWriter()
    product = writer.op("MUL", [writer.input("ids", (1, 1)), writer.input("mask", (1, 1))], (1, 1))
    return writer.finish({"y": writer.op("SQUEEZE", [product], ()) if pinned else product})


def feed(interpreter, length):
    ids = np.arange(length, dtype=np.float32)[None]
    for detail in interpreter.get_input_details():
        interpreter.resize_tensor_input(detail["index"], ids.shape)
    interpreter.allocate_tensors()
    (output,) = interpreter.get_output_details()
    for detail in interpreter.get_input_details():
        interpreter.set_tensor(detail["index"], ids)
    interpreter.invoke()
    result = interpreter.get_tensor(output["index"])
    assert output["shape"].tolist() == list(result.shape)
    assert_array_equal(result.ravel(), ids[0] ** 2)
    return interpreter.report.entry


def test_every_length_takes_a_few_compiles_and_none_in_a_later_process():
    interpreter = Interpreter(model_content=masked())
    entries = [feed(interpreter, length) for length in range(3, 501)]
    assert len(set(entries)) == len(gpucache.Cache().entries()) <= 4
    assert feed(interpreter, 3) == entries[0]  # An exact entry still comes first.
    later = f"""
from gpucache.interpreter import Interpreter
interpreter, hits = Interpreter(model_content={masked()!r}), []
for length in range(3, 501):
    x = np.ones((1, length), np.float32)
    hits.append(interpreter.get_signature_runner()(ids=x, mask=x)["y"].sum() == length and interpreter.report.hit)
print(json.dumps(all(hits)))
"""
    assert elsewhere(later)
    assert len(gpucache.Cache().entries()) == len(set(entries))


@pytest.mark.slow
def test_a_model_that_pins_its_sizes_gets_exact_entries():
    interpreter = Interpreter(model_content=masked(pinned=True))
    assert len({feed(interpreter, length) for length in (3, 4, 5)}) == 3


def test_without_compiling_a_size_outside_every_entry_is_a_miss():
    tokens = gpucache.Dim("tokens", 8)
    gpucache.precompile(masked(), shapes={"ids": (1, tokens), "mask": (1, tokens)}, tune="off")
    interpreter = Interpreter(model_content=masked(), compile=False)
    assert len({feed(interpreter, length) for length in (8, 1, 5)}) == 1
    with pytest.raises(gpucache.CacheMiss):
        feed(interpreter, 9)
    feed(interpreter, 2)
