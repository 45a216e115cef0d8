"""The published architectures."""

import numpy as np

from gpucache_tools.networks.layers import Network


def mobilenet_v1(*, width: float = 1, size: int = 224, classes: int = 1001, batch: int = 1, seed: int = 0) -> Network:
    net = Network("logits", seed)
    x = net.conv(net.input("image", (batch, size, size, 3)), _channels(32, width), 3, 2, "RELU6")
    for channels, repeats, stride in ((64, 1, 1), (128, 2, 2), (256, 2, 2), (512, 6, 2), (1024, 2, 2)):
        for repeat in range(repeats):
            x = net.depthwise(x, 1 if repeat else stride, "RELU6")
            x = net.conv(x, _channels(channels, width), act="RELU6")
    net.dense(net.average(x), classes)
    return net


def mobilenet_v2(*, width: float = 1, size: int = 224, classes: int = 1001, batch: int = 1, seed: int = 0) -> Network:
    net = Network("logits", seed)
    x = net.conv(net.input("image", (batch, size, size, 3)), _channels(32, width), 3, 2, "RELU6")
    x = net.conv(net.depthwise(x, 1, "RELU6"), _channels(16, width))
    for channels, repeats, stride in ((24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)):
        for repeat in range(repeats):
            y = net.depthwise(net.conv(x, 6 * x.shape[-1], act="RELU6"), 1 if repeat else stride, "RELU6")
            y = net.conv(y, _channels(channels, width), gain=0.4 if repeat else 1)
            x = net.add(x, y) if repeat else y
    net.dense(net.average(net.conv(x, _channels(1280, max(width, 1)), act="RELU6")), classes)
    return net


def resnet50(*, size: int = 224, classes: int = 1000, batch: int = 1, seed: int = 0) -> Network:
    """Version 1.5, in which the 3x3 convolution has the stride."""
    net = Network("logits", seed)
    x = net.max_pool(net.conv(net.input("image", (batch, size, size, 3)), 64, 7, 2, "RELU"))
    for channels, repeats, stride in ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)):
        for repeat in range(repeats):
            y = net.conv(net.conv(x, channels, act="RELU"), channels, 3, 1 if repeat else stride, "RELU")
            y = net.conv(y, 4 * channels, gain=0.5)
            x = net.add(y, x if repeat else net.conv(x, 4 * channels, 1, stride), "RELU")
    net.dense(net.average(x), classes)
    return net


def encoder(
    *,
    tokens: int = 128,
    depth: int = 6,
    width: int = 384,
    heads: int = 12,
    words: int = 30522,
    batch: int = 1,
    seed: int = 0,
) -> Network:
    """A BERT encoder, by default the size of MiniLM-L6."""
    net = Network("hidden", seed)
    ids, mask = (net.input(name, (batch, tokens), np.int32) for name in ("ids", "mask"))
    x, bias = net.layer_norm(net.embed(ids, words, width)), net.mask_bias(mask)
    for _ in range(depth):
        y = net.attention(net.dense(x, width), net.dense(x, width), net.dense(x, width), bias, heads)
        x = net.layer_norm(net.add(net.dense(y, width), x))
        x = net.layer_norm(net.add(net.dense(net.gelu(net.dense(x, 4 * width)), width), x))
    return net


def bert_base(*, tokens: int = 384, batch: int = 1, seed: int = 0) -> Network:
    return encoder(tokens=tokens, depth=12, width=768, batch=batch, seed=seed)


def _channels(channels: int, width: float) -> int:
    return max(8, round(channels * width / 8) * 8)
