import numpy as np

from support.litert import Ops


def test_shapes_and_rearrangements():
    ops = Ops()
    x, image, floats = ops.input(2, 3, 4, 5), ops.input(4, 4, 6, 8), [np.float32] * 3
    ops.case("RESHAPE", ops.op("SQUEEZE", ops.op("EXPAND_DIMS", x, -2), squeezeDims=[-2]), newShape=[4, -1])
    ops.case("TRANSPOSE", ops.input(2, 1, 3, 2, 4, 3), [5, 2, 0, -3, 1, 4])
    ops.case("REVERSE_V2", x, [1, 2])
    ops.case("TILE", x, [2, 1, 1, 3])
    ops.case("BROADCAST_TO", ops.input(3, 1), ops.op("SHAPE", ops.input(2, 3, 4), dtype=np.int32, outType=2))
    ops.case("FILL", ops.op("BROADCAST_ARGS", [3, 1], [2]), ops.input(), like=1)
    ops.case("ZEROS_LIKE", x)
    ops.case("RANGE", ops.op("RANK", x, dtype=np.int32), -7, -3)
    ops.case("RANGE", np.float32(0.5), np.float32(3), np.float32(0.75))
    ops.case("WHERE", ops.random(3, 4, dtype=bool), dtype=np.int64)
    ops.case("UNIQUE", [5, 2, 5, 9, 2], outputs=[np.int32] * 2)
    ops.case("CONCATENATION", x, ops.random(2, 3, 1, 5), ops.input(2, 3, 0, 5), axis=-2)
    ops.case("PACK", *[ops.input(2, 3) for _ in range(11)], valuesCount=11, axis=1)
    ops.case("UNPACK", x, outputs=floats, num=3, axis=1)
    ops.case("SPLIT", -1, image, outputs=floats[:2], numSplits=2)
    ops.case("SPLIT_V", x, [1, -1, 2], 3, outputs=floats, numSplits=3)
    ops.case("PADV2", x, [[0, 1], [2, 0], [0, 0], [1, 3]], ops.input())
    for mode in (0, 1):
        ops.case("MIRROR_PAD", x, [[1, 0], [2, 2], [0, 0], [0, 4]], mode=mode)
    ops.case("SPACE_TO_DEPTH", image, blockSize=2)
    ops.case("DEPTH_TO_SPACE", image, blockSize=2)
    ops.case("SPACE_TO_BATCH_ND", image, [2, 3], [[1, 1], [0, 3]])
    ops.case("BATCH_TO_SPACE_ND", image, [2, 2], [[1, 0], [2, 3]])
    ops.case("BATCH_TO_SPACE_ND", ops.input(6, 3, 2), [3], [[1, 0]])
    ops.case("DILATE", ops.input(3, 4), [2, 3], np.float32(7))
    ops.case("MATRIX_DIAG", ops.input(2, 3))
    ops.case("MATRIX_SET_DIAG", x, ops.input(2, 3, 4))
    ops.check()


def test_slices():
    ops = Ops()
    x, start = ops.input(4, 5, 8), ops.feed(np.int32([1, -2, 0]))
    ops.case("SLICE", x, [1, 0, 2], [2, -1, 3])
    ops.case("SLICE", x, ops.feed(np.int64([1, 2, 0])), np.int64([2, 3, 8]))
    ops.case("STRIDED_SLICE", x, [3, -9, 7], [0, 9, -20], [-2, 2, -3])
    ops.case("STRIDED_SLICE", x, [1, 1, -1], [2, 3, 0], [1, -1, 1], beginMask=2, endMask=1, shrinkAxisMask=4)
    ops.case("STRIDED_SLICE", x, [0, 0, 2], [0, 0, 5], [1, 1, 1], newAxisMask=1, ellipsisMask=2)
    ops.case("STRIDED_SLICE", x, [1, 2, 3], [2, 2, 4], [1, 1, 2], offset=True)
    ops.case("STRIDED_SLICE", x, start, ops.op("ADD", start, 1), [1, 1, 1], beginMask=4, endMask=4, shrinkAxisMask=3)
    ops.case("STRIDED_SLICE", x, [2], [2], [1])
    partly_known = ops.op("PACK", ops.feed(np.int32(2)), 1, 3, valuesCount=3)
    ops.case("SLICE", x, partly_known, [1, -1, 4])
    ops.case("STRIDED_SLICE", x, partly_known, [0, 4, 7], [1, 2, 1], shrinkAxisMask=1)
    joined = ops.op("CONCATENATION", x, ops.op("NEG", x), x, axis=1)
    ops.case("CONCATENATION", ops.op("SLICE", joined, [0, 3, 0], [-1, 9, -1]), x, axis=1)
    ops.case("DYNAMIC_UPDATE_SLICE", x, ops.input(2, 2, 8), ops.feed(np.int32([3, -1, 0])))
    ops.case("DYNAMIC_UPDATE_SLICE", x, ops.input(1, 2, 3), ops.feed(np.int64([1, 1, 99])))
    ops.case("DYNAMIC_UPDATE_SLICE", ops.random(4, 6), ops.input(1, 6), [2, 0])
    ops.case("ADD", ops.input(4, 6), ops.op("DYNAMIC_UPDATE_SLICE", ops.random(4, 6), ops.random(2, 2), [1, 3]))
    ops.check()


