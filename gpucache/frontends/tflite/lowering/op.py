"""What a rule sees: one op of the model, with its inputs as values of the graph."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from flatbuffers import flexbuffers
from numpy.typing import NDArray

from gpucache.compiler.ir import Value
from gpucache.compiler.nn import require
from gpucache.compiler.nn.elementwise import cast
from gpucache.compiler.nn.quantization import Quant, dequantize
from gpucache.errors import UnsupportedError
from gpucache.frontends.tflite.file.model import Operator, Tensor
from gpucache.frontends.tflite.lowering.frame import Frame
from gpucache.frontends.tflite.lowering.state import TensorValue
from gpucache.frontends.tflite.lowering.types import dtype_of, quant_of

Call: TypeAlias = Callable[[int, Sequence[TensorValue]], list[TensorValue]]
"""Lowers the subgraph of that index in place, and returns its outputs."""


class DataDependent(UnsupportedError):
    """The shape of an op's output cannot be known before it runs."""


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

    def state(self, n: int, shape: Sequence[int], *, real: bool = True) -> Value:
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

    def array(self, n: int) -> NDArray[Any]:
        """Input `n`, which decides the output's shape and so must be a constant by now."""
        data = self[n].data
        if data is None:
            raise DataDependent(f"its output's shape depends on the data in input {n}")
        return data

    def ints(self, n: int) -> list[int]:
        require(self.indices(n).size <= 1 << 16, f"input {n} has too many elements")
        return self.array(n).reshape(-1).tolist()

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
