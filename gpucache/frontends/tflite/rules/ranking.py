"""Ops that find the largest or smallest elements."""

from gpucache.compiler.ir import Value
from gpucache.compiler.nn import arrays, axis_of, elementwise as e
from gpucache.compiler.nn.gather import take
from gpucache.compiler.nn.largest import largest
from gpucache.compiler.nn.sorting import arg_best
from gpucache.compiler.sizes import product
from gpucache.frontends.tflite.lowering import Op, lowers
from gpucache.frontends.tflite.rules.common.axes import any_axes


@lowers("ARG_MAX", "ARG_MIN")
@any_axes(1)
def arg_extreme(op: Op) -> Value:
    b, x, axis = op.b, op[0], axis_of(op.scalar(1), op[0].rank)
    winners = arg_best(b, arrays.around(b, x, axis), op.name == "ARG_MAX")
    return e.cast(b, b.reshape(winners, x.shape[:axis] + x.shape[axis + 1 :]), op.out_dtype)


@lowers("TOPK_V2")
def top_k(op: Op) -> list[Value]:
    b, x, count = op.b, op[0], op.size(1, most=op[0].shape[-1])
    for less, more in ((0, count), (count, x.shape[-1])):
        b.check.at_most(less, more, f"it cannot take {count} of {x.shape[-1]} elements")
    rows, shape = b.reshape(x, (product(x.shape[:-1]), x.shape[-1])), (*x.shape[:-1], count)
    order = largest(b, rows, count)
    indices = e.cast(b, b.reshape(order, shape), op.outputs[1].type.lower())
    return [b.reshape(take(b, rows, order, 1, 1), shape), indices]
