"""One small model for each kind of thing that an entry can hold. The compiled golden files were made from these."""

import numpy as np

import gpucache
from support.litert import Ops, subgraph

MIRROR = gpucache.CustomOp(
    body="args.dst.Write(args.gain * args.src.Read(i0, args.src.Dim(1) - 1 - i1));", arguments={"gain": 2.0}
)
OPTIONS = {
    "control": {},
    "host": {"fallback": True},
    "state": {},
    "image": {"storage": "texture_2d"},
    "custom": {"custom_ops": {"Mirror": MIRROR}},
    "ranges": {"shapes": (gpucache.Dim("rows", 300), 4)},
    "carry": {"carry": {"ADD_0": "in1"}},
}
"""What `load` is given for each model."""
ONLY_IN_OPENCL = ("image", "custom")


def control(ops):
    """Doubles x until its sum reaches 100, and negates the result if the sum of x is over 2."""

    def below(o, x, limit):
        return o.op("LESS", o.op("SUM", x, [1], keepDims=True), np.float32(limit), dtype=bool)

    x = ops.input(1, 4)
    test = subgraph(ops, lambda o, y: [below(o, y, 100)], np.float32)
    double = subgraph(ops, lambda o, y: [o.op("ADD", y, y)], np.float32)
    grown = ops.op("WHILE", x, condSubgraphIndex=test, bodySubgraphIndex=double)
    keep, negate = (subgraph(ops, lambda o, y, name=name: [o.op(name, y)], np.float32) for name in ("ABS", "NEG"))
    ops.case("IF", below(ops, x, 2), grown, like=1, thenSubgraphIndex=keep, elseSubgraphIndex=negate)


def host(ops):
    """Suppresses boxes, and hands one op to LiteRT."""
    scores = ops.op("SQUARE", ops.input(6))
    settings = 3, np.float32(0.5), np.float32(0.1)
    ops.case("NON_MAX_SUPPRESSION_V4", ops.input(6, 4), scores, *settings, outputs=[np.int32, np.int32])
    ops.case("NEG", ops.op("STABLEHLO_MULTIPLY", scores, ops.random(6)))


def state(ops):
    """A variable tensor, and a resource variable that a set-up fills."""

    def total(o):
        return o.op("VAR_HANDLE", dtype="RESOURCE", sharedName="total", container="")

    start = subgraph(ops, lambda o: o.op("ASSIGN_VARIABLE", total(o), np.float32([[1, 2, 3]]), outputs=[]))
    ops.op("CALL_ONCE", outputs=[], initSubgraphIndex=start)
    hidden = ops.op("RNN", ops.input(1, 2), ops.random(3, 2), ops.random(3, 3), ops.random(3), ops.variable(1, 3))
    added = ops.case("ADD", ops.op("READ_VARIABLE", total(ops), dtype=np.float32, shape=(1, 3)), hidden)
    ops.op("ASSIGN_VARIABLE", total(ops), added, outputs=[])


def image(ops):
    ops.case("CONV_2D", ops.input(1, 5, 6, 3), ops.random(8, 3, 3, 3), ops.random(8), strideH=1, strideW=1)


def custom(ops):
    ops.case("Mirror", ops.op("SQUARE", ops.input(2, 4), shape=(2, 4)), shape=(2, 4), gain=3.0)


def ranges(ops):
    """Has bands, a requirement on its rows, and a count."""
    pairs = ops.op("RESHAPE", ops.input(2, 4), [-1, 8])
    y = ops.case("FULLY_CONNECTED", pairs, ops.random(5, 8), ops.random(5))
    ops.case("GATHER_ND", y, ops.op("WHERE", ops.op("GREATER", y, np.float32(0), dtype=bool), dtype=np.int64))


def carry(ops):
    """Gives the square of the sum of all its inputs so far."""
    ops.case("SQUARE", ops.case("ADD", ops.input(1, 4), ops.input(1, 4)))


def model(kind):
    ops = Ops()
    {build.__name__: build for build in (control, host, state, image, custom, ranges, carry)}[kind](ops)
    return ops.finish()
