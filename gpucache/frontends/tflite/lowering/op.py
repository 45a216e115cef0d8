"""What a rule sees: one op of the model, with its inputs as values of the graph."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from flatbuffers import flexbuffers

from gpucache.compiler.ir import Value
from gpucache.compiler.nn import counts, require
from gpucache.compiler.nn.counts import DataDependent
from gpucache.compiler.nn.elementwise import cast
from gpucache.compiler.nn.quantization import Quant, dequantize
from gpucache.compiler.sizes import Size
from gpucache.errors import UnsupportedError
from gpucache.frontends.tflite.file.model import Operator, Tensor
from gpucache.frontends.tflite.lowering.frame import Frame
from gpucache.frontends.tflite.lowering.state import TensorValue
from gpucache.frontends.tflite.lowering.types import dtype_of, quant_of
from gpucache_schema.sizes import MAX_ELEMENTS

Call: TypeAlias = Callable[[int, Sequence[TensorValue]], list[TensorValue]]
"""Lowers the subgraph of that index in place, and returns its outputs."""

MAX_CONSTANTS, MAX_ENTRIES = 1 << 16, 1 << 8
"""Of an input that holds sizes or axes: if it is a constant, and if it is not."""


class Op:
    def __init__(self, frame: Frame, operator: Operator, call: Call) -> None:
        self.frame, self.context, self.call = frame, frame.context, call
        self.b = frame.context.builder
        self.name = operator.name
        self.operator = operator
        self.options = operator.options
        self.outputs = [frame.graph.tensors[index] for index in operator.outputs]
        """As the file declares them. Their shapes may be stale."""

    def has(self, n: int) -> bool:
        return n < len(self.operator.inputs) and self.operator.inputs[n] >= 0

    def index(self, n: int) -> int:
        require(self.has(n), f"input {n} is missing")
        return self.operator.inputs[n]

    def __getitem__(self, n: int) -> Value:
        """Input `n` as it is stored."""
        return self.frame.read(self.index(n))

    @property
    def inputs(self) -> list[Value]:
        return [self[n] for n in range(len(self.operator.inputs))]

    def tensor(self, n: int) -> Tensor:
        return self.frame.graph.tensors[self.index(n)]

    def quant(self, n: int) -> Quant | None:
        return quant_of(self.tensor(n))

    @property
    def out_dtype(self) -> np.dtype[Any]:
        return dtype_of(self.outputs[0])

    @property
    def out_quant(self) -> Quant | None:
        return quant_of(self.outputs[0])

    def number(self, n: int) -> Value:
        """Input `n` as the numbers that it stands for: quantized and half-precision ones as float32."""
        if self.tensor(n).type == "COMPLEX64":
            raise UnsupportedError("on complex numbers")
        if quant := self.quant(n):
            return dequantize(self.b, self[n], quant)
        return cast(self.b, self[n], np.float32) if self[n].dtype == np.float16 else self[n]

    def real(self, n: int) -> Value:
        """The same, for ops that compute in float32 alone."""
        x = self.number(n)
        if x.dtype != np.float32:
            raise UnsupportedError(f"on {x.dtype} without quantization")
        return x

    def state(self, n: int, shape: Sequence[Size], *, real: bool = True) -> Value:
        """What variable input `n` holds, by default as float32."""
        value, quant = self.frame.variable(self.index(n), shape), self.quant(n)
        if not real:
            return value
        return dequantize(self.b, value, quant) if quant else cast(self.b, value, np.float32)

    def keep(self, n: int, value: Value) -> None:
        """Give variable input `n` its next value."""
        self.frame.assign(self.index(n), value)

    def indices(self, n: int) -> Value:
        require(self[n].dtype.kind in "iu", f"input {n} must hold integers")
        return self[n]

    def known(self, n: int) -> list[Size | None]:
        """The elements of input `n`, with None for those that come from data."""
        x = self.indices(n)
        require(int(x.size) <= (MAX_CONSTANTS if x.data is not None else MAX_ENTRIES), f"input {n} is too long")
        if x.data is not None:
            return x.data.reshape(-1).tolist()
        return [counts.known(self.b, x, index) for index in range(x.size)]

    def sizes(self, n: int, most: Size = MAX_ELEMENTS) -> list[Size]:
        """The same, but the host reads those from data in each run. They must be from 0 to the bound of `most`."""
        entries = enumerate(self.known(n))
        return [counts.count(self.b, self[n], index, most) if size is None else size for index, size in entries]

    def size(self, n: int, most: Size = MAX_ELEMENTS) -> Size:
        require(self[n].size == 1, f"input {n} must have one element")
        return self.sizes(n, most)[0]

    def ints(self, n: int) -> list[int]:
        """The same, for an input that has to be known while compiling."""
        entries = self.known(n)
        if None in entries:
            raise DataDependent(f"input {n} is computed at run time")
        return [int(entry) for entry in entries if entry is not None]

    def scalar(self, n: int) -> int:
        require(self[n].size == 1, f"input {n} must have one element")
        return self.ints(n)[0]

    def custom_options(self) -> dict[str, Any]:
        """A custom op's FlexBuffer map. Options in any other form are given as {"bytes": ...}."""
        return read_options(self.operator.custom or b"")


def read_options(data: bytes) -> dict[str, Any]:
    budget = len(data)  # Parts can be shared, so without a count a few bytes could stand for any amount.

    def convert(part: Any) -> Any:
        nonlocal budget
        budget -= 1
        if budget < 0:
            raise ValueError
        if part.IsMap:
            return {key.AsKey: convert(value) for key, value in zip(part.AsMap.Keys, part.AsMap.Values, strict=True)}
        if part.IsVector:
            return [convert(item) for item in part.AsVector]
        value = part.Value
        budget -= len(value) // 16 if isinstance(value, str | bytes | list) else 0
        return value

    try:
        return dict(convert(flexbuffers.GetRoot(data))) if data else {}
    except (ValueError, TypeError, KeyError, IndexError, OverflowError, RecursionError):
        return {"bytes": data}
