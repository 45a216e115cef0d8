import numpy as np
import pytest

import gpucache
from gpucache.frontends.tflite.file.model import Tensor as FileTensor
from support.litert import Ops, Tensor


def partly_unsupported():
    """Takes raw StableHLO ops of a fixed tensor, and of the positive elements, whose number depends on the data."""
    ops = Ops()
    x = ops.op("TANH", ops.input(12))
    places = ops.op("WHERE", ops.op("GREATER", x, np.float32(0), dtype=bool), dtype=np.int64)
    chosen = ops.op("GATHER_ND", x, places)
    doubled = ops.op("STABLEHLO_ADD", chosen, chosen)
    for tensor in (chosen, doubled):
        ops.w.graph.tensors[tensor.index] = FileTensor(f"t{tensor.index}", "FLOAT32", (1,), shape_signature=(-1,))
    ops.case("MUL", x, ops.op("SUM", doubled, [0]))
    ops.case("NEG", ops.op("STABLEHLO_MULTIPLY", x, ops.random(12)))
    return ops


def test_one_error_names_every_unsupported_op_before_any_compile(monkeypatch):
    monkeypatch.setenv("PATH", "")  # PoCL would fail in another way.
    with pytest.raises(gpucache.UnsupportedError, match=r"_ADD .* at #4;.*STABLEHLO_MULTIPLY .* at #7.*fallback=True"):
        gpucache.load(partly_unsupported().finish())


def test_the_fallback_runs_those_ops_in_litert_and_is_cached():
    ops = partly_unsupported()
    cold, warm = (ops.check(fallback=True) for _ in range(2))
    assert warm.hit and not warm.compiled_kernels and warm.host_ops == cold.host_ops
    on_host = " ".join(warm.host_ops)
    assert all(name in on_host for name in ("WHERE #2", "GATHER_ND #3", "SUM #5", "STABLEHLO_MULTIPLY #7"))
    assert "TANH" not in on_host and "NEG" not in on_host


def test_a_hash_table_is_filled_for_the_fallback():
    ops = Ops()
    setup = Ops(1, ops.w.subgraph())
    table = {"dtype": "RESOURCE", "shape": (1,), "tableId": 1, "keyDtype": 4, "valueDtype": 5}
    words = np.frombuffer(np.int32([2, 16, 17, 18]).tobytes() + b"ab", np.uint8)
    values = Tensor(setup.w.tensor([2], "STRING", data=words))
    setup.op("HASHTABLE_IMPORT", setup.op("HASHTABLE", **table), np.int64([4, 7]), values, outputs=[])
    ops.op("CALL_ONCE", outputs=[], initSubgraphIndex=setup.w.close([]))
    size = ops.op("HASHTABLE_SIZE", ops.op("HASHTABLE", **table), dtype=np.int64, shape=[1])
    ops.expect([12], "ADD", size, ops.feed(np.int64([10])))
    ops.check(fallback=True)


def test_what_the_fallback_cannot_do_is_refused():
    ops = Ops()
    ops.case("Mystery\x1b[2J", ops.input(4, dtype=bool), dtype=np.int64)
    with pytest.raises(gpucache.UnsupportedError, match=r"LiteRT cannot run 'Mystery\\x1b"):
        gpucache.load(ops.finish(), fallback=True)

    ops = Ops()
    places = ops.op("WHERE", ops.input(4, dtype=bool), dtype=np.int64)
    ops.w.graph.tensors[ops.case("STABLEHLO_ADD", places, places).index] = FileTensor(
        "sum", "INT64", (1, 1), shape_signature=(-1, 1)
    )
    with pytest.raises(gpucache.UnsupportedError, match=r"STABLEHLO_ADD .*the fallback takes only fixed shapes"):
        gpucache.load(ops.finish(), fallback=True)
