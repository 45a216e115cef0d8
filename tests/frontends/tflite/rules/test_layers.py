import numpy as np

from gpucache.compiler.ir.primitives import Conv, View
from gpucache.frontends.tflite import lower, read
from gpucache_schema import Recipe
from support.litert import OPTIONS, TOLERANCES, Ops

SAME, VALID = 0, 1


def strides(height, width, **more):
    return {"strideH": height, "strideW": width, **more}


def test_convolutions():
    ops = Ops()
    x, r = ops.input(2, 9, 8, 6), ops.random
    dilated = {"dilationHFactor": 2, "dilationWFactor": 3}
    ops.case("CONV_2D", x, r(5, 3, 2, 6), r(5), **strides(2, 3, fusedActivationFunction=2))
    ops.case("CONV_2D", x, r(5, 3, 2, 6), r(5), **strides(1, 1, padding=VALID, **dilated))
    ops.case("CONV_2D", x, r(4, 3, 3, 3), r(4), **strides(2, 1))
    ops.case("CONV_2D", x, r(12, 3, 3, 1), r(12), **strides(1, 1))
    ops.case("CONV_2D", x, ops.input(5, 2, 3, 6), ops.input(5), **strides(1, 2, **dilated))
    ops.case("DEPTHWISE_CONV_2D", x, r(1, 3, 2, 18), r(18), depthMultiplier=3, **strides(1, 2, **dilated))
    ops.case(
        "DEPTHWISE_CONV_2D", ops.input(1, 5, 5, 1), ops.input(1, 2, 2, 4), r(4), depthMultiplier=4, **strides(1, 1)
    )
    ops.case(
        "TRANSPOSE_CONV", [2, 18, 24, 3], r(3, 3, 5, 6), x, r(3), like=2, **strides(2, 3, fusedActivationFunction=1)
    )
    ops.case("TRANSPOSE_CONV", [2, 26, 18, 3], ops.input(3, 2, 3, 6), x, like=2, **strides(3, 2, padding=VALID))
    volume, cubic = ops.input(2, 5, 4, 6, 3), strides(1, 2, strideD=2)
    ops.case("CONV_3D", volume, r(3, 2, 2, 3, 4), r(4), **cubic, dilationHFactor=2, fusedActivationFunction=1)
    ops.case("CONV_3D", volume, r(2, 2, 2, 3, 4), padding=VALID, **cubic, dilationDFactor=2)
    ops.case("CONV_3D_TRANSPOSE", [2, 10, 4, 12, 2], r(3, 2, 2, 2, 3), volume, r(2), like=2, **cubic, dilationWFactor=2)
    ops.check()


def test_products():
    ops = Ops()
    x, r = ops.input(2, 3, 10), ops.random
    ops.case("FULLY_CONNECTED", x, r(7, 10), r(7), keepNumDims=True, fusedActivationFunction=3)
    ops.case("FULLY_CONNECTED", x, r(7, 15), None)
    ops.case("FULLY_CONNECTED", x, ops.input(4, 10), ops.input(4))
    ops.case("FULLY_CONNECTED", x, ops.op("DEQUANTIZE", r(7, 10, dtype=np.float16), dtype=np.float32), None)
    ops.case("BATCH_MATMUL", ops.input(2, 1, 4, 3), ops.input(3, 5, 4), adjX=True, adjY=True)
    ops.case("BATCH_MATMUL", x, r(1, 1, 10, 4))
    ops.case("BATCH_MATMUL", r(5, 3), x)
    ops.check()


def test_pooling_and_resizing():
    ops = Ops()
    x, window = ops.input(2, 7, 6, 4), {"filterHeight": 3, "filterWidth": 2}
    for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"):
        ops.case(name, x, **window, **strides(2, 1, fusedActivationFunction=2))
    ops.case("AVERAGE_POOL_2D", x, filterHeight=7, filterWidth=6, **strides(1, 1, padding=VALID))
    ops.case("MAX_POOL_2D", x, **window, **strides(3, 3, padding=VALID))
    for name in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"):
        for options in ({}, {"alignCorners": True}, {"halfPixelCenters": True}):
            ops.case(name, x, [17, 4], **options)
    rows = ops.random(1, 2, 3, 9)  # LiteRT's reference kernel alone leaves out the window's last tap.
    sums = np.apply_along_axis(np.convolve, 3, rows**2, np.ones(5), "same")
    response = {"radius": 2, "bias": 1.5, "alpha": 0.3, "beta": 0.75}
    ops.expect(rows * (1.5 + 0.3 * sums) ** -0.75, "LOCAL_RESPONSE_NORMALIZATION", ops.feed(rows), **response)
    shape, steps, gaps = np.int64([2, 3]), np.int64([2, 1]), np.int64([1, 2])
    ops.case("REDUCE_WINDOW", ops.input(6, 7), np.float32(0.25), shape, steps, gaps, reduceFunction=4)
    ops.check()


