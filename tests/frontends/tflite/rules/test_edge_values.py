"""Out-of-range values, infinities, NaN, signed zeros and ties: on the device, and folded as constants."""

import itertools

import numpy as np
import pytest

from gpucache.frontends.tflite.rules.elementwise import CLAMPS, UNARY
from support.edges import FLOATS, Case, Fed, edges, pairs, sweep
from support.litert import Ops, run

COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
FLOAT_UNARY = sorted({*UNARY, *CLAMPS, "GELU"} - {"LOGICAL_NOT"})
FLOAT_BINARY = ("ADD", "SUB", "MUL", "DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "POW", "ATAN2", "SQUARED_DIFFERENCE")
INTEGERS = (np.uint8, np.int8, np.int16, np.uint16, np.int32, np.uint32, np.int64)
STEPS = {"strideH": 1, "strideW": 1}
INF, NAN = np.inf, np.nan
ROWS = np.float32(
    [
        [1, 3, 3, 2, 1, 3],
        [-INF] * 6,
        [1, INF, 2, INF, 0, 5],
        [-INF, 1, INF, 2, 0, 5],
        [NAN, 1, 5, 2, 0, 5],
        [1, 5, NAN, 7, 0, -2],
        [1, 5, 2, 7, 0, NAN],
        [NAN] * 6,
        [0] * 6,
        [1e-30] * 6,
        [-90, 90, 0, 1e4, -1e4, 1e4],
    ]
)


def unary():
    yield from (Case(name, Fed(FLOATS)) for name in FLOAT_UNARY)
    yield Case("GELU", Fed(FLOATS), approximate=True)
    yield Case("LEAKY_RELU", Fed(FLOATS), alpha=0.2)
    yield Case("FAKE_QUANT", Fed(FLOATS), min=-1.0, max=3.0, numBits=8)
    yield Case("BUCKETIZE", Fed(FLOATS), dtype=np.int32, boundaries=[-1.0, 0.0, 0.5, 256.0])
    yield from (Case(name, Fed(edges(np.int32))) for name in ("ABS", "NEG", "SIGN"))


def binary():
    x, y = map(Fed, pairs(np.float32))
    yield from (Case(name, x, y) for name in (*FLOAT_BINARY, "PRELU", "ADD_N"))
    yield from (Case(name, x, y, dtype=bool) for name in COMPARISONS)
    yield from (Case("ADD", x, y, fusedActivationFunction=activation) for activation in (1, 3))
    yield Case("FLOOR_DIV", x, Fed(np.where(y.array == 0, np.float32(0.3), y.array)))  # LiteRT refuses a zero.
    yield from (Case("POW", Fed(FLOATS), make(np.float32(n))) for n in (0.5, 2, 5, -1) for make in (Fed, np.asarray))
    z = Fed((x.array.astype(np.float32).repeat(2).reshape(32, 32, 2) * np.float32([1, -1])).view(np.complex64)[..., 0])
    yield Case("MUL", z, Fed(z.array.T.copy()))
    yield Case("COMPLEX_ABS", z, dtype=np.float32)


def integers():
    x, y = map(Fed, pairs(np.int32))
    yield from (Case(name, x, y) for name in ("ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM", "BITWISE_XOR", "RIGHT_SHIFT"))
    yield from (Case(name, x, y, dtype=bool) for name in COMPARISONS)
    divisors = Fed(np.where(np.isin(y.array, (0, -1)), 5, y.array))  # Those stop LiteRT's process.
    yield from (Case(name, x, divisors) for name in ("DIV", "FLOOR_DIV", "FLOOR_MOD"))
    yield Case("POW", x, Fed(np.clip(y.array, 0, 64)))
    yield Case("POW", x, np.int32(3))
    yield Case("ONE_HOT", Fed(edges(np.int64)), 4, np.float32(NAN), np.float32(-0.0), like=2, axis=-1)


def casts():
    for source, target in itertools.permutations((np.float32, bool, *INTEGERS), 2):
        if np.float32 in (source, target) or source in (np.int32, np.int8):
            yield Case("CAST", Fed(edges(source)), dtype=target)
    yield Case("CAST", Fed(FLOATS), dtype=np.float16)
    yield from (Case("QUANTIZE", Fed(FLOATS), dtype=dtype, quant=(0.5, 0)) for dtype in (np.uint8, np.int8, np.int16))


def quantized():
    for dtype, zero in ((np.uint8, 128), (np.int8, -3)):
        x, y = (Fed(side, (scale, zero)) for side, scale in zip(pairs(dtype), (0.003, 0.002), strict=True))
        yield from (Case(name, x, y, dtype=bool) for name in COMPARISONS)
        yield from (Case(name, x, y, quant=(1e-4, zero)) for name in ("ADD", "SUB", "MUL"))
        yield Case("QUANTIZE", x, quant=(1e-3, zero), steps=1)
        yield Case("ARG_MAX", y, 1, dtype=np.int32, outputType=2)
        yield Case("TOPK_V2", y, 5, outputs=[dtype, np.int32])


def reductions():
    rows = Fed(ROWS)
    for name, (x, axis) in itertools.product(("SUM", "MEAN", "REDUCE_MAX"), [(rows, 1), (Fed(ROWS.T.copy()), 0)]):
        yield Case(name, x, [axis])
    yield from (Case(name, rows, [1]) for name in ("REDUCE_MIN", "REDUCE_PROD"))
    yield from (Case(name, Fed(pairs(np.int32)[1]), [1]) for name in ("SUM", "REDUCE_PROD", "REDUCE_MAX"))
    for name, (x, axis) in itertools.product(("ARG_MAX", "ARG_MIN"), [(np.tile(ROWS, 2), 1), (ROWS.T.copy(), 0)]):
        yield Case(name, Fed(x), axis, dtype=np.int32, outputType=2)
    yield Case("TOPK_V2", Fed(ROWS[~np.isnan(ROWS).any(1)]), 4, outputs=[np.float32, np.int32])
    yield from (Case("CUMSUM", rows, 1, exclusive=flag, reverse=flag) for flag in (False, True))
    yield Case("SOFTMAX", rows, beta=1.0)
    yield from (Case(name, rows) for name in ("LOG_SOFTMAX", "L2_NORMALIZATION"))
    for kind, times in itertools.product(("SUM", "PROD", "MAX", "MIN"), (1, 3)):
        ids = np.concatenate([np.int32([0, 0, 0, 2, 2, -9]) + 3 * n for n in range(times)])
        yield Case(f"UNSORTED_SEGMENT_{kind}", Fed(np.tile(ROWS.T, (times, 1))), Fed(ids), 3 * times)


def layers():
    image, window = Fed(ROWS.T.reshape(1, 2, 3, -1)), {"filterHeight": 2, "filterWidth": 2, **STEPS}
    channels, ones = len(ROWS), lambda *shape: np.ones(shape, np.float32)
    for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"):
        yield Case(name, image, **window)
    for name, options in itertools.product(("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"), (False, True)):
        yield Case(name, image, [4, 3], halfPixelCenters=options)
    yield Case("DEPTHWISE_CONV_2D", image, ones(1, 2, 2, channels), ones(channels), depthMultiplier=1, **STEPS)
    yield Case("CONV_2D", Fed(ROWS.reshape(-1, 2, 3, 1)), ones(2, 2, 2, 1), ones(2), fusedActivationFunction=1, **STEPS)
    yield Case("CONV_3D", Fed(ROWS.reshape(-1, 1, 2, 3, 1)), ones(1, 2, 2, 1, 2), ones(2), strideD=1, **STEPS)
    yield Case("FULLY_CONNECTED", Fed(ROWS), ones(3, 6), ones(3))
    yield Case("BATCH_MATMUL", Fed(ROWS), Fed(ones(6, 2)))
    yield Case("PADV2", Fed(FLOATS), [[1, 2]], np.float32(-0.0))
    yield Case("SELECT_V2", Fed(FLOATS > 0), Fed(FLOATS), Fed(FLOATS[::-1].copy()), like=1)
    yield Case("TRANSPOSE", Fed(FLOATS.reshape(4, 8)), [1, 0])


def suppression():
    """Many scores are equal, and some boxes have no area."""
    for seed in range(6):
        rng = np.random.default_rng(seed)
        boxes, scores = rng.integers(0, 4 + 8 * seed, (40, 4)), rng.integers(0, 4, 40) / 4
        inputs = Fed(np.float32(boxes)), Fed(np.float32(scores)), 25, np.float32(0.4), np.float32(0.1)
        yield Case("NON_MAX_SUPPRESSION_V4", *inputs, outputs=[np.int32, np.int32])
        yield Case("NON_MAX_SUPPRESSION_V5", *inputs, np.float32(0.5), outputs=[np.int32, np.float32, np.int32])
    options = {"num_classes": 3, "max_detections": 9, "nms_score_threshold": 0.25, "nms_iou_threshold": 0.3}
    options |= {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0, "max_classes_per_detection": 1}
    anchors, scores = np.float32(rng.integers(0, 9, (30, 4))), np.float32(rng.integers(0, 4, (1, 30, 3)) / 4)
    for regular in (False, True):
        inputs = Fed(np.zeros((1, 30, 4), np.float32)), Fed(scores), anchors
        yield Case(
            "TFLite_Detection_PostProcess", *inputs, outputs=[np.float32] * 4, use_regular_nms=regular, **options
        )


def empty():
    def nothing(*shape, dtype=np.float32):
        return Fed(np.zeros(shape, dtype))

    flat, batchless, weights = nothing(2, 0), nothing(0, 3, 3, 2), np.ones((2, 1, 1, 2), np.float32)
    yield from (Case(name, flat) for name in FLOAT_UNARY)
    yield from (Case(name, flat, flat) for name in FLOAT_BINARY)
    yield from (Case(name, flat, [1]) for name in ("SUM", "MEAN", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"))
    yield from (Case(name, nothing(2, 0, dtype=bool), [1]) for name in ("REDUCE_ALL", "REDUCE_ANY"))
    yield Case("CAST", flat, dtype=np.uint8)
    yield Case("CUMSUM", flat, 1)
    yield Case("ARG_MAX", flat, 0, dtype=np.int32, outputType=2)
    yield Case("TOPK_V2", Fed(ROWS), 0, outputs=[np.float32, np.int32])
    yield Case("CONCATENATION", flat, Fed(ROWS[:2]), flat, axis=1)
    yield Case("PADV2", flat, [[0, 0], [1, 2]], np.float32(7))
    yield Case("TILE", Fed(ROWS), [0, 2])
    yield Case("TRANSPOSE", flat, [1, 0])
    yield Case("GATHER", Fed(ROWS), nothing(0, dtype=np.int32))
    yield Case("SCATTER_ND", nothing(0, 1, dtype=np.int32), nothing(0), [3], like=1)
    yield Case("UNSORTED_SEGMENT_MAX", nothing(0, 2), nothing(0, dtype=np.int32), 2)
    yield Case("BATCH_MATMUL", flat, nothing(0, 3))
    yield Case("FULLY_CONNECTED", nothing(0, 2), weights.reshape(2, 2), None)
    yield Case("CONV_2D", batchless, weights, weights[:, 0, 0, 0], **STEPS)
    yield Case("RESIZE_BILINEAR", batchless, [2, 2])
    yield Case("RESIZE_NEAREST_NEIGHBOR", Fed(ROWS.reshape(1, -1, 3, 2)), [0, 2])
    yield Case("LOCAL_RESPONSE_NORMALIZATION", nothing(1, 2, 2, 0), radius=1, bias=1.0, alpha=1.0, beta=0.5)
    square, bias = weights.reshape(2, 2), weights[:, 0, 0, 0]
    yield Case("UNIDIRECTIONAL_SEQUENCE_RNN", nothing(1, 0, 2), square, square, bias, lambda ops: ops.variable(1, 2))


@pytest.mark.parametrize("constant", [False, True], ids=["run", "folded"])
@pytest.mark.parametrize("cases", [unary, binary, integers, casts, quantized, reductions, layers, suppression, empty])
def test_where_the_kernel_sets_agree_so_do_we(cases, constant):
    assert sweep(list(cases()), constant) == []


def test_reported_values():
    ops = Ops()
    ops.expect(np.uint8([0, 255, 255]), "CAST", ops.feed(np.float32([-1.5, 256, 300])), dtype=np.uint8)
    ops.expect([9.0, 49.0], "FLOOR_DIV", ops.feed(np.float32([1, 5])), np.float32(0.1))
    ops.check()


def test_no_lane_depends_on_its_neighbours():
    """Each row holds one edge value among small ones, which must come out as they do among themselves."""
    crowded = np.full((len(FLOATS) + 1, 16), 0.001, np.float32)
    places = np.arange(len(FLOATS)), np.arange(len(FLOATS)) % 16
    crowded[places] = FLOATS
    ops = Ops()
    x, other = ops.feed(crowded), ops.feed(crowded * np.float32(0.7))
    for name in FLOAT_UNARY:
        ops.case(name, x)
    for name in (*FLOAT_BINARY, "FLOOR_DIV"):
        ops.case(name, x, other)
    for name, result in run(ops, precision="fp32").items():
        result[places] = result[-1, 0]
        assert (result == result[-1, 0]).all(), name
