"""Quantized weights as a file stores them: a row for each column of the output, and nibbles in pairs, the low first.

Every family of products can read them so, and a lookup in the same table shares them.
"""

from dataclasses import replace

import numpy as np

from gpucache.compiler.codegen.access import Access
from gpucache.compiler.codegen.includes import Macros
from gpucache.compiler.codegen.index import Index
from gpucache.compiler.codegen.kernel import KernelWriter
from gpucache.compiler.ir.primitives import Weights
from gpucache_schema import DataType, TensorDescriptor


class StoredWeights:
    def __init__(self, weights: Weights, writer: KernelWriter) -> None:
        self._weights, self._writer = weights, writer
        self.bits, self.depth = 4 if weights.nibbles else 8, weights.values.shape[3]

    @property
    def blockwise(self) -> bool:
        return self._weights.scales is not None and self._weights.scales.shape[1] > 1

    def buffer(self, dtype: DataType = DataType.INT8) -> Access:
        weights = self._weights
        if "stored" not in weights.packed:
            values = weights.values.reshape(-1)
            if weights.nibbles:
                values = values[::2] & 15 | values[1::2] << 4
            weights.packed["stored"] = TensorDescriptor.of(values)
        data = weights.packed["stored"]
        data = replace(data, dtype=dtype, shape=(data.nbytes // dtype.numpy.itemsize,))
        return self._writer.parameters.constant("weights", (weights, "values"), data)

    def scale(self, n: str, k: str) -> str:
        """As a float. It is 1 where the sums are scaled instead."""
        weights = self._weights
        if weights.scales is None:
            return "1.0f"
        access = self._writer.parameters.constant("scales", (weights, "scales"), _scales(weights))
        blocks = weights.scales.shape[1]
        return access.load(Index(n, f"DIV({k}, {self.depth // blocks})" if blocks > 1 else "0", blocks), 1)

    def macros(self) -> Macros:
        """WEIGHTS, the BITS of each, and `read_scale`. They are SCALED unless that always gives 1."""
        return {
            "WEIGHTS": self.buffer().name,
            "BITS": self.bits,
            "SCALED": self._weights.scales is not None,
            "read_scale(n, k)": self.scale("(n)", "(k)"),
        }


def widens_in_halves(weights: Weights) -> bool:
    """Whether a half holds each scale that a kernel has to apply."""
    return weights.scales is None or _scales(weights).dtype is DataType.FLOAT16


def _scales(weights: Weights) -> TensorDescriptor:
    """As halves, if they are blockwise and that loses nothing. A file stores those so."""
    if "scales" not in weights.packed:
        assert weights.scales is not None
        halves = weights.scales.astype(np.float16)
        exact = halves.shape[1] > 1 and np.array_equal(halves, weights.scales)
        weights.packed["scales"] = TensorDescriptor.of(halves if exact else weights.scales)
    return weights.packed["scales"]
