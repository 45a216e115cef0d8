"""Attention is found by its structure and runs as one launch, in every form that models give it."""

import numpy as np
import pytest

import gpucache
from gpucache import Dim
from gpucache_runtime import find_device
from support.graphs import small_gpu
from support.litert import OPTIONS, Ops
from support.varying import Varying

LOWEST = np.finfo(np.float32).min


def family(operation):
    return operation.variant.split()[0].split("_")[0]


def families(ops, **options):
    with gpucache.load(ops.finish(), **OPTIONS | options) as model:
        return list(map(family, model.compiled.operations()))


def attend(ops, query, key, value, score=lambda x: x, beta=0.25):
    weights = ops.op("SOFTMAX", score(ops.op("BATCH_MATMUL", query, key, adjY=True)), beta=beta)
    return ops.op("BATCH_MATMUL", weights, value)


def self_attention(ops, x, heads, depth, shape=lambda *sizes: list(sizes), score=lambda x: x):
    """Of [batch, tokens, heads * depth]. `shape` completes the last axes of a shape. The keys have no bias."""
    width = heads * depth

    def project(bias):
        y = ops.op("FULLY_CONNECTED", x, ops.random(width, width) / np.float32(width**0.5), bias, keepNumDims=True)
        return ops.op("TRANSPOSE", ops.op("RESHAPE", y, shape(heads, depth)), [0, 2, 1, 3])

    mixed = attend(ops, project(ops.random(width)), project(None), project(ops.random(width)), score)
    joined = ops.op("RESHAPE", ops.op("TRANSPOSE", mixed, [0, 2, 1, 3]), shape(width))
    ops.case("FULLY_CONNECTED", joined, ops.random(width, width), None)


def test_a_self_attention_layer_is_three_launches():
    ops = Ops()
    mask = ops.feed(np.where(ops.random(2, 1, 1, 70, dtype=bool), np.float32(0), np.float32(-1e4)))
    self_attention(ops, ops.input(2, 70, 48), 3, 16, lambda *last: [2, 70, *last], lambda x: ops.op("ADD", x, mask))
    ops.check()
    assert families(ops) == ["gemm", "attention", "gemm"]


def test_masks_of_every_shape_and_kind():
    ops = Ops()
    query, key, value = ops.input(2, 3, 37, 12), ops.input(2, 3, 101, 12), ops.input(2, 3, 101, 7)
    causal = ops.feed(np.tril(np.ones((37, 101), bool), 64))
    late = np.where(np.arange(101) > 99, np.float32(0), -np.float32(np.inf))
    hidden = np.where(np.arange(37)[:, None] % 3, ops.random(37, 101), LOWEST)
    for score in (
        lambda x: ops.op("SELECT_V2", causal, x, np.float32(-np.inf), like=1),
        lambda x: ops.op("ADD", x, late),  # Whole tiles of keys are hidden before the first that counts.
        lambda x: ops.op("ADD", ops.op("NEG", ops.feed(-hidden)), x),  # So are whole rows.
        lambda x: ops.op("ADD", ops.op("MUL", x, ops.input(2, 1, 37, 1)), ops.input(3, 1, 101)),
        lambda x: ops.op("MUL", ops.op("TANH", ops.op("MUL", x, np.float32(0.2))), np.float32(5)),
    ):
        ops.output(attend(ops, query, key, value, score))
    ops.check()
    assert sorted(families(ops)) == ["attention"] * 5 + ["pointwise"] + ["reduce"] * 2  # Two masks are counted.


