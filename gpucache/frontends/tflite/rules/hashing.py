"""Locality-sensitive hashing, by FarmHash's 64-bit fingerprint of a seed and an item."""

from functools import reduce
from operator import or_

import numpy as np

from gpucache.compiler.expressions import Array, Coordinates, Expr, constant
from gpucache.compiler.ir import Value
from gpucache.compiler.nn import arrays, elementwise as e, require
from gpucache.compiler.nn.elementwise import reinterpret
from gpucache.errors import UnsupportedError
from gpucache.frontends.tflite.lowering import Op, lowers

MAX_ITEM_BYTES = 60
SPARSE, DENSE = 1, 2
_K1, _K2 = (constant(k, np.uint64) for k in (0xB492B66FBE98F273, 0x9AE16A3B2F90404F))


def _rotated(x: Expr, bits: int) -> Expr:
    return x >> bits | x << (64 - bits)


def _mixed(u: Expr, v: Expr, factor: Expr) -> Expr:
    u = (u ^ v) * factor
    v = (v ^ u ^ u >> 47) * factor
    return (v ^ v >> 47) * factor


def _fingerprint(key: list[Expr]) -> Expr:
    """Of 4 to 64 bytes, each a uint64."""
    length, factor = len(key), _K2 + 2 * len(key)

    def word(start: int, size: int = 8) -> Expr:
        return reduce(or_, (key[start + n] << 8 * n for n in range(size)))

    def block(a: Expr, b: Expr, c: Expr, d: Expr, salt: Expr) -> tuple[Expr, Expr]:
        half_way = _rotated(a + b, 43) + _rotated(c, 30) + d
        return half_way, _mixed(half_way, a + _rotated(b + salt, 18) + c, factor)

    if length < 8:
        return _mixed(length + (word(0, 4) << 3), word(-4, 4), factor)
    if length <= 16:
        a, b = word(0) + _K2, word(-8)
        return _mixed(_rotated(b, 37) * factor + a, (_rotated(a, 25) + b) * factor, factor)
    first = word(0) * (_K1 if length <= 32 else _K2)
    half_way, result = block(first, word(8), word(-8) * factor, word(-16) * _K2, _K2)
    if length <= 32:
        return result
    return block(word(16) * factor, word(24), (half_way + word(-32)) * factor, (result + word(-24)) * factor, first)[1]


def _score(at: Coordinates, seeds: Array, items: Array) -> Expr:
    """The fingerprint of a seed's bytes and an item's, as a number in -1..1."""
    seed = seeds[at[0]].view(np.uint32)
    key = [seed >> 8 * n & 255 for n in range(4)] + [items[at[1], n] for n in range(items.shape[1])]
    return _fingerprint([byte.astype(np.uint64) for byte in key]).view(np.int64) * 2.0**-63


@lowers("LSH_PROJECTION", note=f"items of at most {MAX_ITEM_BYTES} bytes")
def lsh_projection(op: Op) -> Value:
    """Each seed gives one bit: whether the weighted sum of the items' fingerprints is positive."""
    b, seeds, count = op.b, op.real(0), op[1].shape[0]
    (hashes, bits), size = seeds.shape, op[1].size // count * op[1].dtype.itemsize
    require(size and bits <= 32 and op.options.type in (SPARSE, DENSE), "its items, seeds or type are impossible")
    if size > MAX_ITEM_BYTES:
        raise UnsupportedError(f"on items of more than {MAX_ITEM_BYTES} bytes")
    items = b.reshape(reinterpret(b, op[1], np.dtype(np.uint8)), (count, size))
    scores = b.compute(_score, np.float32, (seeds.size, count), seeds=b.reshape(seeds, [seeds.size]), items=items)
    total = b.reduce("sum", e.multiply(b, scores, b.reshape(op.real(2), [count])) if op.has(2) else scores, [1])
    signs = e.apply(b, lambda x: x > 0, np.int32, x=b.reshape(total, seeds.shape))
    if op.options.type == DENSE:
        return b.reshape(signs, [seeds.size])
    placed = e.apply(b, lambda x, place: x << place, x=signs, place=np.arange(int(bits), dtype=np.int32)[::-1])
    codes = b.reshape(b.reduce("sum", placed, [1]), [hashes])
    return e.apply(b, lambda x, row: x + (row << bits), x=codes, row=arrays.iota(b, hashes))
