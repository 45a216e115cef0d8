"""A network as a list of layers with seeded weights, in no framework's terms. Images are channels-last."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Layer:
    kind: str
    shape: tuple[int, ...]
    inputs: tuple["Layer", ...] = ()
    weights: tuple[NDArray[np.float32], ...] = ()
    options: dict[str, Any] = field(default_factory=dict)


class Network:
    """Each method appends a layer. The last one is the output. Weights are scaled so that activations stay near 1."""

    def __init__(self, output: str, seed: int) -> None:
        self.output = output
        self.layers: list[Layer] = []
        self._random = np.random.default_rng(seed)

    def input(self, name: str, shape: tuple[int, ...], dtype: type = np.float32) -> Layer:
        return self._add("input", shape, name=name, dtype=dtype)

    def conv(self, x: Layer, channels: int, size: int = 1, stride: int = 1, act: str = "", gain: float = 1) -> Layer:
        """Batch normalisation is already folded in. Filters are [out, height, width, in], and padding is symmetric."""
        filters = self._normal((channels, size, size, x.shape[-1]), gain * _scale(size * size * x.shape[-1], act))
        weights = filters, self._normal((channels,), 0.05)
        return self._add("conv", _window(x, stride, channels), (x,), weights, size=size, stride=stride, act=act)

    def depthwise(self, x: Layer, stride: int, act: str) -> Layer:
        filters = self._normal((x.shape[-1], 3, 3, 1), _scale(9, act))
        weights = filters, self._normal(x.shape[-1:], 0.05)
        return self._add("depthwise", _window(x, stride, x.shape[-1]), (x,), weights, size=3, stride=stride, act=act)

    def max_pool(self, x: Layer) -> Layer:
        """3x3 with stride 2, of values that are not negative."""
        return self._add("max_pool", _window(x, 2, x.shape[-1]), (x,), size=3, stride=2)

    def average(self, x: Layer) -> Layer:
        return self._add("average", (x.shape[0], x.shape[-1]), (x,))

    def add(self, a: Layer, b: Layer, act: str = "") -> Layer:
        return self._add("add", a.shape, (a, b), act=act)

    def dense(self, x: Layer, channels: int, gain: float = 1) -> Layer:
        weights = self._normal((channels, x.shape[-1]), gain * _scale(x.shape[-1])), self._normal((channels,), 0.05)
        return self._add("dense", (*x.shape[:-1], channels), (x,), weights)

    def gelu(self, x: Layer) -> Layer:
        return self._add("gelu", x.shape, (x,))

    def embed(self, ids: Layer, words: int, channels: int) -> Layer:
        """Each word's vector plus its position's."""
        weights = self._normal((words, channels), 1), self._normal((1, ids.shape[1], channels), 0.5)
        return self._add("embed", (*ids.shape, channels), (ids,), weights)

    def layer_norm(self, x: Layer) -> Layer:
        weights = 1 + self._normal(x.shape[-1:], 0.05), self._normal(x.shape[-1:], 0.05)
        return self._add("layer_norm", x.shape, (x,), weights, epsilon=1e-12)

    def mask_bias(self, mask: Layer) -> Layer:
        """What attention adds to its scores: 0 where the mask is 1, and `hidden` where it is 0."""
        return self._add("mask_bias", (mask.shape[0], 1, 1, mask.shape[1]), (mask,), hidden=-10000.0)

    def attention(self, query: Layer, key: Layer, value: Layer, bias: Layer, heads: int) -> Layer:
        return self._add("attention", query.shape, (query, key, value, bias), heads=heads)

    def _normal(self, shape: tuple[int, ...], deviation: float) -> NDArray[np.float32]:
        return self._random.standard_normal(shape, np.float32) * np.float32(deviation)

    def _add(self, kind: str, shape: tuple[int, ...], *operands: Any, **options: Any) -> Layer:
        self.layers.append(Layer(kind, shape, *operands))
        self.layers[-1].options.update(options)
        return self.layers[-1]


def _scale(terms: int, act: str = "") -> float:
    """A rectifier drops half of the energy."""
    return math.sqrt((2 if act else 1) / terms)


def _window(x: Layer, stride: int, channels: int) -> tuple[int, ...]:
    batch, height, width, _ = x.shape
    return batch, -(-height // stride), -(-width // stride), channels
