"""A few cases for each kernel family: 4-D and 5-D, batches over 1, and channels that are no multiple of 4."""

from operator import add, mul, sub, truediv

import numpy as np

from gpucache.compiler.expressions.functions import exp, maximum
from gpucache.compiler.ir.primitives import Weights, Window
from gpucache.compiler.nn.normalisation import softmax
from gpucache.compiler.nn.scatter import update_slice


def relu(x):
    return maximum(x, 0)


def windows(x, window, size, fill=0):
    """[batch, y, x, ky, kx, channels] in float64."""
    after = [size[a] * window.stride[a] + window.size[a] * window.dilation[a] for a in (0, 1)]
    padded = np.pad(
        x.astype(np.float64), ((0, 0), *zip(window.before, after, strict=True), (0, 0)), constant_values=fill
    )
    ys, xs = (
        np.arange(size[a])[:, None] * window.stride[a] + np.arange(window.size[a]) * window.dilation[a] for a in (0, 1)
    )
    return padded[:, ys[:, None, :, None], xs[None, :, None, :]]


def convolve(x, weights, window, size):
    return np.einsum("byxijc,nijc->byxn", windows(x, window, size), weights.astype(np.float64), optimize=True)


def conv_case(c, name, shape, outputs, window, size):
    """A convolution with bias and activation, and then a second, so that a stored tensor lies between them."""
    x, data = c.input(shape)
    first, second = c.random((outputs, *window.size, shape[3])), c.random((shape[3], 1, 1, outputs))
    bias = c.random(outputs)
    y = c.map(lambda a, b: maximum(a + b, 0), c.b.conv(x, Weights(first), window, size), c.b.constant(bias))
    middle = np.maximum(convolve(data, first, window, size) + bias, 0)
    c.expect(name, c.b.dense(y, Weights(second)), middle @ second[:, 0, 0].T)


def integer_conv_case(c, name, shape, outputs, window, size, types=(np.int8, np.int8, np.int32), zeros=(-7, 0)):
    x, data = c.input(shape, types[0])
    weights = c.random((outputs, *window.size, shape[3]), types[1])
    sums = convolve(data.astype(int) - zeros[0], weights.astype(int) - zeros[1], window, size)
    c.expect(name, c.b.conv(x, Weights(weights), window, size, types[2], zeros), sums)


def matmul_case(c, name, leading, m, k, n, transposed=False):
    (a, left), (b, right) = c.input((*leading, m, k)), c.input((*leading, n, k) if transposed else (*leading, k, n))
    if transposed:
        b, right = c.b.transpose(b, (*range(len(leading)), b.rank - 1, b.rank - 2)), right.swapaxes(-1, -2)
    c.expect(name, c.b.matmul(a, b), left.astype(np.float64) @ right)


def products(c):
    conv_case(c, "conv", (2, 7, 6, 3), 8, Window((3, 3), (2, 1), (1, 2), (1, 2)), (4, 6))
    matmul_case(c, "matmul", (2, 1, 3), 5, 6, 7)
    integer_conv_case(c, "bytes", (2, 5, 4, 3), 6, Window((3, 3), before=(1, 1)), (5, 4))


def attention_case(c, name, heads, m, n, depth, channels, mask_shape, stored=False):
    """With `stored`, the operands are slices of tensors that kernels wrote."""
    sizes = (m, depth), (n, depth), (n, channels)
    values, arrays = zip(*(c.input((2, rows, heads, length)) for rows, length in sizes), strict=True)
    if stored:
        values, arrays = [c.map(relu, x) for x in values], [np.maximum(x, 0) for x in arrays]
        c.expect(f"{name}: queries", values[0], arrays[0])
    query, key, value = (c.b.transpose(x, (0, 2, 1, 3)) for x in values)
    mask, hidden = c.input(mask_shape)
    weights = softmax(c.b, c.map(add, c.b.matmul(query, c.b.transpose(key, (0, 1, 3, 2))), mask), depth**-0.5)
    powers = np.exp((np.einsum("bmhd,bnhd->bhmn", *arrays[:2], dtype=np.float64) + hidden) * depth**-0.5)
    expected = np.einsum("bhmn,bnhc->bmhc", powers / powers.sum(3, keepdims=True), arrays[2])
    c.expect(name, c.map(abs, c.b.transpose(c.b.matmul(weights, value), (0, 2, 1, 3))), abs(expected))


def attention(c):
    attention_case(c, "attention", 3, 7, 7, 5, 6, (2, 1, 7, 7))