def test_gathers_and_scatters():
    ops = Ops()
    x = ops.input(3, 5, 4)

    def indices(*shape, high, dtype=np.int32):
        return ops.input(*shape, dtype=dtype, low=0, high=high)

    ops.case("GATHER", x, indices(2, 3, high=4, dtype=np.int64), axis=-2)
    ops.case("GATHER", x, indices(3, 6, high=3), axis=2, batchDims=1)
    ops.case("GATHER", x, 2)
    ops.case("GATHER_ND", x, indices(2, 3, 2, high=2))
    ops.case("EMBEDDING_LOOKUP", indices(7, high=2), x, like=1)
    table = ops.constant(ops.random(6, 4, dtype=np.int8), (ops.random(6, low=0.1, high=1), 0))
    ops.case("EMBEDDING_LOOKUP", indices(7, high=5), table, dtype=np.float32)
    ops.case("ONE_HOT", indices(2, 3, high=5), 4, np.float32(2), np.float32(-1), like=2, axis=1)
    ops.case("REVERSE_SEQUENCE", x, ops.feed(np.int32([5, 0, 3])), seqDim=1, batchDim=0)
    ops.case("SCATTER_ND", indices(2, 3, 1, high=3), ops.input(2, 3, 4), [5, 4], like=1)
    ops.case("SCATTER_ND", indices(300, 2, high=8), ops.input(300), [9, 10], like=1)
    for dtype in (np.int8, np.int64, bool):
        ops.case("SCATTER_ND", indices(40, 1, high=6, dtype=np.int32), ops.input(40, 6, dtype=dtype), [9, 6], like=1)
    ops.case("SPARSE_TO_DENSE", indices(50, 2, high=5), [6, 7], ops.input(50), ops.input(), like=2)
    ops.case("SPARSE_TO_DENSE", ops.feed(np.int32([[0, 1], [2, 2]])), [3, 4], ops.input(2), np.float32(9), like=2)
    ops.case("RESHAPE", x, ops.op("SCATTER_ND", [[1], [0], [1]], [4, 6, 6], [2]))
    ops.case("SEGMENT_SUM", x, [0, 0, 1])
    rows, ids = ops.input(40, 4), ops.input(40, dtype=np.int32, low=-1, high=5)
    for kind in ("SUM", "PROD", "MAX", "MIN"):
        ops.case(f"UNSORTED_SEGMENT_{kind}", rows, ids, 7)
    places = ops.feed(np.int32([[0, 0], [2, 0], [2, 1]]))
    for combiner in (1, 2):
        weights = ops.input(3, low=1, high=2)
        ops.case("EMBEDDING_LOOKUP_SPARSE", indices(3, high=2), places, [3, 2], weights, x, like=4, combiner=combiner)
    ops.check()


def test_wild_indices_stay_inside_their_buffers():
    ops = Ops()
    data = np.arange(8, dtype=np.float32).reshape(4, 2)
    x, wild = ops.feed(data), ops.feed(np.int64([-(1 << 62), (1 << 32) + 1, 2]))
    ops.expect(data[[0, 3, 2]], "GATHER", x, wild)
    ops.expect(data[[0, 3, 2]], "GATHER_ND", x, ops.op("RESHAPE", wild, [3, 1]))
    ops.expect(data[2:], "SLICE", x, ops.feed(np.int32([2**31 - 1, -5])), [2, 2])
    ops.expect([0.0, 0.0, 3.0], "SCATTER_ND", ops.op("RESHAPE", wild, [3, 1]), np.float32([1, 2, 3]), [3], like=1)
    image, points = (
        ops.feed(np.ones((1, 2, 2, 1), np.float32)),
        np.float32([[[np.nan, 0], [1e30, -np.inf], [0.5, 1.5]]]),
    )
    ops.expect([[[0.0], [0.0], [0.5]]], "Resampler", image, ops.feed(points))
    ops.check()
