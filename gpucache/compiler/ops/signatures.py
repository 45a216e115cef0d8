"""Lowers each signature of a model to a function, with its ports and the input shapes that were asked for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from gpucache.compiler.ir.graph import Block, Function, Graph, Terminal, Value
from gpucache.compiler.ops.op import dtype_of
from gpucache.compiler.ops.walker import Walker
from gpucache.compiler.tflite import Model, Signature, Tensor, architecture
from gpucache.compiler.tflite.checks import MAX_RANK
from gpucache.compiler.tflite.model import CONSTANT_DTYPES, DTYPES
from gpucache.errors import ModelError, OptionError, UnsupportedError
from gpucache_schema import Catalog, DataType, Quantization, Recipe, SourceTensor, TensorDescriptor

if TYPE_CHECKING:
    from gpucache.custom import CustomOp

MAX_POSITIONS = 12
"""How many positions of one unsupported op an error lists."""


def lower(model: Model, recipe: Recipe, custom_ops: Mapping[str, CustomOp]) -> Graph:
    """The graph of a model. One UnsupportedError names all that cannot run."""
    walker, signatures = Walker(model, custom_ops, recipe.fallback), _chosen(model, recipe.signature)
    shapes = _input_shapes(model, signatures, recipe)
    functions = []
    for signature in signatures:
        kept = recipe.kept if signature is signatures[0] else ()
        try:
            with np.errstate(all="ignore"):
                functions.append(_function(walker, signature, shapes, kept))
        except UnsupportedError as error:
            walker.refuse(f"an input or output ({error})", f"subgraph {signature.subgraph}")
        except ModelError:
            if not walker.refused:
                raise
    if walker.refused:
        raise _refusal(walker)
    walker.setup.moves = walker.state.moves(walker.state.initial)
    variables = list(walker.state.variables.values())
    return Graph(functions, variables, walker.setup, _catalog(walker), model.labels, architecture(model))


def _chosen(model: Model, key: str) -> list[Signature]:
    """With that of the main subgraph first."""
    signatures = sorted(model.signatures, key=lambda signature: signature.subgraph != 0)
    if key:
        keys = [signature.key for signature in signatures]
        if key not in keys:
            raise OptionError(f"the model has no signature {key!r}; it has {keys or 'none'}")
        return [signatures[keys.index(key)]]
    if signatures and signatures[0].subgraph == 0:
        return signatures
    return [Signature("", 0, {}, {}), *(signature for signature in signatures if signature.key)]


def _ports(model: Model, signature: Signature, kind: str, extra: Sequence[int] = ()) -> dict[str, int]:
    """The tensors of the inputs or outputs by distinct names, in the subgraph's order."""
    graph = model.subgraphs[signature.subgraph]
    listed, signed = (graph.inputs, signature.inputs) if kind == "input" else (graph.outputs, signature.outputs)
    names: dict[int, list[str]] = {}
    for name, index in signed.items():
        names.setdefault(index, []).append(name)
    ports: dict[str, int] = {}

    def add(name: str, index: int) -> None:
        while not name or name in ports:
            name = f"{name or kind}_{len(ports)}"
        ports[name] = index

    for index in listed:
        add(names[index].pop(0) if names.get(index) else graph.tensors[index].name, index)
    for index, aliases in names.items():
        for name in aliases if kind == "output" else ():
            add(name, index)
    for index in extra:
        add(graph.tensors[index].name, index)
    return ports


