"""Ops whose outputs' sizes depend on the data, and ops that read those."""

import numpy as np
import pytest

from gpucache import Dim, InputError
from support.litert import subgraph
from support.varying import Varying

BOXES = np.float32([[0, 0, 2, 2], [0, 0, 2, 2.25], [5, 5, 6, 6], [8, 8, 9, 9]])


def test_the_boxes_that_survive_suppression():
    ops = Varying(runs=3)
    scores = ops.each(np.float32([0.9, 0.8, 0.7, 0.1]), np.zeros(4, np.float32), np.float32([0.4, 0.8, 0.7, 0.9]))
    boxes, thresholds = ops.feed(BOXES), (np.float32(0.5), np.float32(0.3))
    for limit in (3, ops.each(4, 0, 2)):
        kept, count = ops.op("NON_MAX_SUPPRESSION_V4", boxes, scores, limit, *thresholds, outputs=[np.int32] * 2)
        ops.case("GATHER", boxes, ops.op("SLICE", kept, [0], ops.op("RESHAPE", count, [1])))
    ops.check()
    with ops.load() as model:
        first, _ = model.run(**ops.runs[0]).values()
        assert first.tolist() == BOXES[[0, 2]].tolist()
        assert [x.shape for x in model.run(**ops.runs[1]).values()] == [(0, 4), (0, 4)]


def test_selections_and_what_reads_them():
    length = Dim("length", 40)
    ops = Varying({length: (40, 1, 11)})
    x = ops.input(length, 3)
    flags = ops.op("GREATER", x, ops.each(np.float32(0), np.float32(9), np.float32(-9)), dtype=bool)
    places = ops.case("WHERE", flags, dtype=np.int64)
    chosen = ops.case("GATHER_ND", x, places)
    ops.case("SUM", chosen, [0])
    ops.case("FULLY_CONNECTED", ops.op("RESHAPE", chosen, [-1, 1]), ops.random(5, 1), ops.random(5))
    ops.case("CONCATENATION", chosen, ops.input(2), chosen, axis=0)
    ops.case("UNIQUE", ops.input(length, dtype=np.int32, low=-3, high=5), outputs=[np.int32] * 2, idxOutType=2)
    ops.case("TOPK_V2", x, ops.each(2, 3, 1), outputs=[np.float32, np.int32])
    ops.check()


def test_sizes_in_tensors():
    ops = Varying(runs=3)
    x, image, one = ops.input(4, 6), ops.input(1, 4, 4, 2), np.float32(1)
    ops.case("RANGE", 0, ops.op("SUM", ops.each([1, 2, 1], [0, 0, 0], [90, 200, 7]), [0]), 1)
    ops.case("RANGE", *(ops.each(*np.float32(row)) for row in ([1, 0.5, 2], [2, -1, 2], [0.3, -0.25, 1])))
    turned = ops.case("RESHAPE", x, ops.each([2, 12], [-1, 1], [6, -1]))
    ops.case("SOFTMAX", turned, beta=1.0)
    ops.case("FILL", ops.each([2, 3], [0, 5], [70, 9]), one, like=1)
    ops.case("ADD", ops.op("FILL", ops.each([1], [6], [1]), one, like=1), x)
    ops.case("BROADCAST_TO", ops.input(1, 3), ops.each([2, 2, 3], [1, 1, 3], [5, 9, 3]))
    ops.case("TILE", x, ops.each([1, 2], [3, 1], [0, 2]))
    ops.case("PAD", x, ops.each([[0, 1], [2, 0]], [[0, 0], [0, 0]], [[3, 3], [1, 9]]))
    ops.case("SLICE", x, ops.each([1, 2], [0, 0], [4, 1]), ops.each([2, -1], [4, 6], [0, 3]))
    ends = ops.each([0, 1], [-1, 9], [2, 2]), ops.each([3, -1], [-9, 0], [1, 5]), ops.each([1, 2], [-1, -3], [1, 2**30])
    ops.case("STRIDED_SLICE", x, *ends)
    ops.case("SPLIT_V", x, ops.each([1, 5], [-1, 2], [6, 0]), 1, outputs=[np.float32] * 2, numSplits=2)
    ops.case("RESIZE_NEAREST_NEIGHBOR", image, ops.each([8, 8], [1, 3], [5, 7]))
    ops.case("ONE_HOT", ops.feed(np.int32([0, 2, 5])), ops.each(3, 1, 8), one, np.float32(0), like=2, axis=-1)
    ops.case("SEGMENT_SUM", x, ops.each([0, 0, 1, 1], [0, 0, 0, 0], [0, 1, 2, 3]))
    ops.check()


