"""Conversions between device tensors, and other small graphs over tensors that come from no file."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from numpy.typing import DTypeLike

from gpucache.errors import OptionError
from gpucache.loading import load_graph
from gpucache.model import Model
from gpucache_runtime import DeviceTensor, InputError
from gpucache_runtime.tensors import check_descriptor, describe, same_layout, with_storage
from gpucache_schema import DataType, TensorDescriptor
from gpucache_schema.payload import digest

if TYPE_CHECKING:
    from gpucache.compiler.ir.builder import Builder
    from gpucache.compiler.ir.graph import Graph, Value

OUTPUT = "dst"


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
    with load_converter(
        tensor.descriptor, wanted, **{"device": tensor.device, "executor": "opencl"} | options
    ) as model:
        model.enqueue(tensor, outputs=result)
    return result


def load_converter(source: TensorDescriptor, destination: TensorDescriptor, **options: Any) -> Model:
    """For converting again and again: `enqueue(tensor, outputs=other)` is one kernel. Types convert as in C."""
    if source.shape != destination.shape:
        raise InputError(f"{describe(source)} cannot become {describe(destination)}, as the shapes differ")

    def build(builder: Builder, inputs: list[Value]) -> Value:
        if source.dtype is destination.dtype:
            return inputs[0]
        return builder.elementwise("src", destination.dtype.numpy, {"src": inputs[0]})

    return load_function("convert", {"src": source}, build, destination, options)


def load_function(
    identity: str,
    inputs: Mapping[str, TensorDescriptor],
    build: Callable[[Builder, list[Value]], Value],
    output: TensorDescriptor | None,
    options: Mapping[str, Any],
) -> Model:
    """A cached model of one output, which is dense unless `output` describes it. `identity` stands for `build`."""
    if unfit := options.keys() & {"name", "shapes", "signature", "fallback", "custom_ops", "keep"}:
        raise OptionError(f"{', '.join(sorted(unfit))} is an option for .tflite models alone")
    inputs = {name: _bare(descriptor) for name, descriptor in inputs.items()}
    output = output and _bare(output)

    def make_graph() -> Graph:
        from gpucache.compiler.ir.builder import Builder
        from gpucache.compiler.ir.graph import Function, Graph, Terminal

        def terminal(index: int, name: str, descriptor: TensorDescriptor) -> Terminal:
            return Terminal(builder.placeholder(descriptor.dtype.numpy, descriptor.shape), name, index, descriptor)

        builder = Builder()
        builder.origin = identity.partition(" ")[0]
        terminals = [terminal(index, *item) for index, item in enumerate(inputs.items())]
        value = build(builder, [given.value for given in terminals])
        result = terminal(len(inputs), OUTPUT, output or TensorDescriptor(DataType.of(value.dtype), value.shape))
        builder.block.moves.append((result.value, value))
        return Graph([Function("", 0, terminals, [result], builder.block)])

    described = [identity, *inputs, *map(describe, inputs.values()), output and describe(output)]
    return load_graph(digest(repr(described).encode()).hex(), make_graph, **options)


def _bare(descriptor: TensorDescriptor) -> TensorDescriptor:
    check_descriptor(descriptor)
    if descriptor.dtype is DataType.COMPLEX64:
        raise InputError("kernels take no complex64 tensors here; view them as float32 with a last axis of two")
    return replace(descriptor, data=None, quantization=None)
