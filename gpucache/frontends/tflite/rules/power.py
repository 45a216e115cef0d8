"""POW. LiteRT multiplies where the exponent is one positive whole number, and that overflows in other ways."""

import numpy as np

from gpucache.compiler.expressions import Expr, constant, functions as fn, where, while_loop
from gpucache.compiler.ir import Builder, Value
from gpucache.compiler.nn import elementwise as e, require
from gpucache.errors import UnsupportedError
from gpucache.frontends.tflite.lowering import Op, lowers


@lowers("POW")
def power(op: Op) -> Value:
    b, x, y = op.b, op.number(0), op.number(1)
    require(x.dtype == y.dtype, "its inputs differ in type")
    if x.dtype.kind == "b":
        raise UnsupportedError("on bool")
    single = y.size == 1 and x.shape != y.shape
    if x.dtype.kind == "f":
        return _of_floats(b, x, y, single)
    return e.apply(b, _checked if x.dtype == np.int32 and not single else _wrapping, x=x, y=y)


def _of_floats(b: Builder, x: Value, y: Value, single: bool) -> Value:
    known = y.data.item() if y.data is not None and y.size == 1 else None
    if known in (2, 3):  # As in variances and GELU.
        result = e.apply(b, lambda x, y: x * x if known == 2 else x * x * x, x=x, y=y)
    else:
        result = e.apply(b, fn.pow, x=x, y=y)
    if not single:
        return result
    if known is not None:
        return e.finite(b, result) if known > 1 and known % 1 == 0 else result

    def chosen(x: Expr, y: Expr, finite: Expr) -> Expr:
        return where((y > 1) & (y < 2.0**31) & (y == fn.floor(y)), finite, x)

    return e.apply(b, chosen, x=result, y=y, finite=e.finite(b, result))


def _wrapping(x: Expr, y: Expr) -> Expr:
    def square(product: Expr, base: Expr, rest: Expr) -> tuple[Expr, ...]:
        return where(rest & 1, product * base, product), base * base, rest >> 1

    start = constant(1, np.uint64), x.astype(np.uint64), y
    return while_loop(lambda product, base, rest: rest > 0, square, *start, turns=4)[0]


def _checked(x: Expr, y: Expr) -> Expr:
    """LiteRT goes by way of a double, and one that does not fit becomes the least int32."""
    size, sign = abs(x.astype(np.int64)), where((x < 0) & (y % 2 != 0), -1, 1).astype(np.int64)

    def fits(product: Expr) -> Expr:
        return product == product.astype(np.int32)

    def may_change(product: Expr, rest: Expr) -> Expr:
        return (rest > 0) & (size != 1) & (product != 0) & fits(product)

    product, _ = while_loop(may_change, lambda product, rest: (product * size, rest - 1), sign, y, turns=4)
    return where(fits(product), product, np.iinfo(np.int32).min)
