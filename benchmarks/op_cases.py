"""Ops, each by itself, at sizes that real models have."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpucache.frontends.tflite.file.writer import QuantSpec

RANDOM = np.random.default_rng(0)
IMAGE, TOKENS, VOCABULARY, ANCHORS = (1, 112, 112, 64), (1, 384, 768), 128_256, 672_000
INT32 = 2
"""As options name it."""

FLOAT_FUNCTIONS = """ABS CEIL COS ELU EXP FLOOR GELU HARD_SWISH LEAKY_RELU LOG LOGISTIC NEG RELU RELU6 RELU_0_TO_1
RELU_N1_TO_1 ROUND RSQRT SIGN SIN SQRT SQUARE TANH ZEROS_LIKE"""
FLOAT_OPERATORS = "ADD ADD_N ATAN2 DIV FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM MUL POW SQUARED_DIFFERENCE SUB"
COMPARISONS = "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL"


class Fed(NamedTuple):
    """An input of the model. Any other operand is a constant, and a list or an int is int32. None is absent."""

    array: NDArray[Any]
    quant: QuantSpec = None


class Stored(NamedTuple):
    """A constant that is quantized."""

    array: NDArray[Any]
    quant: QuantSpec


class State(NamedTuple):
    """A variable tensor of floats."""

    shape: tuple[int, ...]


class Case(NamedTuple):
    op: str
    remark: str
    operands: Sequence[Any]
    outputs: Sequence[DTypeLike]
    options: dict[str, Any]
    quant: QuantSpec = None
    """Of the outputs."""


def case(op: str, *operands: Any, remark: str = "", gives: Sequence[DTypeLike] = (np.float32,), **options: Any) -> Case:
    return Case(op, remark, operands, gives, options)


def weights(*shape: int) -> NDArray[np.float32]:
    return RANDOM.standard_normal(shape, np.float32) / np.float32(10)


def floats(*shape: int) -> Fed:
    """From 0.5 to 1.5, where every function is defined."""
    return Fed(RANDOM.random(shape, np.float32) + np.float32(0.5))


def below(limit: int, *shape: int) -> Fed:
    return Fed(RANDOM.integers(0, limit, shape, np.int32))


def flags(*shape: int) -> Fed:
    return Fed(RANDOM.random(shape) < 0.5)


def elementwise() -> Iterator[Case]:
    x, y, flag = floats(*IMAGE), floats(*IMAGE), flags(*IMAGE)
    yield from (case(op, x) for op in FLOAT_FUNCTIONS.split())
    yield from (case(op, x, y) for op in FLOAT_OPERATORS.split())
    yield from (case(op, x, y, gives=[bool]) for op in COMPARISONS.split())
    yield from (case(op, flag, flags(*IMAGE), gives=[bool]) for op in ("LOGICAL_AND", "LOGICAL_OR"))
    yield from (
        case(op, below(1 << 20, *IMAGE), below(9, *IMAGE), gives=["i4"]) for op in ("BITWISE_XOR", "RIGHT_SHIFT")
    )
    yield from (case(op, flag, x, y) for op in ("SELECT", "SELECT_V2"))
    yield case("LOGICAL_NOT", flag, gives=[bool])
    yield case("PRELU", x, weights(64))
    yield case("CAST", x, gives=["i4"])
    yield case("FAKE_QUANT", x, min=0.0, max=2.0, numBits=8)
    yield case("BUCKETIZE", x, gives=["i4"], boundaries=np.linspace(0.5, 1.5, 30).tolist())


def layers() -> Iterator[Case]:
    x, small, volume = floats(*IMAGE), floats(1, 56, 56, 64), floats(1, 16, 28, 28, 32)
    plain, halving = (dict[str, Any](strideH=stride, strideW=stride) for stride in (1, 2))
    yield case("CONV_2D", small, weights(64, 3, 3, 64), weights(64), **plain)
    yield case("DEPTHWISE_CONV_2D", x, weights(1, 3, 3, 64), weights(64), depthMultiplier=1, **plain)
    yield case("TRANSPOSE_CONV", [1, 112, 112, 32], weights(32, 3, 3, 64), small, **halving)
    yield case("CONV_3D", volume, weights(3, 3, 3, 32, 32), weights(32), strideD=1, **plain)
    yield case("CONV_3D_TRANSPOSE", [1, 32, 56, 56, 8], weights(2, 2, 2, 8, 32), volume, strideD=2, **halving)
    yield case("FULLY_CONNECTED", floats(*TOKENS), weights(768, 768), weights(768))
    yield case("FULLY_CONNECTED", floats(1, 2048), weights(8192, 2048), weights(8192), remark="one row")
    yield case("BATCH_MATMUL", floats(12, 384, 64), floats(12, 64, 384))
    for op in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"):
        yield case(op, x, filterHeight=3, filterWidth=3, **halving)
    yield from (case(op, small, [112, 112]) for op in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"))
    yield case("LOCAL_RESPONSE_NORMALIZATION", small, radius=2, bias=1.0, alpha=0.1, beta=0.75)
    yield case("RFFT2D", floats(400, 1, 512), [1, 512], gives=[np.complex64])


def reductions() -> Iterator[Case]:
    x, tokens, logits = floats(*IMAGE), floats(*TOKENS), floats(1, VOCABULARY)
    for op in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"):
        yield case(op, x, [1, 2], remark="over an image")
        yield case(op, tokens, [2], remark="over rows")
    yield case("REDUCE_PROD", floats(100_000, 8), [1])
    yield from (case(op, flags(*IMAGE), [3], gives=[bool]) for op in ("REDUCE_ALL", "REDUCE_ANY"))
    yield case("SOFTMAX", floats(12, 384, 384), beta=1.0)
    yield case("SOFTMAX", floats(4, VOCABULARY), beta=1.0, remark="long rows")
    yield from (case(op, tokens) for op in ("LOG_SOFTMAX", "L2_NORMALIZATION"))
    yield case("CUMSUM", floats(100_000), 0, remark="of 100,000")
    yield case("CUMSUM", tokens, 1, remark="over tokens")
    for op in ("ARG_MAX", "ARG_MIN"):
        yield case(op, floats(1, 257, 257, 21), 3, gives=["i4"], outputType=INT32, remark="over classes")
        yield case(op, floats(1, ANCHORS), 1, gives=["i4"], outputType=INT32, remark="one long row")
    for remark, scores, count in (
        ("40 in 128,256", logits, 40),
        ("300 in 672,000", floats(1, ANCHORS), 300),
        ("2 in each of 4,096 x 64", floats(4096, 64), 2),
        ("all of 8,400", floats(1, 8400), 8400),
    ):
        yield case("TOPK_V2", scores, count, gives=["f4", "i4"], remark=remark)


def movement() -> Iterator[Case]:
    x, y, margins = floats(*IMAGE), floats(*IMAGE), [[0, 0], [1, 1], [1, 1], [0, 0]]
    yield case("TRANSPOSE", x, [0, 3, 1, 2], remark="channels first")
    yield case("TRANSPOSE", floats(1, 384, 12, 64), [0, 2, 1, 3], remark="heads")
    yield case("RESHAPE", x, [-1, 64])
    yield case("REVERSE_V2", x, [2])
    yield case("REVERSE_SEQUENCE", floats(16, 100, 256), below(100, 16), seqDim=1, batchDim=0)
    yield case("TILE", floats(1, 56, 56, 64), [1, 2, 2, 1])
    yield case("BROADCAST_TO", floats(1, 1, 1, 64), list(IMAGE))
    yield case("FILL", list(IMAGE), floats())
    yield case("CONCATENATION", x, y, axis=3)
    yield case("PACK", x, y, valuesCount=2, axis=3)
    yield case("UNPACK", floats(384, 3, 768), gives=["f4"] * 3, num=3, axis=1)
    yield case("SPLIT", 3, x, gives=["f4"] * 2, numSplits=2)
    yield case("SPLIT_V", x, [21, 43], 3, gives=["f4"] * 2, numSplits=2)
    yield from (case(op, x, margins) for op in ("PAD", "MIRROR_PAD"))
    yield case("PADV2", x, margins, np.float32(1))
    yield from (case(op, x, blockSize=2) for op in ("SPACE_TO_DEPTH", "DEPTH_TO_SPACE"))
    yield case("SPACE_TO_BATCH_ND", x, [2, 2], [[0, 0], [0, 0]])
    yield case("BATCH_TO_SPACE_ND", floats(4, 56, 56, 64), [2, 2], [[0, 0], [0, 0]])
    yield case("DILATE", floats(1, 56, 56, 64), [1, 2, 2, 1], np.float32(0))
    yield case("MATRIX_DIAG", floats(8, 300))
    yield case("MATRIX_SET_DIAG", floats(8, 300, 300), floats(8, 300))
    yield case("SLICE", x, [0, 8, 8, 0], [1, 96, 96, 64])
    yield case("STRIDED_SLICE", x, [0, 0, 0, 0], list(IMAGE), [1, 2, 2, 1])
    yield case(
        "DYNAMIC_UPDATE_SLICE", floats(1, 1024, 8, 64), floats(1, 1, 8, 64), Fed(np.array([0, 9, 0, 0], np.int32))
    )


def indexing() -> Iterator[Case]:
    table, rows, ids = weights(30_000, 384), floats(20_000, 32), below(5000, 20_000)
    yield case("GATHER", table, below(30_000, 1, 512))
    yield case("GATHER", floats(384, 768), below(768, 768), axis=1, remark="within rows")
    yield case("EMBEDDING_LOOKUP", below(30_000, 512), table)
    yield case("GATHER_ND", floats(300, 300, 4), below(300, 100_000, 2))
    yield case("ONE_HOT", below(1000, 512), 1000, np.float32(1), np.float32(0), axis=-1)
    yield case("SCATTER_ND", below(300, 100_000, 2), floats(100_000), [300, 300], remark="100,000 elements")
    yield case("SCATTER_ND", below(5000, 20_000, 1), rows, [5000, 32], remark="20,000 rows")
    yield case("SPARSE_TO_DENSE", below(700, 10_000, 2), [700, 700], floats(10_000), np.float32(0))
    yield case("SEGMENT_SUM", rows, Fed(np.arange(20_000, dtype=np.int32) // 4))
    yield from (case(f"UNSORTED_SEGMENT_{kind}", rows, ids, 5000) for kind in ("SUM", "PROD", "MAX", "MIN"))
    yield case("WHERE", flags(300, 300), gives=["i8"])
    yield case("UNIQUE", ids, gives=["i4", "i4"], idxOutType=INT32)


def quantized() -> Iterator[Case]:
    def in_bytes(op: str, *operands: Any, quant: QuantSpec = (0.1, -3), **options: Any) -> Case:
        return Case(op, "int8", operands, [np.int8], options, quant)

    def fed(*shape: int) -> Fed:
        return Fed(RANDOM.integers(-128, 128, shape, np.int8), (0.1, -3))

    def trained(*shape: int, outputs: int) -> tuple[Stored, Stored]:
        values, bias = RANDOM.integers(-127, 128, shape, np.int8), RANDOM.integers(-999, 999, outputs, np.int32)
        return Stored(values, (4e-4, 0)), Stored(bias, (4e-5, 0))

    x, small, tokens, plain = fed(*IMAGE), fed(1, 56, 56, 64), fed(*TOKENS), dict[str, Any](strideH=1, strideW=1)
    yield in_bytes("CONV_2D", small, *trained(64, 3, 3, 64, outputs=64), **plain)
    yield in_bytes("DEPTHWISE_CONV_2D", x, *trained(1, 3, 3, 64, outputs=64), depthMultiplier=1, **plain)
    yield in_bytes("FULLY_CONNECTED", tokens, *trained(768, 768, outputs=768))
    yield in_bytes("BATCH_MATMUL", fed(12, 384, 64), fed(12, 64, 384), quant=(10.0, 0))
    yield from (in_bytes(op, x, fed(*IMAGE), quant=(1.0, 5)) for op in ("ADD", "SUB", "MUL"))
    yield from (in_bytes(op, x, filterHeight=3, filterWidth=3, **plain) for op in ("AVERAGE_POOL_2D", "MAX_POOL_2D"))
    yield from (in_bytes(op, x) for op in ("HARD_SWISH", "LEAKY_RELU", "RELU6", "GELU"))
    yield from (in_bytes("LOGISTIC", x, quant=(1 / 256, -128)), in_bytes("TANH", x, quant=(1 / 128, 0)))
    yield in_bytes("SOFTMAX", fed(12, 384, 384), quant=(1 / 256, -128), beta=1.0)
    yield in_bytes("MEAN", x, [1, 2], quant=(0.01, 0))
    yield in_bytes("RESIZE_BILINEAR", small, [112, 112])
    yield in_bytes("QUANTIZE", floats(*IMAGE))
    yield case("DEQUANTIZE", x, remark="int8")
    for remark, rows in (("int8 weights", floats(*TOKENS)), ("int8 weights, one row", floats(1, 2048))):
        outputs, inputs = (768, 768) if rows.array.ndim == 3 else (8192, 2048)
        yield case("FULLY_CONNECTED", rows, trained(outputs, inputs, outputs=outputs)[0], None, remark=remark)


def recurrent() -> Iterator[Case]:
    steps, features, units, tanh = 100, 80, 256, dict[str, Any](fusedActivationFunction=4)

    def lstm() -> list[Any]:
        matrices = [weights(units, size) for size in (features, units) for _ in range(4)]
        return [*matrices, None, None, None, *(weights(units) for _ in range(4)), None, None]

    def rnn() -> list[Any]:
        return [weights(units, features), weights(units, units) / 2, weights(units), State((1, units))]

    x, two = floats(1, steps, features), [State((1, units))] * 2
    yield case("UNIDIRECTIONAL_SEQUENCE_LSTM", x, *lstm(), *two, **tanh)
    both = *lstm(), *lstm(), *two, *two, *[None] * 9
    yield case("BIDIRECTIONAL_SEQUENCE_LSTM", x, *both, mergeOutputs=True, timeMajor=False, **tanh)
    yield case("LSTM", floats(32, features), *lstm(), *[State((32, units))] * 2, **tanh)
    yield case("UNIDIRECTIONAL_SEQUENCE_RNN", x, *rnn(), **tanh)
    yield case("BIDIRECTIONAL_SEQUENCE_RNN", x, *rnn(), *rnn(), None, None, None, mergeOutputs=True, **tanh)
    yield case("RNN", floats(1, features), *rnn(), **tanh)
    yield case(
        "SVDF", floats(32, 256), weights(512, 256), weights(512, 32), weights(512), State((32, 512 * 32)), rank=1
    )


def detection() -> Iterator[Case]:
    """As SSD gives them, with a few anchors in a hundred over the threshold."""
    count, limits = 1917, (100, np.float32(0.5), np.float32(0.3))
    centres, sizes = RANDOM.random((count, 2), np.float32), RANDOM.random((count, 2), np.float32) / 4 + np.float32(0.1)
    boxes, scores = Fed(np.hstack([centres, centres + sizes])), Fed(RANDOM.random(count, np.float32) ** 4)
    yield case("NON_MAX_SUPPRESSION_V4", boxes, scores, *limits, gives=["i4", "i4"])
    yield case("NON_MAX_SUPPRESSION_V5", boxes, scores, *limits, np.float32(0.5), gives=["i4", "f4", "i4"])
    inputs = (
        Fed(weights(1, count, 4)),
        Fed(RANDOM.random((1, count, 91), np.float32) ** 999),
        np.hstack([centres, sizes]),
    )
    options: dict[str, Any] = {"num_classes": 90, "max_detections": 25, "max_classes_per_detection": 1}
    options |= {"nms_score_threshold": 0.3, "nms_iou_threshold": 0.6, "detections_per_class": 100}
    options |= {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
    for remark, regular in (("fast", False), ("by class", True)):
        yield case(
            "TFLite_Detection_PostProcess", *inputs, gives=["f4"] * 4, remark=remark, use_regular_nms=regular, **options
        )


def others() -> Iterator[Case]:
    spectrum = Fed(floats(400, 257, 2).array.view(np.complex64)[..., 0])
    yield from (case(op, spectrum) for op in ("COMPLEX_ABS", "IMAG", "REAL"))
    yield case("BITCAST", floats(*IMAGE), gives=["i4"])
    yield case("RANGE", np.int32(0), Fed(np.array(500_000, np.int32)), np.int32(1), gives=["i4"])
    yield case("LSH_PROJECTION", weights(64, 8), below(1 << 20, 200, 2), gives=["i4"], type=2)
    bags = Fed(np.stack(np.divmod(np.arange(4096, dtype=np.int32), 16), axis=1))
    lookups = below(30_000, 4096), bags, [256, 16], floats(4096), weights(30_000, 64)
    yield case("EMBEDDING_LOOKUP_SPARSE", *lookups, combiner=1)


def cases() -> Iterator[Case]:
    for family in (elementwise, layers, reductions, movement, indexing, quantized, recurrent, detection, others):
        yield from family()
