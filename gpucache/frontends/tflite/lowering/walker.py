"""Lowers a subgraph op by op, and collects those that cannot be lowered."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from gpucache.compiler.ir import Value
from gpucache.compiler.nn import require
from gpucache.compiler.sizes import Shape, Undecided
from gpucache.errors import ModelError, PinnedError, UnsupportedError
from gpucache.frontends.tflite.file.model import CONSTANT_DTYPES, Operator
from gpucache.frontends.tflite.lowering.context import Context
from gpucache.frontends.tflite.lowering.fallback import Fallback
from gpucache.frontends.tflite.lowering.frame import Frame
from gpucache.frontends.tflite.lowering.op import Op
from gpucache.frontends.tflite.lowering.registry import RULES
from gpucache.frontends.tflite.lowering.state import TensorValue
from gpucache.frontends.tflite.lowering.types import dtype_of


def call(
    context: Context, index: int, inputs: Sequence[TensorValue | None], kept: Sequence[int] = ()
) -> list[TensorValue]:
    """Lower a subgraph in place. Returns its outputs, then the tensors `kept`."""
    context.count_step()
    origin, frame = context.builder.origin, Frame(context, index, inputs)
    host = Fallback(frame)
    try:
        for position, operator in enumerate(frame.graph.operators):
            _lower(frame, host, operator, f"#{position}" + (f" of subgraph {index}" if index else ""))
        return [frame.get(tensor) for tensor in (*frame.graph.outputs, *kept)]
    finally:
        context.builder.origin = origin


def _lower(frame: Frame, host: Fallback, operator: Operator, position: str) -> None:
    context = frame.context
    context.count_step()
    context.builder.origin = origin = f"{operator.name} {position}"
    try:
        host.check_inputs(operator)
        results = _apply(Op(frame, operator, partial(call, context)))
        require(len(results) == len(operator.outputs), f"it has {len(results)} outputs")
        for index, result in zip(operator.outputs, results, strict=True):
            frame.bind(index, result)
    except UnsupportedError as error:
        if context.strict or isinstance(error, PinnedError):
            raise
        if reason := _defer(host, operator, origin, error):
            context.refuse(f"{_printable(operator.name)} ({reason})", position)
            _assume_outputs(frame, operator)
    except (ValueError, TypeError, IndexError, ArithmeticError) as error:
        if not context.refused:  # After a refusal the shapes are guesses, and may well not fit.
            inputs = [frame.graph.tensors[index] for index in operator.inputs[:8] if index >= 0]
            shapes = [list(context.shapes.get(tensor, tensor.shape)) for tensor in inputs]
            problem = error if isinstance(error, ModelError) else f"its inputs and options do not fit ({error})"
            raise ModelError(f"{_printable(origin)}, with inputs of shapes {shapes}: {problem}") from error
        _assume_outputs(frame, operator)


def _defer(host: Fallback, operator: Operator, origin: str, error: UnsupportedError) -> UnsupportedError | None:
    """Leave an op to the host, or give the reason to refuse it. Raises PinnedError if a range is what stops it."""
    context = host.frame.context
    try:
        if context.fallback and not isinstance(error, Undecided) and host.defer(operator, origin, error):
            return None
    except Undecided as undecided:
        error = undecided
    report_pin(context, origin, error)
    return error


def report_pin(context: Context, origin: str, error: UnsupportedError) -> None:
    """Raise PinnedError if the error comes from a range."""
    symbols = error.symbols if isinstance(error, Undecided) else []
    if symbols and not any(symbol.counted for symbol in symbols) and not context.refused:
        names = " and ".join(f"{symbol.name} ({symbol.low} to {symbol.high})" for symbol in symbols)
        raise PinnedError(f"{_printable(origin)} pins {names}: {error}. Give one size in place of the range") from error


def _apply(op: Op) -> Sequence[TensorValue]:
    is_custom, entry = op.operator.custom is not None, RULES.get(op.name)
    if is_custom and (custom := op.context.custom_ops.get(op.name)):
        declared: list[tuple[Any, Shape]] = [(dtype_of(tensor), tensor.shape) for tensor in op.outputs]
        shapes = [op.tensor(n).shape for n in range(len(op.operator.inputs))]
        return custom.build(op.b, op.inputs, declared, op.custom_options(), shapes)
    if entry is None or entry.custom != is_custom:
        raise UnsupportedError("an unknown custom op" if is_custom else "not supported")
    results = entry.rule(op)
    return [results] if isinstance(results, Value) else results


def _assume_outputs(frame: Frame, operator: Operator) -> None:
    """Go on with the declared shapes, only to find the other ops that cannot run."""
    for index in operator.outputs:
        tensor = frame.graph.tensors[index]
        if tensor.type in CONSTANT_DTYPES:
            frame.values[index] = Value(dtype_of(tensor), tensor.shape)


def _printable(name: str) -> str:
    return name if name.isprintable() else repr(name)
