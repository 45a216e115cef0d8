import numpy as np
import pytest

import gpucache
from gpucache.compiler.ir.graph import While
from gpucache.frontends.tflite import lower, read
from gpucache_schema import Recipe
from support.litert import Ops, Tensor, fault, invoke, reference, subgraph


def handle(ops):
    return ops.op("VAR_HANDLE", dtype="RESOURCE", sharedName="total", container="")


def total(ops):
    return ops.op("READ_VARIABLE", handle(ops), dtype=np.float32, shape=(3,))


def assign(ops, value):
    return ops.op("ASSIGN_VARIABLE", handle(ops), value, outputs=[])


def loop(ops, body, limit, *values):
    """for i in range(limit): values = body(i, *values), over floats."""
    kinds = [np.int32, np.int32] + [np.float32] * len(values)
    test = subgraph(ops, lambda o, i, n, *_: [o.op("LESS", i, n, dtype=bool)], *kinds)
    step = subgraph(ops, lambda o, i, n, *rest: [o.op("ADD", i, 1), n, *body(o, i, *rest)], *kinds)
    return ops.op("WHILE", 0, limit, *values, outputs=kinds, condSubgraphIndex=test, bodySubgraphIndex=step)[2:]


def branch(ops, flag, first, second, x):
    then, otherwise = (subgraph(ops, build, np.float32) for build in (first, second))
    return ops.op("IF", flag, x, like=1, thenSubgraphIndex=then, elseSubgraphIndex=otherwise)


def test_variables_pass_through_branches_and_loops():
    ops = Ops()
    x, count, flag = ops.input(3), ops.feed(np.int32(0)), ops.feed(False)
    ops.op("CALL_ONCE", outputs=[], initSubgraphIndex=subgraph(ops, lambda o: assign(o, np.float32([1, 2, 3]))))

    def accumulate(o, y):
        assign(o, o.op("ADD", total(o), y))
        return [o.op("NEG", y)]

    def body(o, i, a, b):
        odd = o.op("EQUAL", o.op("FLOOR_MOD", i, 2), 1, dtype=bool)
        return [o.op("ADD", b, total(o)), branch(o, odd, accumulate, lambda o, y: [o.op("TANH", y)], a)]

    ops.output(branch(ops, flag, lambda o, y: [o.op("MUL", y, total(o))], accumulate, x))
    for result in [*loop(ops, body, count, x, ops.op("ABS", x)), total(ops)]:
        ops.output(result)
    data = ops.finish()
    litert = reference(data)
    with gpucache.load(data) as model:
        for turns, chosen in [(0, True), (5, False), (2, True), (1, False)]:
            feeds = [ops.random(3), np.array(turns, np.int32), np.array(chosen)]
            assert not any(map(fault, model.run(*feeds).values(), invoke(litert, feeds)))


def test_counted_loops_unroll_unless_they_are_long():
    ops = Ops()
    x = ops.input(1, 2)
    ops.output(*loop(ops, lambda o, i, y: [o.op("CONCATENATION", y, o.op("NEG", y), axis=0)], 3, x))
    ops.output(*loop(ops, lambda o, i, y: [o.op("ADD", y, np.float32(0.5))], 1000, x))
    ops.case(
        "STABLEHLO_COMPOSITE", x, decompositionSubgraphIndex=subgraph(ops, lambda o, y: [o.op("EXP", y)], np.float32)
    )
    ops.w.graph.operators[-1].options.name, ops.w.graph.operators[-1].options.compositeAttributes = "test.exp", [0]
    nodes = lower(read(ops.finish()), Recipe(), {}).functions[0].body.nodes
    assert sum(isinstance(node.op, While) for node in nodes) == 1
    ops.check()


def test_a_rank_that_depends_on_data_is_refused():
    ops = Ops()
    ops.output(*loop(ops, lambda o, i, y: [o.op("EXPAND_DIMS", y, 0)], ops.feed(np.int32(2)), ops.input(2)))
    with pytest.raises(gpucache.UnsupportedError, match=r"WHILE \(a result's type or number of axes depends on data"):
        gpucache.load(ops.finish())


def two_signatures():
    """One adds x times the weights to a variable. The other returns that variable times the weights."""
    ops = Ops()
    weights, other = ops.random(3, 3), Ops(1, ops.w.subgraph())
    product = ops.op("FULLY_CONNECTED", Tensor(ops.w.input("x", (1, 3))), weights, None)
    assign(ops, ops.op("ADD", total(ops), ops.op("SUM", product, [0])))
    other.w.sign("get", {"y": other.op("FULLY_CONNECTED", total(other), weights, None).index})
    return ops.w.finish({"product": product.index}, "add"), weights


def test_signatures_share_state_and_take_other_shapes():
    (data, weights), x = two_signatures(), np.arange(12, dtype=np.float32).reshape(4, 3)
    with gpucache.load(data, shapes={"x": (4, 3)}) as model:
        for _ in range(2):
            assert not fault(model.session.run("add", [x])[0], x @ weights.T)
        assert not fault(model.session.run("get", [])[0], 2 * x.sum(0, keepdims=True) @ weights.T @ weights.T)


def test_only_the_chosen_signature_is_lowered():
    model = read(two_signatures()[0])
    assert [function.key for function in lower(model, Recipe(signature="get"), {}).functions] == ["get"]
    with pytest.raises(gpucache.Error, match=r"no signature 'put'; it has \['add', 'get'\]"):
        lower(model, Recipe(signature="put"), {})


@pytest.mark.parametrize(
    ("shapes", "message"),
    [({"y": (1, 3)}, r"no input 'y'; the inputs are \['x'\]"), ({"x": (1, 4)}, r"FULLY_CONNECTED #0.*\[1, 4\]")],
)
def test_shapes_that_do_not_fit_are_explained(shapes, message):
    with pytest.raises(gpucache.Error, match=message):
        gpucache.load(two_signatures()[0], shapes=shapes)


def test_variable_tensors_can_be_reset():
    ops = Ops()
    ops.case("RNN", ops.input(1, 2), ops.random(4, 2), ops.random(4, 4), ops.random(4), ops.variable(1, 4))
    with gpucache.load(ops.finish()) as model:
        first, second = (model.run(**ops.feeds)["RNN_0"] for _ in range(2))
        model.session.reset_variables()
        assert fault(second, first)
        np.testing.assert_array_equal(model.run(**ops.feeds)["RNN_0"], first)
