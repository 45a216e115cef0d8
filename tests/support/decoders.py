"""Small language models, in the forms that LiteRT's converter gives them: a prefill and a decode over one cache."""

from dataclasses import dataclass, replace

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from gpucache.frontends.tflite.file.writer import ModelWriter
from support.litert import Ops, Tensor


@dataclass(frozen=True)
class Decoder:
    width: int = 128
    inner: int = 192
    heads: int = 4
    kv_heads: int = 2
    words: int = 301
    layers: int = 2
    cache: int = 136
    prefill: int = 40
    bits: int = 8
    """Of the weights, which the embedding shares with the logits. 32 for floats."""
    block: int = 0
    transposed_values: bool = True
    masked: float = -np.inf
    """What the mask adds to a key that it rules out."""

    @property
    def depth(self):
        return self.width // self.heads

    def file(self, dequantized=False):
        """With `dequantized` the weights are floats, so that LiteRT does not round what it multiplies them with."""
        writer, weights = ModelWriter(), {}
        for key, tokens in ((f"prefill_{self.prefill}", self.prefill), ("decode", 1)):
            ops = Ops(writer=writer.subgraph() if tokens == 1 else writer)
            outputs = _Graph(self, ops, tokens, weights, dequantized).outputs()
            if tokens == 1:
                return ops.w.finish(outputs, key)
            ops.w.sign(key, outputs)

    def feeds(self, start, count):
        positions = np.arange(start, start + count, dtype=np.int32)
        mask = np.where(np.arange(self.cache) <= positions[:, None], 0, self.masked).astype(np.float32)
        tokens = np.random.default_rng(start).integers(0, self.words, (1, count), np.int32)
        return {"tokens": tokens, "input_pos": positions, "mask": mask[None, None]}

    def conversation(self, steps):
        """Each run's signature and inputs."""
        yield f"prefill_{self.prefill}", self.feeds(0, self.prefill)
        yield f"prefill_{self.prefill}", self.feeds(self.prefill, self.prefill)
        yield from (("decode", self.feeds(2 * self.prefill + step, 1)) for step in range(steps))


def by_hand(runners, runs):
    """Each run's outputs, with the cache handed on. `runners` gives a signature's function and its inputs' shapes."""
    cache = {}
    for key, feeds in runs:
        run, shapes = runners(key)
        cache = cache or {name: np.zeros(shape, np.float32) for name, shape in shapes.items() if name not in feeds}
        outputs = run(**feeds, **cache)
        cache = {name: outputs[name] for name in cache}
        yield outputs


def in_litert(data):
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=data, experimental_op_resolver_type=kernels)

    def runners(key):
        runner = interpreter.get_signature_runner(key)
        return runner, {name: detail["shape"] for name, detail in runner.get_input_details().items()}

    return runners


