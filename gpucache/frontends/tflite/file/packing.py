"""Turns a Model into the bytes of a file."""

from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from gpucache.frontends.tflite.file.model import Model, Operator, Subgraph, Tensor

ALIGNMENT = 64
INLINE_LIMIT = 1 << 30


def pack(model: Model, *, trailing_buffers: bool = False) -> bytes:
    """Constants lie after the FlatBuffer if that is asked for, or if they are too large for it."""
    packer = _Packer()
    root = schema.ModelT(version=3, subgraphs=[packer.subgraph(subgraph) for subgraph in model.subgraphs])
    root.operatorCodes = [_operator_code(*key) for key in packer.codes]
    root.signatureDefs = [
        schema.SignatureDefT(_tensor_maps(entry.inputs), _tensor_maps(entry.outputs), entry.key, entry.subgraph)
        for entry in model.signatures
    ]
    if not trailing_buffers and sum(data.size for data in packer.buffers) < INLINE_LIMIT:
        root.buffers = [schema.BufferT(), *map(_AlignedBuffer, packer.buffers)]
        return _finish(root)
    root.buffers = [schema.BufferT(), *(schema.BufferT(offset=1, size=data.size) for data in packer.buffers)]
    end, tail = len(_finish(root)), list[Any]()
    for buffer, data in zip(root.buffers[1:], packer.buffers, strict=True):
        tail += [bytes(-end % ALIGNMENT), data.data]
        buffer.offset = end + -end % ALIGNMENT
        end = buffer.offset + data.size
    return b"".join([_finish(root), *tail])


class _AlignedBuffer(schema.BufferT):
    """Python's builder ignores the alignment that the schema asks for, and LiteRT's kernels rely on it."""

    def Pack(self, builder: flatbuffers.Builder) -> int:
        builder.Prep(16, self.data.size)
        return super().Pack(builder)


class _Packer:
    def __init__(self) -> None:
        self.buffers: list[NDArray[np.uint8]] = []
        self._numbers: dict[int, int] = {}
        """Of the buffers, by their ids. Tensors that share their data share a buffer."""
        self.codes: dict[tuple[str, bool, int], int] = {}

    def subgraph(self, subgraph: Subgraph) -> Any:
        tensors = [self.tensor(tensor) for tensor in subgraph.tensors]
        for packed, tensor in zip(tensors[:], subgraph.tensors, strict=True):
            if tensor.quant and tensor.quant.block:
                scales = tensor.quant.scales.astype(np.float16).reshape(*tensor.shape[:-1], -1)
                details = schema.BlockwiseQuantizationT(len(tensors), -1, tensor.quant.block)
                kind = schema.QuantizationDetails.BlockwiseQuantization
                packed.quantization = schema.QuantizationParametersT(detailsType=kind, details=details)
                data = scales.reshape(-1).view(np.uint8)
                tensors.append(self.tensor(Tensor(f"{tensor.name}/scales", "FLOAT16", scales.shape, data=data)))
        operators = [self.operator(operator) for operator in subgraph.operators]
        return schema.SubGraphT(tensors, list(subgraph.inputs), list(subgraph.outputs), operators)

    def tensor(self, tensor: Tensor) -> Any:
        packed = schema.TensorT(list(tensor.shape), getattr(schema.TensorType, tensor.type), name=tensor.name)
        packed.isVariable, packed.sparsity, packed.hasRank = tensor.variable, tensor.sparsity, True
        packed.shapeSignature = list(tensor.shape_signature) or None
        if tensor.data is not None:
            if id(tensor.data) not in self._numbers:
                self.buffers.append(tensor.data)
                self._numbers[id(tensor.data)] = len(self.buffers)
            packed.buffer = self._numbers[id(tensor.data)]
        if quant := tensor.quant:
            scales, zeros = quant.scales.astype(np.float32), quant.zeros.astype(np.int64)
            packed.quantization = schema.QuantizationParametersT(scale=scales, zeroPoint=zeros)
            packed.quantization.quantizedDimension = quant.axis
        return packed

    def operator(self, operator: Operator) -> Any:
        code = self.codes.setdefault((operator.name, operator.custom is not None, operator.version), len(self.codes))
        packed = schema.OperatorT(code, list(operator.inputs), list(operator.outputs))
        packed.intermediates = list(operator.intermediates) or None
        if operator.custom:
            packed.customOptions = np.frombuffer(operator.custom, np.uint8)
        table = type(operator.options).__name__.removesuffix("T")
        if kind := getattr(schema.BuiltinOptions, table, 0):
            packed.builtinOptionsType, packed.builtinOptions = kind, operator.options
        elif kind := getattr(schema.BuiltinOptions2, table, 0):
            packed.builtinOptions2Type, packed.builtinOptions2 = kind, operator.options
        return packed


def _operator_code(name: str, custom: bool, version: int) -> Any:
    number = getattr(schema.BuiltinOperator, "CUSTOM" if custom else name)
    old_number = min(number, schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES)
    return schema.OperatorCodeT(old_number, name if custom else None, version, number)


def _tensor_maps(tensors: dict[str, int]) -> list[Any]:
    return [schema.TensorMapT(name, index) for name, index in tensors.items()]


def _finish(root: Any) -> bytes:
    builder = flatbuffers.Builder(1024 + sum(0 if b.data is None else b.data.size + 64 for b in root.buffers))
    builder.Finish(root.Pack(builder), b"TFL3")
    return bytes(builder.Output())
