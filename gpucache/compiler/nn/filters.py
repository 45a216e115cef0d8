"""Weights that keep the form in which they were given, until a kernel needs another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucache.compiler.ir import Builder, Value
from gpucache.compiler.ir.primitives import Weights
from gpucache.compiler.nn import elementwise as e
from gpucache.compiler.nn.quantization import Quant, dequantize
from gpucache.errors import UnsupportedError


@dataclass(frozen=True)
class Filter:
    values: Value
    """[outputs, *window, inputs]"""
    quant: Quant | None = None
    """One scale, one for each output, or one for each block."""
    nibbles: bool = False

    @classmethod
    def stack(cls, b: Builder, parts: Sequence[Filter]) -> Filter:
        """One filter with the outputs of all."""
        quants = [part.per_output for part in parts if part.quant and not part.quant.block]
        if len(quants) < len(parts) or len({part.values.dtype for part in parts}) > 1:
            return cls(b.concat([part.real(b) for part in parts], 0))
        quant = Quant(np.concatenate([q.scales for q in quants]), np.concatenate([q.zeros for q in quants]))
        return cls(b.concat([part.values for part in parts], 0), quant, all(part.nibbles for part in parts))

    @property
    def outputs(self) -> int:
        return int(self.values.shape[0])

    @property
    def per_output(self) -> Quant:
        assert self.quant
        return Quant(np.broadcast_to(self.quant.scales, self.outputs), np.broadcast_to(self.quant.zeros, self.outputs))

    @property
    def zero(self) -> int:
        """The zero point, for integer arithmetic."""
        if self.quant and (self.quant.zeros != self.quant.zero).any():
            raise UnsupportedError("on integers with weights that have several zero points")
        return self.quant.zero if self.quant else 0

    def real(self, b: Builder) -> Value:
        return dequantize(b, self.values, self.quant) if self.quant else e.cast(b, self.values, np.float32)

    @cached_property
    def _data(self) -> NDArray[Any] | None:
        """The values as Conv takes them, if it can."""
        data = self.values.data
        if data is None or (self.quant and data.itemsize > 1):
            return None
        return data if data.ndim == 4 else data.reshape(self.outputs, 1, 1, data.shape[-1])

    @cached_property
    def for_integers(self) -> Weights | None:
        return None if self._data is None else Weights(self._data, nibbles=self.nibbles)

    @cached_property
    def for_floats(self) -> Weights | None:
        if self._data is None or self.quant is None:
            return self.for_integers
        quant = self.quant if self.quant.block else self.per_output
        scales, zeros = (part.reshape(self.outputs, -1) for part in (quant.scales, quant.zeros))
        return Weights(self._data, scales.astype(np.float32), zeros.astype(np.int32), self.nibbles)
