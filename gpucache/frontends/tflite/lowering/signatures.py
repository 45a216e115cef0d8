"""Lowers each signature of a model to a function, with its ports and the input shapes that were asked for."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from gpucache.compiler.ir.conditions import is_counted
from gpucache.compiler.ir.custom import CustomRule
from gpucache.compiler.ir.graph import Block, Function, Graph, Terminal, Value
from gpucache.compiler.sizes import Shape, Size, Symbol, capacity, is_fixed
from gpucache.errors import ModelError, OptionError, PinnedError, UnsupportedError
from gpucache.frontends.tflite.file.digest import architecture
from gpucache.frontends.tflite.file.model import DTYPES, Model, Signature, Tensor
from gpucache.frontends.tflite.lowering.carried import Carried
from gpucache.frontends.tflite.lowering.context import Context
from gpucache.frontends.tflite.lowering.types import dtype_of
from gpucache.frontends.tflite.lowering.walker import call, report_pin
from gpucache.frontends.tflite.ports import catalog, chosen_signatures, describe, input_shapes, port_names
from gpucache_schema import Catalog, InputShape, Recipe

MAX_POSITIONS = 12
"""How many positions of one unsupported op an error lists."""


def lower(model: Model, recipe: Recipe, custom_ops: Mapping[str, CustomRule]) -> Graph:
    """The graph of a model. One UnsupportedError names all that cannot run."""
    try:
        return _graph(Context(model, custom_ops, recipe.fallback), recipe)
    except UnsupportedError:
        if recipe.fallback:  # It takes no tensor whose size comes from data, unless it also runs the op that made that.
            context = Context(model, custom_ops, recipe.fallback)
            context.builder.may_count = False
            with suppress(UnsupportedError):
                return _graph(context, recipe)
        raise


def _graph(context: Context, recipe: Recipe) -> Graph:
    model, signatures = context.model, chosen_signatures(context.model, recipe.signature)
    shapes = _with_symbols(context, input_shapes(model, signatures, recipe))
    carried, functions = Carried(context, recipe.carry, shapes), []
    for signature in signatures:
        kept = recipe.kept if signature is signatures[0] else ()
        try:
            with np.errstate(all="ignore"):
                functions.append(_function(context, signature, shapes, kept, carried))
        except PinnedError:
            raise
        except UnsupportedError as error:
            report_pin(context, "a variable", error)
            context.refuse(f"the model's outputs ({error})", f"subgraph {signature.subgraph}")
        except ModelError:
            if not context.refused:
                raise
    if context.refused:
        raise _refusal(context)
    context.setup.moves = context.state.moves(context.state.initial)
    variables = list(context.state.variables.values())
    listed, varying = _catalog(context)
    return Graph(functions, variables, context.setup, listed, model.labels, architecture(model), varying)


def _with_symbols(context: Context, shapes: Mapping[Tensor, InputShape]) -> dict[Tensor, Shape]:
    """Ranges of one name are one symbol."""
    symbols: dict[str, Symbol] = {}

    def sizes(given: InputShape) -> Shape:
        axes: list[Size] = list(given.shape)
        for found in given.ranges:
            if found.name not in symbols:
                number = next(context.builder.symbol_numbers)
                symbols[found.name] = Symbol(number, found.name, found.min, found.max, found.typical)
            axes[found.axis] = symbols[found.name].size
        return tuple(axes)

    return {tensor: sizes(given) for tensor, given in shapes.items()}


def _catalog(context: Context) -> tuple[Catalog, dict[int, Shape]]:
    """With the shapes that follow the inputs', by position. One that depends on data stays as the file has it."""
    shapes = {tensor: shape for tensor, shape in context.shapes.items() if not any(map(is_counted, shape))}
    listed = catalog(context.model, {tensor: capacity(shape) for tensor, shape in shapes.items()})
    found = (shapes.get(context.model.subgraphs[x.subgraph].tensors[x.index], ()) for x in listed.tensors)
    return listed, {position: shape for position, shape in enumerate(found) if not is_fixed(shape)}


def _function(
    context: Context, signature: Signature, shapes: Mapping[Tensor, Shape], kept: Sequence[int], carried: Carried
) -> Function:
    model, builder = context.model, context.builder
    graph = model.subgraphs[signature.subgraph]
    if outside := [index for index in kept if not 0 <= index < len(graph.tensors)]:
        raise OptionError(f"tensor {outside[0]} cannot be kept: the model has {len(graph.tensors)} tensors")

    def terminal(name: str, index: int, shape: Shape) -> Terminal:
        tensor = graph.tensors[index]
        value = Value(dtype_of(tensor), shape, name=name)
        return Terminal(value, name, index, describe(tensor, shape if is_fixed(shape) else tensor.shape), tensor.name)

    inputs, arguments = [], list[Value | None]()
    for name, index in port_names(model, signature, "input").items():
        tensor = graph.tensors[index]
        if tensor.type not in DTYPES:
            context.refuse(f"the model's {tensor.type.lower()} input", repr(name))
            arguments.append(None)
        elif held := carried.read(signature, name, tensor):
            arguments.append(held)
        else:
            inputs.append(terminal(name, index, builder.check.shape(shapes.get(tensor, tensor.shape))))
            arguments.append(inputs[-1].value)
    ports = port_names(model, signature, "output", kept)
    with builder.inside(Block()) as body:
        results = call(context, signature.subgraph, arguments, list(ports.values())[len(graph.outputs) :])
    outputs = []
    for (name, index), result in zip(ports.items(), results, strict=True):
        if not isinstance(result, Value):
            raise UnsupportedError("on resource tensors")
        if not carried.write(signature, name, graph.tensors[index], result):
            outputs.append(terminal(name, index, result.shape))
            body.moves.append((outputs[-1].value, result))
    body.moves += context.state.moves(context.state.written)
    context.state.written = {}
    return Function(signature.key, signature.subgraph, inputs, outputs, body, carried.terminals(signature))


def _refusal(context: Context) -> UnsupportedError:
    parts = []
    for what, positions in context.refused.items():
        more = len(positions) - MAX_POSITIONS
        parts.append(f"{what} at {', '.join([*positions][:MAX_POSITIONS])}" + (f" and {more} more" if more > 0 else ""))
    fix = "With fallback=True (--fallback), LiteRT runs such ops on the CPU; custom_ops= defines custom ones"
    if context.fallback or any(what.startswith("the model's") for what in context.refused):
        fix = "Export the model without these: inputs, outputs and state must be numeric, and state of a fixed shape"
    return UnsupportedError(f"gpucache cannot run {'; '.join(parts)}. {fix}")
