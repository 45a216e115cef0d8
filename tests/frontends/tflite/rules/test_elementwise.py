import numpy as np
import pytest

from gpucache.frontends.tflite.rules.comparison import COMPARISONS
from gpucache.frontends.tflite.rules.elementwise import BINARY, CLAMPS, UNARY
from support.litert import OPTIONS, Ops, run


def test_floats():
    ops = Ops()
    wide = ops.feed(np.concatenate([ops.random(26) * 4, np.float32([0, 0.5, 1.5, -2.5, 60, -60])]).reshape(2, 16))
    positive, row = ops.input(2, 16, low=0.1, high=4), ops.input(16)
    for name in sorted({*UNARY, *CLAMPS} - {"LOGICAL_NOT"}):
        ops.case(name, positive if name in ("LOG", "SQRT", "RSQRT", "EXP") else wide)
    for name in ("DIV", "FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "PRELU", "SQUARED_DIFFERENCE"):
        ops.case(name, wide, row)
    for name in COMPARISONS:
        ops.case(name, ops.op("ROUND", wide), ops.op("ROUND", row), dtype=bool)
    ops.case("POW", positive, row)
    ops.case("POW", row, np.float32(3))
    ops.case("ATAN2", wide, ops.input(2, 16))
    ops.case("LEAKY_RELU", wide, alpha=1.5)
    ops.case("GELU", ops.input(64, low=-5, high=5))
    ops.case("GELU", ops.input(64, low=-5, high=5), approximate=True)
    ops.case("ADD_N", wide, positive, wide)
    ops.case("FAKE_QUANT", wide, min=-1.1, max=3.0, numBits=6)
    ops.case("BUCKETIZE", wide, dtype=np.int32, boundaries=[-2.5, 0, 0.7, 3])
    for activation, name in enumerate(["ADD", "SUB", "MUL", "DIV"]):
        ops.case(name, ops.input(2, 1, 3, 1, 2, 1), ops.input(4, 1, 1, 1, 5), fusedActivationFunction=3 - activation)
    ops.case("SELECT", ops.input(2, dtype=bool), wide, positive, like=1)
    ops.case("SELECT_V2", ops.input(3, 1, 1, dtype=bool), wide, row, like=1)
    ops.check()


def test_integers_booleans_and_casts():
    ops = Ops()
    x, y = ops.input(3, 8, dtype=np.int32), ops.feed(np.int32([3, -7, 1, -1, 5, 64, -2, 9]))
    for name in sorted({*BINARY, "ADD", "SUB", "MUL"} - {"ATAN2", "PRELU", "LOGICAL_AND", "LOGICAL_OR"}):
        ops.case(name, x, ops.op("ABS", y) if name == "RIGHT_SHIFT" else y)
    for name in ("NEG", "SIGN"):
        ops.case(name, x)
    ops.case("POW", y, ops.input(8, dtype=np.int32, low=0, high=4))
    large = ops.feed(np.int64([1 << 40, -(1 << 41), 5, -3]))
    ops.case("MUL", large, ops.feed(np.int64([3, 2, -1, 7])), fusedActivationFunction=1)
    ops.case("FLOOR_MOD", large, np.int64([7, 5, -3, 2]))
    ops.case("LESS", large, np.int64(1 << 35), dtype=bool)
    p, q = ops.input(3, 8, dtype=bool), ops.input(8, dtype=bool)
    ops.case("LOGICAL_OR", ops.op("LOGICAL_AND", p, q), ops.op("LOGICAL_NOT", p))
    ops.case("SELECT_V2", ops.input(4, dtype=bool), large, np.int64(7), like=1)
    floats = ops.input(3, 8, low=-100, high=100)
    for source, dtype in [(floats, np.int32), (floats, bool), (floats, np.float16), (x, np.uint8), (p, np.float32)]:
        ops.case("CAST", ops.op("CAST", source, dtype=dtype), dtype=np.float32)
    ops.case("CAST", large, dtype=np.float32)
    ops.case("BITCAST", floats, dtype=np.int32)
    ops.case("BITCAST", ops.case("BITCAST", x, dtype=np.int16), dtype=np.uint32)
    z = ops.feed((ops.random(3, 4) + 1j * ops.random(3, 4)).astype(np.complex64))
    for name in ("REAL", "IMAG", "COMPLEX_ABS"):
        ops.case(name, z, dtype=np.float32)
    ops.case("MUL", z, ops.op("CAST", ops.input(3, 4), dtype=np.complex64))
    ops.check()


def test_integer_division_never_stops_the_device():
    ops = Ops()
    x, y = ops.feed(np.int32([7, -(2**31)])), ops.feed(np.int32([0, -1]))
    ops.expect([0, -(2**31)], "DIV", x, y)
    ops.expect([0, 0], "FLOOR_MOD", x, y)
    ops.check()


def test_locality_sensitive_hashing():
    ops = Ops()
    for kind, (width, dtype) in enumerate([(3, np.int8), (1, np.int32), (5, np.int32), (11, np.int32)]):
        weights = [ops.input(5)] if kind % 2 else []
        ops.case(
            "LSH_PROJECTION",
            ops.random(6, 7),
            ops.input(5, width, dtype=dtype),
            *weights,
            dtype=np.int32,
            type=1 + kind // 2,
        )
    ops.check()


def test_sines_of_small_and_huge_angles():
    ops = Ops()
    quarters = np.float32(np.arange(-5200, 5200, 13) * np.pi / 2)
    angles = [ops.random(4096, low=-limit, high=limit) for limit in (1, 8191, 1e6)]
    for x in (
        np.concatenate([*angles, quarters, np.stack(angles, 1).ravel()[:64]]),
        np.float32([-0.0, 1e-30, 3, -7000, 9000]),
    ):
        fed = ops.feed(x)
        ops.expect(np.sin(x, dtype=np.float64), "SIN", fed)
        ops.expect(np.cos(x, dtype=np.float64), "COS", fed)
    results = list(run(ops).values())
    for got, wanted in zip(results, ops.wanted.values(), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=5e-7, atol=1e-10)
    assert np.signbit(results[2][0])


def test_exponentials_over_all_floats():
    if OPTIONS.get("precision", "fp32") != "fp32":
        pytest.skip("needs fp32")
    ops, ends = Ops(), np.float32([-np.inf, -3e38, -200, -0.0, 88.72, 88.73, 200, 3e38, np.inf, np.nan])
    small = np.float32(10.0 ** ops.random(499, low=-30, high=0)) * np.sign(ops.random(499))
    x = np.concatenate([ops.random(4099, low=-87, high=88), ops.random(4096) * 3, small, ends]).astype(np.float64)
    fed = ops.feed(np.float32(x))
    with np.errstate(over="ignore"):
        for name, wanted in (("EXP", np.exp(x)), ("TANH", np.tanh(x)), ("ELU", np.where(x < 0, np.expm1(x), x))):
            ops.expect(np.float32(wanted), name, fed)
    for got, wanted in zip(run(ops).values(), ops.wanted.values(), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=7e-7)
