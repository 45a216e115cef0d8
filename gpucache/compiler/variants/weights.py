"""Packs a product's constant weights in the order in which a variant reads them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucache.compiler.ir.primitives import Weights
from gpucache.compiler.sizes import ceil_div
from gpucache_schema import TensorDescriptor


def pack(matrix: NDArray[Any], dtype: np.dtype[Any], panel: int, unit: int) -> NDArray[Any]:
    """[n, k] as [n / panel, k / unit, panel, unit], padded with zeros."""
    n, k = matrix.shape
    if n % panel or k % unit:
        matrix = np.pad(matrix, ((0, -n % panel), (0, -k % unit)))
    tiled = matrix.reshape(ceil_div(n, panel), panel, ceil_div(k, unit), unit)
    return np.ascontiguousarray(tiled.transpose(0, 2, 1, 3), dtype)


def packed(weights: Weights, dtype: np.dtype[Any], panel: int, unit: int) -> TensorDescriptor:
    """Operations that share their weights share the packed copy too."""
    key = (dtype, panel, unit)
    if key not in weights.packed:
        values = pack(weights.values.reshape(len(weights.values), -1), dtype, panel, unit)
        if weights.nibbles:
            pairs = values.reshape(-1, 2)
            values = (pairs[:, 0] & 15) | (pairs[:, 1] << 4)
        weights.packed[key] = TensorDescriptor.of(values)
    return weights.packed[key]


@dataclass(frozen=True)
class Swizzle:
    """The one packing that all products on matrix units read, so that they can share it.

    It is [chunks, columns, 128 bytes of the depth], padded with zeros, just as Hopper's want it in local memory. Among
    each 32 columns, bits 1 and 2 of a column's number change places with bits 3 and 4, which gives a work item the sums
    of eight neighbours. In the row r that results, the piece p of 16 bytes lies at p ^ r % 8.
    """

    weights: Weights
    dtype: np.dtype[Any]

    @property
    def piece(self) -> int:
        return 16 // self.dtype.itemsize

    @property
    def columns(self) -> int:
        return ceil_div(len(self.weights.values), 32) * 32

    def packed(self) -> TensorDescriptor:
        weights, key = self.weights, (self.dtype, "swizzled")
        if key not in weights.packed:
            chunks = pack(weights.values.reshape(len(weights.values), -1), self.dtype, self.columns, 8 * self.piece)
            rows = np.arange(self.columns)[:, None]
            columns, pieces = rows & ~30 | rows >> 2 & 6 | rows << 2 & 24, np.arange(8) ^ rows % 8
            shuffled = chunks.reshape(-1, self.columns * 8, self.piece).take((columns * 8 + pieces).ravel(), axis=1)
            weights.packed[key] = TensorDescriptor.of(shuffled)
        return weights.packed[key]

    def position(self, n: str, k: str) -> str:
        """Of an element, as C."""
        row, chunk = f"({n} & ~30 | {n} >> 2 & 6 | {n} << 2 & 24)", 8 * self.piece
        inside = f"(MOD({k}, {chunk}) ^ ({row} & 7) * {self.piece})"
        return f"((DIV({k}, {chunk}) * {self.columns} + {row}) * {chunk} + {inside})"
