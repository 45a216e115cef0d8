"""Against LiteRT's reference kernels: equal bit for bit unless a case allows a step."""

import numpy as np
import pytest

from support.litert import Ops

STRIDES = {"strideH": 1, "strideW": 2}


class Quantized(Ops):
    def __init__(self, dtype, seed=0):
        super().__init__(seed)
        self.dtype = dtype

    def quant(self, reach):
        """For numbers up to about `reach`."""
        scale = reach * self.rng.uniform(0.8, 1.2) / 2 ** (8 * np.dtype(self.dtype).itemsize - 1)
        shift = self.rng.integers(-20, 20)
        return scale, {np.uint8: 128 + shift, np.int8: shift, np.int16: 0}[self.dtype]

    def data(self, *shape, reach=1):
        return self.input(*shape, dtype=self.dtype, quant=self.quant(reach))

    def layer(self, x, shape, axis=0, per_channel=True, bias=None, packed=""):
        """Weights of about 1, and their bias."""
        unsigned, count, limit = self.dtype == np.uint8, shape[axis], 7 if packed else 127
        scales = self.random(count if per_channel and not unsigned else 1, low=0.5, high=1) / limit
        values = (
            self.random(*shape, dtype=np.uint8)
            if unsigned
            else self.random(*shape, dtype=np.int8, low=-limit, high=limit)
        )
        weights = self.constant(values, (scales, 120 if unsigned else 0, axis), packed=packed)
        bias = self.random(
            count, dtype=bias or (np.int64 if self.dtype == np.int16 else np.int32), low=-9000, high=9000
        )
        return weights, self.constant(bias, (scales * self.w.graph.tensors[x.index].quant.scales, 0))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16])
def test_the_exact_ops(dtype):
    ops = Quantized(dtype)
    x, y = ops.data(2, 24, 24, 8), ops.data(24, 8, reach=3)
    ops.case("CONV_2D", x, *ops.layer(x, (16, 3, 3, 8)), quant=ops.quant(8), fusedActivationFunction=3, **STRIDES)
    ops.case("DEPTHWISE_CONV_2D", x, *ops.layer(x, (1, 3, 3, 16), 3), quant=ops.quant(3), depthMultiplier=2, **STRIDES)
    weights, bias = ops.layer(x, (4, 3, 3, 8))
    ops.case("TRANSPOSE_CONV", [2, 24, 48, 4], weights, x, bias, like=2, quant=ops.quant(8), **STRIDES)
    ops.case("FULLY_CONNECTED", x, *ops.layer(x, (32, 8), per_channel=False), quant=ops.quant(3))
    for name in ("ADD", "SUB", "MUL"):
        ops.case(name, x, y, quant=ops.quant(2), fusedActivationFunction=int(name == "SUB"))
    for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        ops.case(name, x, filterHeight=3, filterWidth=2, fusedActivationFunction=1, **STRIDES)
    ops.case("AVERAGE_POOL_2D", x, filterHeight=24, filterWidth=24, padding=1, **STRIDES)
    if dtype != np.uint8:
        ops.case("FULLY_CONNECTED", x, *ops.layer(x, (32, 8)), quant=ops.quant(3), fusedActivationFunction=1)
        ops.case("BATCH_MATMUL", x, y, quant=ops.quant(9), adjY=True)
        ops.case("CONV_2D", x, *ops.layer(x, (6, 2, 2, 4)), quant=ops.quant(4), **STRIDES)
    if dtype == np.int8:
        ops.case("CONV_2D", x, *ops.layer(x, (8, 1, 3, 8), packed="INT4"), quant=ops.quant(4), **STRIDES)
    if dtype == np.int16:
        ops.case(
            "CONV_2D", x, *ops.layer(x, (8, 1, 3, 8), bias=np.int32), quant=ops.quant(4), quantizedBiasType=2, **STRIDES
        )
        ops.case("FULLY_CONNECTED", x, ops.layer(x, (32, 8), per_channel=False)[0], None, quant=ops.quant(3))
        rows, columns, scales = (
            ops.random(5, 8, dtype=dtype),
            ops.random(8, 3, dtype=np.int8),
            np.array([1, 2, 3]) / 4096,
        )
        product = ops.op("BATCH_MATMUL", ops.feed(rows, (1.0, 0)), ops.constant(columns, (scales, 0, 1)))
        ops.output(product, want=np.floor(rows.astype(np.int64) @ columns * scales + 0.5))  # LiteRT gives zeros.
        coarse, fine = (ops.input(999, dtype=dtype, quant=(2.0**power, 0)) for power in (-10, -12))
        ops.case("ADD", coarse, fine)
        ops.case("SUB", fine, coarse, like=1)
    ops.check()


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16])
def test_the_other_ops_are_within_one_step(dtype):
    ops = Quantized(dtype)
    x, y = ops.data(2, 9, 12, 16, reach=5), ops.data(2, 9, 12, 16, reach=2)
    limits, levels = np.iinfo(dtype), 2 ** (8 * np.dtype(dtype).itemsize)
    signed = (2 / levels, limits.min + levels // 2)
    unit = signed if dtype == np.int16 else (1 / levels, limits.min)

    def near(op, *inputs, **more):
        ops.case(op, *inputs, steps=1, **more)

    near("LOGISTIC", x, quant=unit)
    near("TANH", x, quant=signed)
    near("SOFTMAX", x, quant=unit, beta=1.0)
    near("MEAN", x, [1, 2], quant=ops.quant(1))
    near("QUANTIZE", x, quant=ops.quant(3))
    near("QUANTIZE", ops.op("DEQUANTIZE", x, dtype=np.float32), dtype=dtype, quant=ops.quant(3))
    near("RESIZE_BILINEAR", x, [20, 7], halfPixelCenters=True)
    near("LEAKY_RELU", x, quant=ops.quant(4), alpha=0.2)
    near("PAD", x, [[0, 0], [1, 0], [0, 2], [0, 0]])
    if dtype == np.uint8:
        near("CONCATENATION", x, y, axis=3)
        near("DIV", x, ops.input(16, dtype=dtype, low=150, high=255, quant=(0.02, 100)), quant=ops.quant(3))
        near("L2_NORMALIZATION", x, quant=signed)
        near("PRELU", x, y, quant=ops.quant(4))
    if dtype == np.int8:
        near("HARD_SWISH", x, quant=ops.quant(4))
        near("SUM", x, [3], quant=ops.quant(30))
        near("SQUARED_DIFFERENCE", x, y, quant=ops.quant(30))
        near("LOG_SOFTMAX", x, quant=(1 / 16, 127))
        near("RELU6", x, quant=ops.quant(4))
        near("GREATER", x, y, dtype=bool)
    if dtype != np.uint8:
        near("GELU", x, quant=ops.quant(4))
        near("EXP", y, quant=ops.quant(8))
        positive = ops.input(999, dtype=dtype, low=1, high=limits.max, quant=(8 / levels, 0))
        near("RSQRT", positive, quant=ops.quant(4))
        near("LOG", positive, quant=ops.quant(4))
    ops.check()
