"""Writes a Network as a .tflite file, in the ops that LiteRT's PyTorch converter uses. Any batch size fits."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpucache.frontends.tflite.file.writer import ModelWriter
from gpucache_tools.networks.layers import Layer, Network

SAME, VALID = 0, 1
INT32 = 2
ACTIVATIONS = {"": 0, "RELU": 1, "RELU6": 3}


def to_tflite(network: Network, *, free_sizes: bool = False) -> bytes:
    """With `free_sizes`, a sequence's batch and length are read with SHAPE, as converters write a dynamic model."""
    exporter, tensors = _FreeExporter() if free_sizes else _Exporter(), dict[Layer, int]()
    for layer in network.layers:
        operands = *(tensors[x] for x in layer.inputs), *layer.weights
        tensors[layer] = getattr(exporter, layer.kind)(layer.shape, *operands, **layer.options)
    return exporter.writer.finish({network.output: tensors[network.layers[-1]]})


class _Exporter:
    """A method for each kind of layer. It takes the output's shape, the inputs, the weights and the options."""

    def __init__(self) -> None:
        self.writer = ModelWriter()

    def op(self, name: str, shape: Sequence[int], *operands: Any, **options: Any) -> int:
        """An operand is a tensor's index, or else a constant."""
        inputs = [x if isinstance(x, int) else self.writer.constant(x) for x in operands]
        return self.writer.op(name, inputs, shape, **options)

    def shape(self, x: int) -> tuple[int, ...]:
        return self.writer.graph.tensors[x].shape

    def reshape(self, x: int, *shape: int) -> int:
        return self.op("RESHAPE", shape, x, _ints(-1, *shape[1:]))

    def per_key(self, x: int, shape: Sequence[int]) -> int:
        """[batch, length] as [batch, 1, 1, length]."""
        return self.reshape(x, *shape)

    def transpose(self, x: int, *axes: int) -> int:
        return self.op("TRANSPOSE", [self.shape(x)[axis] for axis in axes], x, _ints(*axes))

    def window(self, name: str, shape: Any, x: int, *weights: Any, size: int, stride: int, **options: Any) -> int:
        """SAME pads unevenly under a stride, so symmetric padding then takes an op of its own."""
        explicit = size > 1 and stride > 1
        if explicit:
            sides = _ints(0, size // 2, size // 2, 0)
            x = self.op("PAD", self.shape(x) + 2 * sides, x, np.stack([sides, sides], axis=1))
        options["fusedActivationFunction"] = ACTIVATIONS[options.pop("act", "")]
        padding = VALID if explicit else SAME
        return self.op(name, shape, x, *weights, padding=padding, strideH=stride, strideW=stride, **options)

    def input(self, shape: Any, name: str, dtype: type) -> int:
        return self.writer.input(name, shape, dtype)

    def conv(self, shape: Any, x: int, filters: Any, bias: Any, **options: Any) -> int:
        return self.window("CONV_2D", shape, x, filters, bias, **options)

    def depthwise(self, shape: Any, x: int, filters: Any, bias: Any, **options: Any) -> int:
        return self.window("DEPTHWISE_CONV_2D", shape, x, filters.swapaxes(0, 3), bias, depthMultiplier=1, **options)

    def max_pool(self, shape: Any, x: int, size: int, stride: int) -> int:
        return self.window("MAX_POOL_2D", shape, x, size=size, stride=stride, filterHeight=size, filterWidth=size)

    def average(self, shape: Any, x: int) -> int:
        return self.op("MEAN", shape, x, _ints(1, 2))

    def add(self, shape: Any, a: int, b: int, act: str) -> int:
        return self.op("ADD", shape, a, b, fusedActivationFunction=ACTIVATIONS[act])

    def dense(self, shape: Any, x: int, matrix: Any, bias: Any) -> int:
        return self.op("FULLY_CONNECTED", shape, x, matrix, bias, keepNumDims=len(shape) > 2)

    def gelu(self, shape: Any, x: int) -> int:
        return self.op("GELU", shape, x)

    def embed(self, shape: Any, ids: int, words: Any, positions: Any) -> int:
        return self.op("ADD", shape, self.op("GATHER", shape, words, ids), positions)

    def layer_norm(self, shape: Any, x: int, scale: Any, shift: Any, epsilon: float) -> int:
        rows = shape[:-1]
        mean = self.op("MEAN", rows, x, _ints(2))
        squares = self.op("SQUARED_DIFFERENCE", shape, x, self.reshape(mean, *rows, 1))
        variance = self.op("ADD", rows, self.op("MEAN", rows, squares, _ints(2)), np.float32(epsilon))
        factor = self.op("RSQRT", rows, variance)
        offset = self.op("SUB", rows, np.float32(0), self.op("MUL", rows, mean, factor))
        scaled = self.op("MUL", shape, x, self.reshape(factor, *rows, 1))
        normal = self.op("ADD", shape, scaled, self.reshape(offset, *rows, 1))
        return self.op("ADD", shape, self.op("MUL", shape, normal, scale), shift)

    def mask_bias(self, shape: Any, mask: int, hidden: float) -> int:
        shown = self.per_key(self.op("CAST", self.shape(mask), mask), shape)
        return self.op("MUL", shape, self.op("SUB", shape, np.float32(1), shown), np.float32(hidden))

    def attention(self, shape: Any, query: int, key: int, value: int, bias: int, heads: int) -> int:
        batch, tokens, depth = shape[0], shape[1], shape[2] // heads
        query, key, value = (
            self.transpose(self.reshape(x, batch, tokens, heads, depth), *axes)
            for x, axes in ((query, (0, 2, 1, 3)), (key, (0, 2, 3, 1)), (value, (0, 2, 1, 3)))
        )
        square = batch, heads, tokens, tokens
        scores = self.op("MUL", square, self.op("BATCH_MATMUL", square, query, key), np.float32(depth**-0.5))
        shares = self.op("SOFTMAX", square, self.op("ADD", square, scores, bias), beta=1.0)
        mixed = self.op("BATCH_MATMUL", self.shape(value), shares, value)
        return self.reshape(self.transpose(mixed, 0, 2, 1, 3), *shape)


class _FreeExporter(_Exporter):
    def __init__(self) -> None:
        super().__init__()
        self._sizes: list[int] = []
        """The scalar tensors that hold the batch and the length."""

    def integers(self, name: str, shape: Sequence[int], *operands: Any, **options: Any) -> int:
        return self.op(name, shape, *operands, dtype=np.int32, **options)

    def packed(self, *sizes: Any) -> int:
        return self.integers("PACK", [len(sizes)], *sizes, valuesCount=len(sizes))

    def input(self, shape: Any, name: str, dtype: type) -> int:
        x = self.writer.input(name, shape, dtype, shape_signature=(-1, -1))
        if not self._sizes:
            whole = self.integers("SHAPE", [2], x, outType=INT32)
            ends = ((_ints(axis), _ints(axis + 1), _ints(1)) for axis in (0, 1))
            self._sizes = [self.integers("STRIDED_SLICE", (), whole, *each, shrinkAxisMask=1) for each in ends]
        return x

    def reshape(self, x: int, *shape: int) -> int:
        return self.op("RESHAPE", shape, x, self.packed(*self._sizes, *map(np.int32, shape[2:])))

    def per_key(self, x: int, shape: Sequence[int]) -> int:
        batch, length = self._sizes
        return self.op("RESHAPE", shape, x, self.packed(batch, np.int32(1), np.int32(1), length))

    def embed(self, shape: Any, ids: int, words: Any, positions: Any) -> int:
        places = self.integers("RANGE", shape[1:2], np.int32(0), self._sizes[1], np.int32(1))
        own = self.op("GATHER", shape[1:], positions[0], places)
        return self.op("ADD", shape, self.op("GATHER", shape, words, ids), own)


def _ints(*values: int) -> np.ndarray:
    return np.array(values, np.int32)
