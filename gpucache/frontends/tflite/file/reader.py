"""Reads a .tflite file, which is untrusted. Constants stay where they lie in the caller's bytes."""

import math
import struct
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from gpucache.containers.archives import read_labels
from gpucache.containers.reading import check_identifier
from gpucache.errors import ModelError, UnsupportedError
from gpucache.frontends.tflite.file.checks import MAX_RANK, check_model, check_tensor
from gpucache.frontends.tflite.file.model import Model, Operator, Signature, Subgraph, Tensor
from gpucache.frontends.tflite.file.options import OP_NAMES, TYPE_NAMES, default_options
from gpucache.frontends.tflite.file.quantization import quantization
from gpucache_schema import Error
from gpucache_schema.payload import Bytes

MAX_TABLES = 1 << 21
"""Tensors, ops, buffers and subgraphs together."""
MAX_SPARSITY = 64
"""How many elements a file's sparse tensors may stand for, per byte of the file."""
_TRUNCATED = "the model file is truncated or damaged; download or export it again"


def read(data: Bytes) -> Model:
    """Every index and size in the result has been checked, and no subgraph calls itself."""
    view = memoryview(data).cast("B")
    check_identifier(view, "the model")
    try:
        model = _Reader(view).model()
    except Error:
        raise
    except (struct.error, ValueError, TypeError, IndexError):
        raise ModelError(_TRUNCATED) from None
    check_model(model)
    model.labels = read_labels(view)
    return model