def large_attention(c):
    """Several tiles and blocks, whole and partial."""
    attention_case(c, "aligned", 2, 64, 128, 32, 32, (2, 1, 1, 128), stored=True)
    attention_case(c, "ragged", 1, 75, 101, 24, 40, (75, 101), stored=True)
    attention_case(c, "deep", 1, 33, 70, 256, 130, (2, 1, 33, 1))


def stored_case(c, name, m, n, k, bits, block=0):
    """A product of quantized weights. Another with one row reads them too, so they stay as they are stored."""
    values = c.rng.integers(-1 << bits - 1, 1 << bits - 1, (n, 1, 1, k), np.int8)
    scales = c.rng.uniform(1, 2, (n, k // (block or k))).astype(np.float16 if bits == 4 else np.float32) / (1 << bits)
    weights = Weights(values, np.float32(scales), np.zeros(scales.shape, np.int32), bits == 4)
    for rows in {1, m}:
        x, data = c.input((rows, k))
        expected = np.maximum(data, 0) @ (values[:, 0, 0] * np.float64(scales).repeat(block or k, 1)).T
        c.expect(f"{name}, {rows} rows", c.map(abs, c.b.dense(c.map(relu, x), weights)), abs(expected))


def decoding(c):
    """Columns and keys that fill no whole vector, tile or part."""
    stored_case(c, "bytes as stored", 3, 13, 160, 8)
    stored_case(c, "nibbles as stored", 19, 27, 192, 4, 64)
    attention_case(c, "few queries", 1, 3, 77, 24, 8, (3, 77))


def depthwise(c):
    for shape in ((2, 6, 5, 3), (1, 5, 6, 4)):
        x, data = c.input(shape)
        window, weights = Window((3, 3), before=(1, 1)), c.random((3, 3, shape[3]))
        sums = np.einsum("byxijc,ijc->byxc", windows(data, window, shape[1:3]), weights)
        c.expect(f"depthwise {shape}", c.b.depthwise(x, c.b.constant(weights), window, shape[1:3]), sums)


def elementwise(c):
    (a, left), (b, right) = c.input((2, 3, 1, 4, 5)), c.input((2, 1, 5))
    shared = c.map(mul, a, b)
    c.expect("broadcast", c.map(lambda a, b: a + exp(b), shared, b), left * right + np.exp(right))
    c.expect("comparison", c.map(lambda a: abs(a) > 99, shared, dtype=bool), np.zeros(shared.shape))


def index_maps(c):
    x, data = c.input((2, 3, 4, 2, 3))
    turned = c.b.slice(c.b.transpose(x, (0, 2, 1, 4, 3)), (slice(None), slice(3, None, -2)))
    widths = ((0, 0), (1, 0), (0, 2), (0, 0), (1, 2))
    padded = c.b.pad(c.b.concat([turned, turned], 3), widths, c.b.constant(np.float32(5)))
    expected = np.concatenate([data.transpose(0, 2, 1, 4, 3)[:, 3::-2]] * 2, 3)
    c.expect("index maps", padded, np.pad(expected, widths, constant_values=5))


def reductions(c):
    x, data = c.input((2, 3, 5, 2, 3))
    c.expect("columns", c.b.reduce("sum", x, (1, 2)), data.sum((1, 2)))
    c.expect("rows", c.b.reduce("min", x, (3, 4)), data.min((3, 4)))
    powers = c.map(lambda a, b: exp(a - b), x, c.b.reduce("max", x, (4,)))
    shares = c.map(truediv, powers, c.b.reduce("sum", powers, (4,)))
    c.expect("softmax", shares, np.exp(data) / np.exp(data).sum(4, keepdims=True))


def updates(c):
    (x, data), (rows, new), (start, _) = c.input((2, 5, 8)), c.input((2, 2, 8)), c.input((3,), np.int32, [0, 3, 7])
    old, active, corner = c.map(relu, x), c.map(relu, rows), c.b.slice(rows, [slice(1)] * 3)
    c.b.origin = "update"
    y = update_slice(c.b, update_slice(c.b, old, active, start), corner, start)
    c.b.origin = ""
    expected = np.maximum(data, 0)
    expected[:, 3:] = np.maximum(new, 0)
    expected[0, 3, 7] = new[0, 0, 0]
    c.expect("updates", c.map(add, y, y), 2 * expected)


FAMILIES = (products, attention, depthwise, elementwise, index_maps, reductions, updates)


def large_products(c):
    """Sizes that fill several tiles and leave partial ones, and every form of weights."""
    conv_case(c, "3x3", (2, 9, 11, 24), 40, Window((3, 3), before=(1, 1)), (9, 11))
    conv_case(c, "deep", (1, 3, 3, 1032), 21, Window(), (3, 3))
    matmul_case(c, "scores", (3,), 40, 32, 24, transposed=True)
    integer_conv_case(c, "int8", (1, 6, 7, 48), 35, Window(), (6, 7))
    integer_conv_case(c, "int8 padded", (1, 6, 7, 16), 16, Window((3, 3), before=(1, 1)), (6, 7))
    integer_conv_case(c, "uint8", (1, 4, 4, 9), 8, Window((2, 2)), (3, 3), (np.uint8, np.uint8, np.int32), (3, 140))
    integer_conv_case(c, "int16", (1, 2, 3, 40), 5, Window(), (2, 3), (np.int16, np.int8, np.int64), (0, 0))
    conv_case(c, "one filter", (1, 9, 8, 5), 1, Window((3, 3), before=(1, 1)), (9, 8))
    x, data = c.input((3, 64))
    for blocks in (1, 4):
        values, scales = c.random((10, 1, 1, 64), np.int8) >> 4, c.random((10, blocks))
        zero_points = c.random((10, blocks), np.int8) >> 6
        real = (values.reshape(10, blocks, -1) - zero_points[..., None]) * scales[..., None].astype(np.float64)
        weights = Weights(values, scales, zero_points, nibbles=True)
        c.expect(f"int4 in {blocks} blocks", c.b.dense(x, weights), data @ real.reshape(10, 64).T)
    x, data = c.input((2, 8, 7, 16))
    window, filters, mix = Window((3, 3), (2, 2), before=(1, 1)), c.random((3, 3, 16)), c.random((24, 1, 1, 16))
    spread = c.map(relu, c.b.depthwise(x, c.b.constant(filters), window, (4, 4)))
    expected = np.maximum(np.einsum("byxijc,ijc->byxc", windows(data, window, (4, 4)), filters), 0) @ mix[:, 0, 0].T
    c.expect("separable", c.b.dense(spread, Weights(mix)), expected)


def stencils(c):
    """Depthwise convolutions of images that no patch divides."""
    for window, size in (
        (Window((3, 3), before=(1, 1)), (15, 13)),
        (Window((2, 3), (2, 2), (3, 1), (1, 0)), (8, 7)),
    ):
        (x, data), (other, added) = c.input((2, 15, 13, 8)), c.input((2, *size, 8))
        filters = c.random((*window.size, 8))
        y = c.map(add, c.b.depthwise(x, c.b.constant(filters), window, size), other)
        c.expect(str(window), y, np.einsum("byxijc,ijc->byxc", windows(data, window, size), filters) + added)
    (x, data), filters = c.input((1, 9, 5, 4), np.int8), c.random((3, 3, 4), np.int8)
    window = Window((3, 3), before=(1, 1))
    sums = np.einsum("byxijc,ijc->byxc", windows(data.astype(int) + 7, window, (9, 5)), filters)
    c.expect("bytes", c.b.depthwise(x, c.b.constant(filters), window, (9, 5), np.int32, (-7, 0)), sums)


def odd_rows(c):
    """Rows that no vector width divides, and that are longer than one."""
    x, data = c.input((2, 4, 3, 21))
    window, filters, mix = Window((3, 3), before=(1, 1)), c.random((3, 3, 21)), c.random((19, 1, 1, 21))
    sums = np.einsum("byxijc,ijc->byxc", windows(data, window, (4, 3)), filters)
    for name in ("alone", "mixed"):
        spread = c.map(add, c.b.depthwise(x, c.b.constant(filters), window, (4, 3)), c.b.constant(mix[0, 0]))
        expected = sums + mix[0, 0]
        if name == "mixed":
            spread = c.map(mul, c.b.dense(spread, Weights(mix)), c.b.slice(x, (*[slice(None)] * 3, slice(1, 20))))
            expected = expected @ mix[:, 0, 0].T * data[..., 1:20]
        c.expect(name, spread, expected)
    shifted = c.map(sub, x, c.b.reduce("max", x, (3,)))
    expected = data - data.max(3, keepdims=True)
    c.expect(
        "rows", c.map(truediv, shifted, c.b.reduce("sum", shifted, (3,))), expected / expected.sum(3, keepdims=True)
    )
    tall, data = c.input((2, 70, 67))
    c.expect("transposed in tiles", c.b.transpose(tall, (0, 2, 1)), data.transpose(0, 2, 1))
