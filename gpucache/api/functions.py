"""Loads small graphs over tensors that come from no file: a conversion, or a custom op alone."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from gpucache.api.model import Model
from gpucache.api.options import Options
from gpucache.api.requests import load_opened
from gpucache.errors import OptionError
from gpucache.loading.sources import GraphSource
from gpucache_runtime import DeviceTensor, InputError
from gpucache_runtime.drivers.registry import fastest_driver
from gpucache_runtime.tensors import check_descriptor, describe
from gpucache_schema import DataType, Storage, TensorDescriptor
from gpucache_schema.payload import digest

if TYPE_CHECKING:
    from gpucache.compiler.ir import Builder, Graph, Value

OUTPUT = "dst"


def load_function(
    identity: str,
    inputs: Mapping[str, TensorDescriptor],
    build: Callable[[Builder, list[Value]], Value],
    output: TensorDescriptor | None,
    options: Mapping[str, Any],
    *,
    has_users_code: bool = False,
) -> Model:
    """A cached model of one output, which is dense unless `output` describes it. `identity` stands for `build`."""
    if unfit := options.keys() & {"name", "shapes", "signature", "fallback", "custom_ops", "keep", "carry"}:
        raise OptionError(f"{', '.join(sorted(unfit))} is an option for .tflite models alone")
    inputs = {name: _bare(descriptor) for name, descriptor in inputs.items()}
    output = output and _bare(output)

    def make_graph() -> Graph:
        from gpucache.compiler.ir import Builder
        from gpucache.compiler.ir.graph import Function, Graph, Terminal
        from gpucache.compiler.schedule.storage import dense

        def terminal(index: int, name: str, descriptor: TensorDescriptor) -> Terminal:
            return Terminal(builder.placeholder(descriptor.dtype.numpy, descriptor.shape), name, index, descriptor)

        builder = Builder()
        builder.origin = identity.partition(" ")[0]
        terminals = [terminal(index, *item) for index, item in enumerate(inputs.items())]
        value = build(builder, [given.value for given in terminals])
        result = terminal(len(inputs), OUTPUT, output or dense(value))
        builder.block.moves.append((result.value, value))
        return Graph([Function("", 0, terminals, [result], builder.block)])

    described = [identity, *inputs, *map(describe, inputs.values()), output and describe(output)]
    has_images = any(port.storage is not Storage.BUFFER for port in (*inputs.values(), output) if port)
    source = GraphSource(digest(repr(described).encode()).hex(), make_graph, has_images, has_users_code)
    return load_opened(source, Options.of(options))


def beside(tensor: DeviceTensor) -> dict[str, Any]:
    """The options of a load that is to use this tensor. They keep a faster driver from being tried in vain."""
    driver = tensor.device.driver
    return {"device": tensor.device, "executor": "auto" if driver is fastest_driver() else driver.name}


def _bare(descriptor: TensorDescriptor) -> TensorDescriptor:
    check_descriptor(descriptor)
    if descriptor.dtype is DataType.COMPLEX64:
        raise InputError("kernels take no complex64 tensors here; view them as float32 with a last axis of two")
    return replace(descriptor, data=None, quantization=None)