@pytest.mark.slow
def test_more_sizes_in_tensors():
    ops = Varying(runs=2)
    x, image, zero = ops.input(4, 6), ops.input(4, 4, 4, 2), np.float32(0)
    ops.case("MIRROR_PAD", x, ops.each([[0, 1], [2, 0]], [[3, 3], [1, 5]]))
    ops.case("RESIZE_BILINEAR", image, ops.each([8, 8], [1, 3]), alignCorners=True)
    ops.case("SCATTER_ND", ops.feed(np.int32([[1], [0], [1], [2]])), x, ops.each([3, 6], [9, 6]), like=1)
    ops.case(
        "SPARSE_TO_DENSE", ops.feed(np.int32([[0, 1], [1, 0]])), ops.each([2, 2], [3, 7]), ops.input(2), zero, like=2
    )
    ops.case("UNSORTED_SEGMENT_MAX", x, ops.feed(np.int32([1, 0, 1, 0])), ops.each(2, 5))
    ops.case("SPACE_TO_BATCH_ND", image, ops.each([2, 2], [1, 3]), ops.each([[0, 0], [1, 1]], [[1, 0], [2, 0]]))
    ops.case("BATCH_TO_SPACE_ND", image, ops.each([2, 2], [1, 2]), ops.each([[0, 0], [1, 1]], [[1, 0], [2, 0]]))
    size = ops.each([4, 8, 8, 3], [4, 7, 8, 3])
    ops.case("TRANSPOSE_CONV", size, ops.random(3, 3, 3, 2), image, like=2, strideH=2, strideW=2)
    ops.case("DILATE", x, ops.each([1, 2], [3, 1]), zero)
    ops.case("BROADCAST_ARGS", ops.each([2, 1], [1, 1]), ops.each([5, 1, 3], [1, 4, 1]))
    ops.case("RFFT2D", x, ops.each([4, 8], [2, 4]), dtype=np.complex64)
    ops.check()


def test_axes_in_tensors():
    ops = Varying(runs=2)
    x = ops.input(2, 3, 4)
    ops.case("TRANSPOSE", ops.input(2, 3), ops.each([1, 0], [0, 1]))
    ops.case("SUM", x, ops.each([0], [-1]))
    ops.case("EXPAND_DIMS", x, ops.each(3, 1))
    ops.case("SPLIT", ops.each(0, 2), x, outputs=[np.float32] * 2, numSplits=2)
    ops.check()
    with ops.load() as model, pytest.raises(InputError, match="SPLIT #3: input 0 holds axes that do not fit"):
        model.run(**ops.runs[0] | {"in5": np.int32(1)})


def test_branches_of_two_shapes_and_a_loop_that_grows():
    ops = Varying(runs=3)
    x, kinds = ops.input(2, 3), (np.int32, np.int32, np.float32)
    twice = subgraph(ops, lambda g, x: [g.op("CONCATENATION", x, x, axis=0)], np.float32)
    turned = subgraph(ops, lambda g, x: [g.op("TRANSPOSE", x, [1, 0])], np.float32)
    flag = ops.each(np.True_, np.False_, np.True_)
    ops.case("TANH", ops.op("IF", flag, x, like=1, thenSubgraphIndex=twice, elseSubgraphIndex=turned))

    def longer(g, n, last, x):
        return [g.op("ADD", n, 1), last, g.op("CONCATENATION", x, g.op("SUM", x, [0], keepDims=True), axis=0)]

    test, body = (
        subgraph(ops, lambda g, n, last, x: [g.op("LESS", n, last, dtype=bool)], *kinds),
        subgraph(ops, longer, *kinds),
    )
    loop = ops.op("WHILE", 0, ops.each(3, 0, 9), x, outputs=kinds, condSubgraphIndex=test, bodySubgraphIndex=body)
    ops.output(loop[2])
    ops.check()


def test_a_count_that_does_not_fit_is_an_error_and_never_cuts_the_result():
    ops = Varying(runs=1)
    limit, k = ops.each(4), ops.each(2)
    ops.case("RANGE", 0, limit, 1)
    ops.case("TOPK_V2", ops.feed(np.float32([3, 1, 2])), k, outputs=[np.float32, np.int32])
    scores = np.float32([3, 1, 2])
    with ops.load(max_count=1000) as model:
        with pytest.raises(InputError, match=r"RANGE #0 gets a size of 1001 .* cap of 1000.*max_count="):
            model.run(1001, 2, scores)
        with pytest.raises(InputError, match=r"TOPK_V2 #1 gets a size of 4 .* 0 to 3"):
            model.run(5, 4, scores)
        with pytest.raises(InputError, match="RANGE #0"):
            model.run(-1, 2, scores)
        numbers, best, _ = model.run(1000, 0, scores).values()
        assert (numbers.tolist(), best.shape) == (list(range(1000)), (0,))
    with ops.load(compile=False) as model:
        small = model.session.nbytes
        assert model.run(3_000_000, 2, scores)["RANGE_0"][-1] == 2_999_999
        assert small < 1000 < 12_000_000 <= model.session.nbytes < 50_000_000
