"""Packs a product's constant weights in the order in which a variant reads them."""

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