@pytest.mark.parametrize("device", [find_device, small_gpu])
@pytest.mark.parametrize(("queries", "kernel"), [(1, "attention_part"), (5, "attention_part"), (70, "attention")])
def test_keys_that_a_mask_hides_at_the_end_are_not_read(queries, kernel, device):
    """They hold NaN, which LiteRT would pass on. A row that hides all its keys still weighs them alike."""
    ops, keys = Ops(), 1100
    query, (key, value) = ops.random(2, queries, 24), ops.random(2, 2, keys, 24)
    seen = np.arange(keys) < np.int32([[[3]], [[600]]]) + np.arange(queries)[:, None]

    def softmax(scores):
        powers = np.exp((scores - scores.max(-1, keepdims=True)) / 4)
        return powers / powers.sum(-1, keepdims=True)

    products = query @ key.transpose(0, 2, 1)
    spoiled = [ops.feed(np.where(np.arange(keys)[:, None] < 1024, x, np.float32(np.nan))) for x in (key, value)]
    for score in (
        lambda x: ops.op("ADD", ops.feed(np.where(seen, 0, LOWEST)), x),
        lambda x: ops.op("SELECT_V2", ops.feed(~seen), np.float32(-np.inf), x, like=1),
    ):
        ops.output(
            attend(ops, ops.feed(query), *spoiled, score), want=softmax(np.where(seen, products, -np.inf)) @ value
        )
    nothing = ops.feed(np.full((queries, keys), LOWEST))
    alike = attend(ops, *map(ops.feed, (query, key, value)), lambda x: ops.op("ADD", x, nothing))
    ops.output(alike, want=softmax(products * 0) @ value)
    ops.check(device=device())
    with gpucache.load(ops.finish(), device=device()) as model:
        assert sum(operation.variant.startswith(kernel) for operation in model.compiled.operations()) == 3


def test_grouped_heads_and_transposed_values():
    ops = Ops()
    key = ops.op("RESHAPE", ops.op("BROADCAST_TO", ops.input(2, 1, 40, 8), [2, 3, 40, 8]), [6, 40, 8])
    weights = ops.op("SOFTMAX", ops.op("BATCH_MATMUL", ops.input(6, 33, 8), key, adjY=True), beta=1.0)
    ops.case("BATCH_MATMUL", weights, ops.input(1, 5, 40), adjY=True)
    ops.check()
    assert families(ops) == ["attention"]


def test_a_softmax_in_loose_ops():
    ops = Ops()
    scores = ops.op("BATCH_MATMUL", ops.input(2, 9, 4), ops.input(2, 4, 9))
    powers = ops.op("EXP", ops.op("SUB", scores, ops.op("REDUCE_MAX", scores, [2], keepDims=True)))
    ops.case("BATCH_MATMUL", ops.op("DIV", powers, ops.op("SUM", powers, [2], keepDims=True)), ops.input(2, 9, 4))
    ops.check()
    assert families(ops) == ["attention"]


def test_what_only_resembles_attention_keeps_its_meaning():
    ops = Ops()
    query, key, value = (ops.input(2, 8, 8) for _ in range(3))
    ops.output(attend(ops, query, key, value, beta=0.0))
    ops.output(attend(ops, query, key, value, lambda x: ops.op("TRANSPOSE", x, [0, 2, 1])))
    ops.output(attend(ops, query, key, value, lambda x: ops.case("ABS", x)))
    ops.output(attend(ops, query, key, value, lambda x: ops.op("ADD", x, ops.op("TRANSPOSE", x, [0, 2, 1]))))
    weights = ops.op("SOFTMAX", ops.op("BATCH_MATMUL", query, key), beta=1.0)
    ops.case("BATCH_MATMUL", weights, weights)
    scores = ops.op("BATCH_MATMUL", query, key)
    powers = ops.op("EXP", ops.op("SUB", scores, ops.op("REDUCE_MAX", scores, [2], keepDims=True)))
    ops.case("BATCH_MATMUL", ops.op("DIV", powers, ops.op("SUM", powers, [1], keepDims=True)), value)
    ops.check()
    assert "attention" not in families(ops)


def test_a_range_of_lengths():
    batch, tokens = Dim("batch", 3), Dim("tokens", 130)
    ops = Varying({batch: (3, 1, 2, 1), tokens: (130, 1, 33, 64)})
    x, mask = ops.input(batch, tokens, 16), ops.input(batch, 1, 1, tokens)

    def shape(*last):
        return ops.pack(ops.size(x, 0), ops.size(x, 1), *last)

    self_attention(ops, x, 2, 8, shape, lambda scores: ops.op("ADD", scores, mask))
    ops.check()
    with ops.load() as model:
        assert set(map(family, model.compiled.operations())) == {"gemm", "attention"}


@pytest.mark.parametrize("precision", ["fp32", "mixed"])
def test_memory_is_linear_in_the_length(precision):
    ops = Ops()
    self_attention(ops, ops.input(1, 8192, 16), 2, 8, lambda *last: [1, 8192, *last])
    with gpucache.load(ops.finish(), **OPTIONS | {"precision": precision}) as model:
        assert sum(model.compiled.arenas) <= 8192 * 16 * 4 * 4