def _input_shapes(model: Model, signatures: list[Signature], recipe: Recipe) -> dict[Tensor, tuple[int, ...]]:
    inputs = [
        (signature.key, name, model.subgraphs[signature.subgraph].tensors[index])
        for signature in signatures
        for name, index in _ports(model, signature, "input").items()
    ]
    shapes = {}
    for wanted in recipe.shapes:
        named = [tensor for key, name, tensor in inputs if wanted.name in (name, f"{key}/{name}")]
        named = named or [tensor for _, _, tensor in inputs if wanted.name in (tensor.name, "")]
        if not named or (not wanted.name and len({name for _, name, _ in inputs}) > 1):
            problem = f"the model has no input {wanted.name!r}" if wanted.name else "a shape needs its input's name"
            raise OptionError(f"{problem}; the inputs are {[name for _, name, _ in inputs]}")
        if len(wanted.shape) > MAX_RANK or min(wanted.shape, default=0) < 0:
            raise OptionError(f"{list(wanted.shape)} is no shape: give at most {MAX_RANK} sizes, none negative")
        shapes.update(dict.fromkeys(named, wanted.shape))
    return shapes


def _function(
    walker: Walker, signature: Signature, shapes: Mapping[Tensor, tuple[int, ...]], kept: Sequence[int]
) -> Function:
    model, builder = walker.model, walker.builder
    graph = model.subgraphs[signature.subgraph]
    if outside := [index for index in kept if not 0 <= index < len(graph.tensors)]:
        raise OptionError(f"tensor {outside[0]} cannot be kept: the model has {len(graph.tensors)} tensors")

    def terminal(name: str, index: int, shape: Sequence[int]) -> Terminal:
        tensor = graph.tensors[index]
        value = builder.placeholder(dtype_of(tensor), shape, name)
        return Terminal(value, name, index, _descriptor(tensor, value.shape), tensor.name)

    inputs, arguments = [], []
    for name, index in _ports(model, signature, "input").items():
        tensor = graph.tensors[index]
        if tensor.type in DTYPES:
            inputs.append(terminal(name, index, shapes.get(tensor, tensor.shape)))
        else:
            walker.refuse(f"a {tensor.type.lower()} input", repr(name))
        arguments.append(inputs[-1].value if tensor.type in DTYPES else None)
    ports = _ports(model, signature, "output", kept)
    with builder.inside(Block()) as body:
        results = walker.call(signature.subgraph, arguments, list(ports.values())[len(graph.outputs) :])
    outputs = []
    for (name, index), result in zip(ports.items(), results, strict=True):
        if not isinstance(result, Value):
            raise UnsupportedError("on resource tensors")
        outputs.append(terminal(name, index, result.shape))
        body.moves.append((outputs[-1].value, result))
    body.moves += walker.state.moves(walker.state.written)
    walker.state.written = {}
    return Function(signature.key, signature.subgraph, inputs, outputs, body)


def _descriptor(tensor: Tensor, shape: tuple[int, ...]) -> TensorDescriptor:
    quant, quantization = tensor.quant, None
    if quant and quant.block:
        quantization = Quantization((), (), block_size=quant.block)
    elif quant:
        quantization = Quantization(tuple(quant.scales.tolist()), tuple(quant.zeros.tolist()), quant.axis)
    return TensorDescriptor(DataType.of(CONSTANT_DTYPES[tensor.type]), shape, quantization=quantization)


def _catalog(walker: Walker) -> Catalog:
    entries = []
    for subgraph, graph in enumerate(walker.model.subgraphs):
        for index, tensor in enumerate(graph.tensors):
            if tensor.type in CONSTANT_DTYPES:
                shape = walker.shapes.get(tensor, tensor.shape)
                descriptor = _descriptor(tensor, shape)
                entries.append(SourceTensor(tensor.name, subgraph, index, descriptor, tensor.shape_signature or shape))
    return Catalog(tuple(entries))


def _refusal(walker: Walker) -> UnsupportedError:
    parts = []
    for what, positions in walker.refused.items():
        more = len(positions) - MAX_POSITIONS
        parts.append(f"{what} at {', '.join([*positions][:MAX_POSITIONS])}" + (f" and {more} more" if more > 0 else ""))
    fix = (
        "The fallback cannot take these either"
        if walker.fallback
        else (
            "Pass fallback=True (--fallback) to run such ops in LiteRT on the CPU, or define custom ones with custom_ops="
        )
    )
    return UnsupportedError(f"gpucache cannot run {'; '.join(parts)}. {fix}")
