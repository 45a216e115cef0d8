"""Results that keep some elements, and so have a size that depends on the data."""

import numpy as np

from gpucache.compiler.expressions import Array, Coordinates, Expr, constant
from gpucache.compiler.ir import Builder, Value
from gpucache.compiler.ir.primitives import Scatter
from gpucache.compiler.nn import arrays, counts, elementwise as e
from gpucache.compiler.nn.gather import take
from gpucache.compiler.nn.scan import cumulative_sum
from gpucache.compiler.nn.scatter import scatter
from gpucache.compiler.nn.sorting import argsort, beats, bisect
from gpucache.compiler.sizes import product


def flat_nonzero(b: Builder, x: Value) -> Value:
    """The flat indices of the elements that are not 0, in order."""
    length, flags = x.size, e.apply(b, lambda x: x != 0, np.int32, x=b.reshape(x, [x.size]))
    found = counts.count(b, b.reduce("sum", flags, [0]), most=length)
    # Of the elements that have k flags before them, the last is the one with the next flag.
    before, places = cumulative_sum(b, flags, 0, exclusive=True), b.reshape(arrays.iota(b, length), (length, 1))
    return b.reshape(scatter(b, before, places, found, Scatter("last", sorted=True), b.constant(0, np.int32)), [found])


def nonzero(b: Builder, x: Value) -> Value:
    """[count, rank], their coordinates."""
    places = flat_nonzero(b, x)
    strides = counts.vector_of(b, [product(x.shape[axis + 1 :]) for axis in range(x.rank)])
    operands = {"place": b.reshape(places, (places.size, 1)), "stride": strides, "size": counts.vector_of(b, x.shape)}
    return e.apply(b, lambda place, stride, size: place // stride % size, **operands)


def unique(b: Builder, x: Value) -> tuple[Value, Value]:
    """The distinct elements of a vector in the order of their first use, and each element's index among those."""
    length = x.size

    def first_use(at: Coordinates, x: Array, order: Array) -> Expr:
        own = x[at]
        return order[0, bisect(constant(0), constant(length), lambda n: ~beats(x[order[0, n]], own, False), length)]

    firsts = b.compute(first_use, np.int32, [length], x=x, order=argsort(b, b.reshape(x, (1, length)), length))
    is_first = e.apply(b, lambda first, place: first == place, first=firsts, place=arrays.iota(b, length))
    return take(b, x, flat_nonzero(b, is_first)), take(b, cumulative_sum(b, is_first, 0, exclusive=True), firsts)
