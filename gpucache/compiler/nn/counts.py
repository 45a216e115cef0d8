"""Between sizes and tensors that hold them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from gpucache.compiler.ir import Builder, Node, Value
from gpucache.compiler.ir.primitives import Count
from gpucache.compiler.ir.shape_arithmetic import as_size, origin
from gpucache.compiler.nn import arrays
from gpucache.compiler.sizes import Size, Symbol, Symbolic, high, is_fixed
from gpucache.errors import UnsupportedError
from gpucache_schema.sizes import MAX_ELEMENTS


class DataDependent(UnsupportedError):
    """A shape cannot be known before the model runs, and has to be."""


def scalar_of(b: Builder, size: Size, dtype: DTypeLike = np.int32) -> Value:
    return b.compute(lambda at: size, dtype, ()) if isinstance(size, Symbolic) else b.constant(size, dtype)


def vector_of(b: Builder, sizes: Sequence[Size], dtype: DTypeLike = np.int32) -> Value:
    """A slice of it that takes only fixed sizes is a constant."""
    if is_fixed(numbers := tuple(sizes)):
        return b.constant(numbers, dtype)
    return b.concat([b.reshape(scalar_of(b, size, dtype), [1]) for size in sizes], 0)


def element(b: Builder, x: Value, index: int) -> Value:
    """At a flat index, as a scalar."""
    return b.reshape(arrays.cut(b, b.reshape(x, [x.size]), 0, index, index + 1), ())


def known(b: Builder, x: Value, index: int = 0) -> Size | None:
    """An element as a size, if the host need not read it for that."""

    def counted(value: Value, place: int) -> Size | None:
        node = b.counts.get((value, place))
        has_run = node and any(node in block.nodes for block in b.blocks)
        return node.op.symbol.size if node and has_run and isinstance(node.op, Count) else None

    return as_size(x, index, counted)


def count(b: Builder, x: Value, index: int = 0, most: Size = MAX_ELEMENTS) -> Size:
    """An element as a size. If it comes from data, the host reads it, and it must be from 0 to the bound of `most`."""
    if (size := known(b, x, index)) is not None:
        return size
    symbol = new_count(b, 0, high(most))
    b.counts[origin(x, index)] = read_count(b, symbol, element(b, x, index))
    return symbol.size


def new_count(b: Builder, low: int, most: int) -> Symbol:
    if not b.may_count:
        raise DataDependent("a shape depends on data")
    return Symbol(next(b.symbol_numbers), b.origin, low, min(max(most, low), MAX_ELEMENTS), counted=True)


def read_count(b: Builder, symbol: Symbol, scalar: Value, after: Sequence[Value] = ()) -> Node:
    """Give the symbol a value, once the values `after` are computed."""
    return b.add(Count(symbol), [scalar, *after], [])
