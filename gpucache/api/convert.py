"""Conversions between device tensors."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from numpy.typing import DTypeLike

from gpucache.api.functions import beside, load_function
from gpucache.api.model import Model
from gpucache_runtime import DeviceTensor, InputError
from gpucache_runtime.tensors import describe, same_layout, with_storage
from gpucache_schema import DataType, TensorDescriptor

if TYPE_CHECKING:
    from gpucache.compiler.ir import Builder, Value


def convert(
    tensor: DeviceTensor, *, storage: str | None = None, dtype: DTypeLike | None = None, **options: Any
) -> DeviceTensor:
    """The tensor in another storage or type, made by a cached kernel without waiting. Itself, if nothing differs.

    `options` are `load`'s, such as `cache` and `compile`.
    """
    if not isinstance(tensor, DeviceTensor):
        raise InputError(f"convert takes a DeviceTensor, not {type(tensor)}; DeviceTensor.of uploads an array")
    wanted = tensor.descriptor if storage is None else with_storage(tensor.descriptor, storage)
    if dtype is not None and DataType.of(dtype) is not wanted.dtype:
        wanted = replace(wanted, dtype=DataType.of(dtype), quantization=None)
    if same_layout(wanted, tensor.descriptor):
        return tensor
    result = DeviceTensor(wanted, device=tensor.device)
    with load_converter(tensor.descriptor, wanted, **beside(result) | options) as model:
        model.enqueue(tensor, outputs=result)
    return result


def load_converter(source: TensorDescriptor, destination: TensorDescriptor, **options: Any) -> Model:
    """For converting again and again: `enqueue(tensor, outputs=other)` is one kernel. Types convert as in C."""
    if source.shape != destination.shape:
        raise InputError(f"{describe(source)} cannot become {describe(destination)}, as the shapes differ")

    def build(builder: Builder, inputs: list[Value]) -> Value:
        if source.dtype is destination.dtype:
            return inputs[0]
        return builder.elementwise(lambda src: src, destination.dtype.numpy, {"src": inputs[0]})

    return load_function("convert", {"src": source}, build, destination, options)