class _Reader:
    """Tables can share their parts, so a small file can describe a vast model. Reading is therefore metered."""

    def __init__(self, data: memoryview) -> None:
        self.data = data
        self.root = schema.Model.GetRootAs(data)
        self.tables = min(len(data) // 8, MAX_TABLES)
        self.elements = 2 * len(data) + (1 << 16)
        self.dense_elements = MAX_SPARSITY * len(data) + (1 << 22)
        self.buffers = [self.buffer(table) for table in self.each(self.root.Buffers, self.root.BuffersLength())]
        self.codes = [self.code(table) for table in self.each(self.root.OperatorCodes, self.root.OperatorCodesLength())]

    def each(self, table_at: Callable[[int], Any], count: int) -> Iterator[Any]:
        self.tables -= count
        if self.tables < 0:
            raise ModelError(f"the model is damaged, or has more than {MAX_TABLES} tensors, ops and buffers")
        return map(table_at, range(count))

    def metered(self, part: Any) -> Any:
        """An accessor's string or array. An absent one is None or 0."""
        self.elements -= len(part) if isinstance(part, bytes | np.ndarray) else 0
        if self.elements < 0:
            raise ModelError("the model is damaged: it describes far more than its size can hold")
        return part

    def ints(self, vector: Any) -> tuple[int, ...]:
        return () if isinstance(vector, int) else tuple(self.metered(vector).tolist())

    def text(self, string: bytes | None) -> str:
        return self.metered(string or b"").decode(errors="replace")

    def bytes_of(self, inline: Any, offset: int, size: int) -> NDArray[np.uint8]:
        """Bytes that lie in their table or, if the offset is over 1, after the FlatBuffer."""
        if offset <= 1:
            return np.empty(0, np.uint8) if isinstance(inline, int) else inline
        if offset + size > len(self.data):
            raise ModelError(_TRUNCATED)
        return np.frombuffer(self.data, np.uint8, size, offset)

    def buffer(self, table: Any) -> NDArray[np.uint8]:
        return self.bytes_of(table.DataAsNumpy(), table.Offset(), table.Size())

    def code(self, table: Any) -> tuple[str, bool, int]:
        number = max(table.BuiltinCode(), table.DeprecatedBuiltinCode())
        custom = number == schema.BuiltinOperator.CUSTOM
        name = self.text(table.CustomCode()) if custom else OP_NAMES.get(number, f"builtin op {number}")
        return name, custom, table.Version()

    def model(self) -> Model:
        root = self.root
        if root.Version() != 3:
            raise ModelError(f"the model has schema version {root.Version()}, and only version 3 can be read")
        subgraphs = [self.subgraph(table) for table in self.each(root.Subgraphs, root.SubgraphsLength())]
        signatures = [self.signature(table) for table in self.each(root.SignatureDefs, root.SignatureDefsLength())]
        return Model(subgraphs, signatures, size=len(self.data))

    def signature(self, table: Any) -> Signature:
        inputs, outputs = (
            {self.text(entry.Name()): entry.TensorIndex() for entry in self.each(*vector)}
            for vector in ((table.Inputs, table.InputsLength()), (table.Outputs, table.OutputsLength()))
        )
        return Signature(self.text(table.SignatureKey()), table.SubgraphIndex(), inputs, outputs)

    def subgraph(self, table: Any) -> Subgraph:
        tables = list(self.each(table.Tensors, table.TensorsLength()))
        plain = [self.tensor(entry) for entry in tables]
        pairs = zip(plain, tables, strict=True)
        tensors = [self.quantized(tensor, entry.Quantization(), plain) for tensor, entry in pairs]
        operators = [self.operator(entry) for entry in self.each(table.Operators, table.OperatorsLength())]
        return Subgraph(tensors, [*self.ints(table.InputsAsNumpy())], [*self.ints(table.OutputsAsNumpy())], operators)

    def tensor(self, table: Any) -> Tensor:
        name, buffer = self.text(table.Name()), table.Buffer()
        if table.ExternalBuffer():
            raise UnsupportedError(
                f"the weights of {name!r} lie in another file, which the cache key could not cover; "
                "export the model with its weights inside"
            )
        if buffer and buffer >= len(self.buffers):
            raise ModelError(f"the model is damaged: tensor {name!r} names buffer {buffer} of {len(self.buffers)}")
        data = self.buffers[buffer] if buffer and self.buffers[buffer].size else None
        kind, shape = TYPE_NAMES.get(table.Type(), f"TYPE_{table.Type()}"), self.ints(table.ShapeAsNumpy())
        signature = self.ints(table.ShapeSignatureAsNumpy())
        tensor = Tensor(name, kind, shape, None, data, table.IsVariable(), signature, self.sparsity(table.Sparsity()))
        check_tensor(tensor)
        if tensor.sparsity:
            self.dense_elements -= math.prod(shape)
            if self.dense_elements < 0:
                raise ModelError(f"the sparse tensors stand for more than {MAX_SPARSITY} elements per byte of the file")
        return tensor

    def sparsity(self, table: Any) -> Any:
        if table is None:
            return None
        if max(table.DimMetadataLength(), table.TraversalOrderLength(), table.BlockMapLength()) > 2 * MAX_RANK:
            raise ModelError(_TRUNCATED)
        return schema.SparsityParametersT.InitFromObj(table)

    def quantized(self, tensor: Tensor, table: Any, tensors: list[Tensor]) -> Tensor:
        if table is None:
            return tensor
        quant = quantization(tensor, schema.QuantizationParametersT.InitFromObj(table), tensors)
        self.metered(quant and quant.scales)
        return replace(tensor, quant=quant) if quant else tensor

    def operator(self, table: Any) -> Operator:
        if table.OpcodeIndex() >= len(self.codes):
            raise ModelError(f"the model is damaged: an op has code {table.OpcodeIndex()} of {len(self.codes)}")
        name, is_custom, version = self.codes[table.OpcodeIndex()]
        options, custom = None, None
        if is_custom:
            place = table.LargeCustomOptionsOffset(), table.LargeCustomOptionsSize()
            custom = self.metered(self.bytes_of(table.CustomOptionsAsNumpy(), *place)).tobytes()
        elif (options := default_options(name)) is not None:
            stored = schema.BuiltinOptionsCreator(table.BuiltinOptionsType(), table.BuiltinOptions())
            stored = stored or schema.BuiltinOptions2Creator(table.BuiltinOptions2Type(), table.BuiltinOptions2())
            options = stored if type(stored) is type(options) else options
            for part in vars(options).values():
                self.metered(part)
        inputs, outputs = self.ints(table.InputsAsNumpy()), self.ints(table.OutputsAsNumpy())
        return Operator(name, inputs, outputs, options, custom, self.ints(table.IntermediatesAsNumpy()), version)