def test_reductions_and_scans():
    ops = Ops()
    x = ops.input(3, 4, 2, 5)
    ops.case("SUM", x, [0, -2, 0], keepDims=True)
    ops.case("MEAN", x, [1, 2])
    ops.case("MEAN", ops.input(4, 6, dtype=np.int32), [1])
    ops.case("REDUCE_PROD", x, [-1])
    ops.case("REDUCE_MAX", x, [0, 1, 2, 3])
    ops.case("REDUCE_MIN", x, 1)
    ops.case("SUM", x, [])
    ops.case("REDUCE_ANY", ops.input(9, 2, dtype=bool), [1])
    ops.case("REDUCE_ALL", ops.input(2, 9, dtype=bool), [0])
    ops.case("SOFTMAX", x, beta=0.7)
    ops.case("LOG_SOFTMAX", x)
    ops.case("L2_NORMALIZATION", x)
    ops.case("CUMSUM", x, 1, exclusive=True, reverse=True)
    ops.case("CUMSUM", ops.input(2, 1500, dtype=np.int32), -1)
    ops.case("ARG_MAX", x, -3, dtype=np.int64, outputType=4)
    ops.case("ARG_MIN", ops.input(2, 20000, dtype=np.int8), 1, dtype=np.int32, outputType=2)
    for count in (1, 7, 333):
        ops.case("TOPK_V2", ops.feed(np.round(ops.random(2, 333) * 9)), count, outputs=[np.float32, np.int32])
    ops.case("RFFT2D", ops.input(2, 3, 100), [4, 128], dtype=np.complex64)
    ops.case("RFFT2D", ops.input(2, 1, 9), [1, 8], dtype=np.complex64)
    ops.check()


def test_the_largest_of_long_rows():
    """With ties across chunks, rows that rise, winners in the rest after the last chunk, and NaN."""
    ops, kinds = Ops(), [np.float32, np.int32]
    rows = np.stack([np.round(ops.random(3001) * 3), np.arange(3001, dtype=np.float32), np.zeros(3001, np.float32)])
    rows[2, 1::2] = -0.0
    ops.case("TOPK_V2", ops.feed(rows), 20, outputs=kinds)
    ops.case("TOPK_V2", ops.input(150, 37, dtype=np.uint8), 2, outputs=[np.uint8, np.int32])
    masked = np.full(1000, np.nan, np.float32)
    masked[[990, 500, 700]] = -np.inf, -np.inf, 1
    ops.output(ops.op("TOPK_V2", ops.feed(masked), 5, outputs=kinds)[1], want=np.int32([700, 500, 990, 0, 1]))
    ops.check()


def test_compact_weights_give_the_results_of_their_floats():
    ops = Ops()
    x, r = ops.input(1, 4, 4, 64), ops.random

    def largest(tensor):
        return ops.op("REDUCE_MAX", ops.op("RESHAPE", ops.op("ABS", tensor), [-1]), [0])

    def both(op, *inputs, axis=0, block=0, packed="", at=1, **options):
        """Input `at` is the weights' shape. The expected result comes from the same op on float weights."""
        shape, limit = inputs[at], {"INT4": 7, "INT2": 1, "": 127}[packed]
        values = r(*shape, dtype=np.int8, low=-limit - 1, high=limit)
        count = values.size // block if block else shape[axis]
        scales = r(count, low=0.01, high=0.1).astype(np.float16).astype(np.float32)
        spread = (
            np.repeat(scales, block).reshape(shape) if block else scales.reshape(-1, *[1] * (len(shape) - 1 - axis))
        )
        small = ops.constant(values, (scales, 0, axis, block), packed=packed)
        if options.pop("dequantized", False):
            small = ops.op("DEQUANTIZE", small, dtype=np.float32)
        pair = [
            ops.op(op, *inputs[:at], w, *inputs[at + 1 :], dtype=np.float32, **options)
            for w in (small, values * spread)
        ]
        in_halves = ops.op("MUL", largest(pair[1]), np.float32(TOLERANCES["mixed"]))
        bound = in_halves if OPTIONS["precision"] == "mixed" else np.float32(1e-3)
        ops.output(ops.op("LESS", largest(ops.op("SUB", *pair)), bound, dtype=bool), op, want=True)

    signed, rows = r(5, 64, dtype=np.int8), r(2, 64)
    mislabelled = ops.constant(signed.view(np.uint8), (0.5, 0))
    ops.expect(rows @ signed.T / 2, "FULLY_CONNECTED", ops.feed(rows), mislabelled, None)
    both("CONV_2D", x, (5, 3, 3, 64), r(5), **strides(1, 1))
    both("DEPTHWISE_CONV_2D", x, (1, 3, 3, 64), r(64), axis=3, **strides(1, 1))
    both("FULLY_CONNECTED", x, (80, 64), None, packed="INT4", dequantized=True)
    both("FULLY_CONNECTED", x, (7, 64), None, packed="INT4", block=32)
    both("BATCH_MATMUL", x, (64, 9), axis=1, packed="INT2")
    both("EMBEDDING_LOOKUP", ops.feed(np.int32([3, 0, 8])), (9, 64), packed="INT4", block=32)
    ops.check()


def test_a_large_transposed_convolution_is_one_ordinary_convolution():
    ops = Ops()
    weights, x = ops.random(128, 3, 3, 128), ops.input(1, 4, 4, 128)
    ops.case("TRANSPOSE_CONV", [1, 8, 8, 128], weights, x, like=2, **strides(2, 2))
    nodes = lower(read(ops.finish()), Recipe(), {}).functions[0].body.nodes
    assert [type(node.op) for node in nodes if not isinstance(node.op, View)] == [Conv]
