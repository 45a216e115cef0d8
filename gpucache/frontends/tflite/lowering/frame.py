"""The tensors of one call of a subgraph."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from gpucache.compiler.ir import Value
from gpucache.compiler.nn import require
from gpucache.compiler.nn.elementwise import cast
from gpucache.compiler.nn.quantization import quantize
from gpucache.compiler.sizes import Size, product
from gpucache.errors import UnsupportedError
from gpucache.frontends.tflite.file.checks import MAX_RANK
from gpucache.frontends.tflite.file.model import DTYPES, Tensor
from gpucache.frontends.tflite.lowering.context import Context
from gpucache.frontends.tflite.lowering.state import Resource, TensorValue
from gpucache.frontends.tflite.lowering.types import dtype_of, quant_of


class Frame:
    def __init__(self, context: Context, index: int, inputs: Sequence[TensorValue | None]) -> None:
        self.context, self.subgraph, self.graph = context, index, context.model.subgraphs[index]
        self.values: dict[int, TensorValue] = {}
        self.pending: dict[int, Callable[[int], None]] = {}
        """For each tensor that is made only when it is read, the function that binds it."""
        require(len(inputs) == len(self.graph.inputs), f"subgraph {index} takes {len(self.graph.inputs)} inputs")
        for tensor, value in zip(self.graph.inputs, inputs, strict=True):
            if value:
                self.bind(tensor, value)

    def get(self, index: int) -> TensorValue:
        context, tensor = self.context, self.graph.tensors[index]
        if index not in self.values and index in self.pending:
            self.pending[index](index)
        if index in self.values:
            return self.values[index]
        if tensor.variable and tensor.data is None:
            return self.variable(index, context.shapes.get(tensor, tensor.shape))
        if tensor not in context.constants:
            dtype = dtype_of(tensor)
            empty = not math.prod(tensor.shape)
            require(empty or tensor.data is not None, f"tensor {tensor.name!r} is read before anything writes it")
            data = np.empty(tensor.shape, dtype) if empty else context.array_of(tensor).view(dtype)
            context.constants[tensor] = Value(dtype, data.shape, data, name=tensor.name)
        return context.constants[tensor]

    def read(self, index: int) -> Value:
        value = self.get(index)
        if isinstance(value, Resource):
            raise UnsupportedError("on resource tensors")
        return value

    def variable(self, index: int, shape: Sequence[Size]) -> Value:
        """An op's state, in the shape that the op needs. As in LiteRT, int8 starts at its zero point."""
        tensor, state = self.graph.tensors[index], self.context.state
        if index in self.values or tensor.data is not None:
            return self.context.builder.reshape(self.read(index), shape)
        fill = tensor.quant.zero if tensor.quant and tensor.type == "INT8" else 0
        state.declare((self.subgraph, index), dtype_of(tensor), shape, tensor.name, fill)
        if product(shape) != math.prod(tensor.shape):  # The batch was resized.
            self.context.shapes.setdefault(tensor, tuple(shape))
        return self.context.builder.reshape(state.read((self.subgraph, index)), shape)

    def assign(self, index: int, value: Value) -> None:
        """Update what `variable` gave."""
        tensor, state, key = self.graph.tensors[index], self.context.state, (self.subgraph, index)
        if key in state.variables:
            state.write(key, self.context.builder.reshape(self.stored(tensor, value), state.read(key).shape))

    def bind(self, index: int, value: TensorValue) -> None:
        """Give a tensor the value of an input or of an op's result. A variable tensor keeps it after the run."""
        tensor = self.graph.tensors[index]
        if isinstance(value, Value):
            require(value.rank <= MAX_RANK, f"tensor {tensor.name!r} would have more than {MAX_RANK} axes")
            value = self.stored(tensor, value)
            value.name = value.name or tensor.name
            self.context.shapes[tensor] = value.shape
            if tensor.variable and tensor.data is None:
                self.variable(index, value.shape)
                self.assign(index, value)
                return
        self.values[index] = value

    def stored(self, tensor: Tensor, value: Value) -> Value:
        """A result in the type that the file declares for it."""
        builder, dtype, quant = self.context.builder, dtype_of(tensor), quant_of(tensor)
        if tensor.type not in DTYPES and value.data is None:
            raise UnsupportedError(f"with a {tensor.type.lower()} result")
        if value.dtype == np.float32 and quant:
            return quantize(builder, value, quant, dtype)
        if value.dtype == np.float32 and dtype == np.float16:
            return cast(builder, value, dtype)
        require(value.dtype == dtype, f"tensor {tensor.name!r} is declared as {dtype}, but gets {value.dtype}")
        return value
