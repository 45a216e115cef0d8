"""Ops on inputs whose sizes are ranges."""

import numpy as np
import pytest

from gpucache import Dim, InputError, UnsupportedError
from gpucache_schema import Count
from support.litert import subgraph
from support.varying import Varying, attention

BATCH, HEIGHT, WIDTH, LENGTH = Dim("batch", 3), Dim("height", 13, min=4), Dim("width", 12, min=3), Dim("length", 150)
SAME, VALID = 0, 1


def test_windows_over_any_height_and_width():
    ops = Varying({HEIGHT: (13, 4, 7, 8), WIDTH: (12, 3, 6, 5)})
    x, small = ops.input(1, HEIGHT, WIDTH, 4), ops.input(1, HEIGHT, WIDTH, 2, dtype=np.int8, quant=(0.1, 3))
    half = ops.case("CONV_2D", x, ops.random(8, 3, 3, 4), ops.random(8), strideH=2, strideW=2, padding=SAME)
    ops.case("DEPTHWISE_CONV_2D", half, ops.random(1, 3, 3, 8), ops.random(8), strideH=2, strideW=1, padding=SAME)
    ops.case("AVERAGE_POOL_2D", x, filterHeight=3, filterWidth=2, strideH=2, strideW=2, padding=VALID)
    size = ops.pack(ops.size(x, 1), ops.size(x, 2))
    skip = ops.op("RESIZE_BILINEAR", half, size, halfPixelCenters=True)
    ops.case("CONCATENATION", skip, x, axis=3)
    whole = ops.pack(1, ops.size(x, 1), ops.size(x, 2), 3)
    ops.case("TRANSPOSE_CONV", whole, ops.random(3, 3, 3, 8), half, like=2, strideH=2, strideW=2, padding=SAME)
    ops.case("MIRROR_PAD", x, [[0, 0], [2, 1], [0, 2], [0, 0]])
    ops.case("MEAN", small, [1, 2], quant=(0.05, -2), steps=1)
    ops.check()


def test_sequences_of_any_length():
    ops = Varying({LENGTH: (150, 1, 33, 8)})
    x = ops.input(2, LENGTH)
    length = ops.size(x, 1)
    ops.case("CUMSUM", x, 1, reverse=True)
    ops.case("ARG_MAX", x, 1, dtype=np.int32, outputType=2)
    ops.case("TOPK_V2", x, ops.op("MINIMUM", length, 3), outputs=[np.float32, np.int32])
    ops.case("STRIDED_SLICE", x, [0, -5], [2, -1], [1, 2])
    ops.case("SLICE", ops.random(200, 3), [1, 0], ops.pack(length, -1))
    ops.case("TILE", x, ops.pack(1, ops.op("FLOOR_DIV", length, 50)))
    rows = ops.op("FULLY_CONNECTED", ops.op("RESHAPE", x, [-1, 2]), ops.random(6, 2), ops.random(6))
    ops.case("CUMSUM", ops.op("TANH", ops.op("RESHAPE", rows, [-1, 2, 3])), 0)
    ops.case("DIV", x, ops.op("CAST", length, dtype=np.float32))
    ops.case("DYNAMIC_UPDATE_SLICE", ops.input(2, 160), x, ops.feed(np.int32([0, 15])))
    with ops.load() as model:
        assert not model.report.host_ops
        assert not any(isinstance(step, Count) for step in model.compiled.steps())
    ops.check()


def test_products_of_few_rows_and_of_many_share_their_weights():
    """On a GPU with matrix units, only the larger sizes use those."""
    ops = Varying({LENGTH: (150, 1, 3, 20)})
    weights, small = ops.random(37, 72), ops.random(9, 64, dtype=np.int8)
    ops.case("FULLY_CONNECTED", ops.input(LENGTH, 72), weights, None)
    x = ops.input(LENGTH, 64, dtype=np.int8, quant=(0.1, 3))
    ops.case("FULLY_CONNECTED", x, ops.constant(small, (0.01, 0)), None, quant=(3.0, 1))
    with ops.load() as model:
        owned = (each for op in model.compiled.operations() for each in op.arguments.objects)
        assert len({each.descriptor.data for each in owned if each.name == "weights"}) == 2
    ops.check()


def test_attention_at_every_alignment():
    ops = attention()
    with ops.load() as model:
        for run in ops.runs:
            timed = model.session.profile(model.signature, list(run.values()), 1)
            assert sum("SOFTMAX #1" in operation.origins for operation, _ in timed) == 1
    ops.check()


def test_padding_around_rows_whose_number_is_a_quotient():
    """In a loop that is vectorised, a division by a size lies under the padding's condition."""
    samples = Dim("samples", 4000)
    ops = Varying({samples: (1002, 3006)})
    rows = ops.op("RESHAPE", ops.input(1, samples, 1), [-1, 1, 1002])
    ops.case("PAD", rows, [[0, 0], [0, 0], [127, 128]])
    ops.check()


def test_a_loop_may_turn_as_often_as_an_axis_is_long():
    ops = Varying({BATCH: (3, 1)})
    x, kinds = ops.input(BATCH, 4), (np.int32, np.int32, np.float32)
    test = subgraph(ops, lambda g, n, last, x: [g.op("LESS", n, last, dtype=bool)], *kinds)
    body = subgraph(ops, lambda g, n, last, x: [g.op("ADD", n, 1), last, g.op("ADD", x, x)], *kinds)
    results = ops.op("WHILE", 0, ops.size(x, 0), x, outputs=kinds, condSubgraphIndex=test, bodySubgraphIndex=body)
    ops.output(results[2])
    ops.check()


@pytest.mark.parametrize(
    ("op", "operands", "options"),
    [
        ("RESHAPE", [[1, 4]], {}),
        ("ADD", [np.zeros((2, 4), np.float32)], {}),
        ("SQUEEZE", [], {}),
        ("UNPACK", [], {"num": 1}),
    ],
)
def test_an_op_that_pins_a_range_is_named(op, operands, options):
    ops = Varying({BATCH: (1,)})
    ops.case(op, ops.op("TANH", ops.input(BATCH, 4)), *operands, **options)
    for fallback in (False, True):
        with pytest.raises(UnsupportedError, match=rf"{op} #1 pins batch \(1 to 3\)"):
            ops.load(fallback=fallback)


def test_a_window_that_fits_at_most_once_is_broadcast():
    ops = Varying({HEIGHT: (13, 8)})
    x = ops.input(1, HEIGHT, 1, 4)
    ops.case("MUL", x, ops.op("MAX_POOL_2D", x, filterHeight=8, filterWidth=1, strideH=8, strideW=1, padding=VALID))
    ops.check()
    with ops.load() as model, pytest.raises(InputError, match=r"height \(4 to 13\) is 7"):
        model.run(ops.random(1, 7, 1, 4))


def test_sizes_that_must_fit_each_other_are_checked_in_each_run():
    ops = Varying({HEIGHT: (6,), WIDTH: (6,)})
    total = ops.op("ADD", ops.input(HEIGHT), ops.input(WIDTH))
    ops.case("RESHAPE", total, [-1, 2])
    with ops.load() as model:
        with pytest.raises(InputError, match=r"ADD #0.* height \(4 to 13\) is 6 and width \(3 to 12\) is 8"):
            model.run(ops.random(6), ops.random(8))
        with pytest.raises(InputError, match=r"RESHAPE #1.* height \(4 to 13\) is 5"):
            model.run(ops.random(5), ops.random(5))
        ops.compare(ops.runs[0], model.run(**ops.runs[0]).values(), tolerance=1e-3)
