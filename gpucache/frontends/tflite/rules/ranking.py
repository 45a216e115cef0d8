"""Ops that find the largest or smallest elements."""

import math

from gpucache.compiler.ir import Value
from gpucache.compiler.nn import arrays, axis_of, elementwise as e, require
from gpucache.compiler.nn.gather import take
from gpucache.compiler.nn.sorting import arg_best, argsort
from gpucache.frontends.tflite.lowering import Op, lowers


@lowers("ARG_MAX", "ARG_MIN")
def arg_extreme(op: Op) -> Value:
    b, x, axis = op.b, op[0], axis_of(op.scalar(1), op[0].rank)
    winners = arg_best(b, arrays.around(b, x, axis), op.name == "ARG_MAX")
    return e.cast(b, b.reshape(winners, x.shape[:axis] + x.shape[axis + 1 :]), op.out_dtype)


@lowers("TOPK_V2", note="k must be constant")
def top_k(op: Op) -> list[Value]:
    b, x, count = op.b, op[0], op.scalar(1)
    require(0 <= count <= x.shape[-1], f"it cannot take {count} of {x.shape[-1]} elements")
    rows, shape = b.reshape(x, (math.prod(x.shape[:-1]), x.shape[-1])), (*x.shape[:-1], count)
    if count == 1:
        order = arg_best(b, arrays.around(b, rows, 1), largest=True)
    else:
        order = argsort(b, rows, count, descending=True)
    indices = e.cast(b, b.reshape(order, shape), op.outputs[1].type.lower())
    return [b.reshape(take(b, rows, order, 1, 1), shape), indices]