class _Graph:
    def __init__(self, decoder, ops, tokens, weights, dequantized):
        self.d, self.ops, self.tokens, self.weights, self.dequantized = decoder, ops, tokens, weights, dequantized
        self.op, self.places = ops.op, {}

    def input(self, name, *shape, dtype=np.float32):
        return Tensor(self.ops.w.input(name, shape, dtype))

    def matrix(self, name, outputs, inputs):
        """All tensors of one name have one buffer."""
        d, graph = self.d, self.ops.w.graph
        if name in self.weights:
            graph.tensors.append(replace(self.weights[name]))
            return Tensor(len(graph.tensors) - 1)
        rng, most = np.random.default_rng(len(self.weights)), 1 << min(d.bits, 8) - 1
        values = rng.integers(-most, most, (outputs, inputs), np.int8)
        scales = rng.uniform(1, 2, (outputs, inputs // (d.block or inputs))) / most / inputs**0.5
        scales = scales.astype(np.float16).astype(np.float32)
        if self.dequantized or d.bits == 32:
            tensor = self.ops.constant(values * scales.repeat(d.block or inputs, 1))
        else:
            tensor = self.ops.constant(values, (scales, 0, 0, d.block), packed="INT4" if d.bits == 4 else "")
        self.weights[name] = graph.tensors[tensor.index]
        return tensor

    def dense(self, x, name, outputs, inputs):
        return self.op("FULLY_CONNECTED", x, self.matrix(name, outputs, inputs), None)

    def norm(self, x):
        squares = self.op("MEAN", self.op("MUL", x, x), [1], keepDims=True)
        scaled = self.op("MUL", x, self.op("RSQRT", self.op("ADD", squares, np.float32(1e-5))))
        return self.op("MUL", scaled, np.linspace(0.5, 1.5, self.d.width, dtype=np.float32))

    def heads(self, x, first, count, rotation=None):
        """[1, count, tokens, depth]"""
        op, half = self.op, self.d.depth // 2
        x = op("TRANSPOSE", op("SLICE", x, [0, 0, first, 0], [1, self.tokens, count, 2 * half]), [0, 2, 1, 3])
        if not rotation:
            return x
        (cos, sin), (a, b) = rotation, (op("SLICE", x, [0, 0, 0, at], [-1, -1, -1, half]) for at in (0, half))
        turned = op("SUB", op("MUL", a, cos), op("MUL", b, sin)), op("ADD", op("MUL", b, cos), op("MUL", a, sin))
        return op("CONCATENATION", *turned, axis=3)

    def stored(self, name, rows, start, transposed):
        d, zero = self.d, np.int32([0])
        rows = self.op("TRANSPOSE", rows, [0, 1, 3, 2]) if transposed else rows
        old = self.input(name, 1, d.kv_heads, *((d.depth, d.cache) if transposed else (d.cache, d.depth)))
        if transposed not in self.places:
            place = (zero, start) if transposed else (start, zero)
            self.places[transposed] = self.op("CONCATENATION", zero, zero, *place)
        return self.op("DYNAMIC_UPDATE_SLICE", old, rows, self.places[transposed])

    def outputs(self):
        d, op, tokens, outputs = self.d, self.op, self.tokens, {}
        words, positions = (
            self.input("tokens", 1, tokens, dtype=np.int32),
            self.input("input_pos", tokens, dtype=np.int32),
        )
        mask, start = self.input("mask", 1, 1, tokens, d.cache), op("SLICE", positions, [0], [1])
        x = op(
            "EMBEDDING_LOOKUP", op("RESHAPE", words, [tokens]), self.matrix("words", d.words, d.width), dtype=np.float32
        )
        angles = op("RESHAPE", op("CAST", positions, dtype=np.float32), [tokens, 1])
        angles = op("MUL", angles, np.float32(1e-4) ** np.linspace(0, 1, d.depth // 2, dtype=np.float32))
        rotation, count = (op("COS", angles), op("SIN", angles)), d.heads + 2 * d.kv_heads
        for n in range(d.layers):
            all_heads = op(
                "RESHAPE", self.dense(self.norm(x), f"qkv{n}", count * d.depth, d.width), [1, -1, count, d.depth]
            )
            queries = op("MUL", self.heads(all_heads, 0, d.heads, rotation), np.float32(d.depth**-0.5))
            keys = self.stored(f"kv_cache_k_{n}", self.heads(all_heads, d.heads, d.kv_heads, rotation), start, False)
            values = self.heads(all_heads, d.heads + d.kv_heads, d.kv_heads)
            values = self.stored(f"kv_cache_v_{n}", values, start, d.transposed_values)
            outputs |= {f"kv_cache_k_{n}": keys.index, f"kv_cache_v_{n}": values.index}
            scores = op("BATCH_MATMUL", op("RESHAPE", queries, [1, d.kv_heads, -1, d.depth]), keys, adjY=True)
            scores = op("ADD", op("RESHAPE", scores, [d.kv_heads, -1, tokens, d.cache]), mask)
            shares = op("SOFTMAX", op("RESHAPE", scores, [1, d.kv_heads, -1, d.cache]), beta=1.0)
            mixed = op(
                "RESHAPE", op("BATCH_MATMUL", shares, values, adjY=d.transposed_values), [d.heads, tokens, d.depth]
            )
            mixed = op("RESHAPE", op("TRANSPOSE", mixed, [1, 0, 2]), [tokens, d.width])
            x = op("ADD", x, self.dense(mixed, f"out{n}", d.width, d.width))
            normalised = self.norm(x)
            gate, up = (self.dense(normalised, f"{name}{n}", d.inner, d.width) for name in ("gate", "up"))
            hidden = op("MUL", op("MUL", gate, op("LOGISTIC", gate)), up)
            x = op("ADD", x, self.dense(hidden, f"down{n}", d.width, d.inner))
        if tokens == 1:
            outputs["logits"] = op("RESHAPE", self.dense(self.norm(x), "words", d.words, d.width), [1, 1, -1]).index
        return outputs
