"""Checks that the parts of a model refer to each other soundly."""

import math
from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter

from gpucache.errors import ModelError
from gpucache.frontends.tflite.file.constants import stored_size
from gpucache.frontends.tflite.file.model import CONSTANT_DTYPES, Model, Tensor
from gpucache.frontends.tflite.file.options import called_subgraphs

MAX_RANK = 16
MAX_NESTING = 32
MAX_OPS = 1 << 18
MAX_DECLARED_ELEMENTS = 1 << 40


def check_tensor(tensor: Tensor) -> None:
    shape = tensor.shape
    if max(len(shape), len(tensor.shape_signature)) > MAX_RANK:
        raise ModelError(f"tensor {tensor.name!r} has more than {MAX_RANK} axes")
    if min(shape, default=0) < 0 or math.prod(size or 1 for size in shape) > MAX_DECLARED_ELEMENTS:
        raise ModelError(f"tensor {tensor.name!r} has the impossible shape {list(shape)}")
    if tensor.data is not None and tensor.sparsity is None and tensor.type in CONSTANT_DTYPES:
        needed = stored_size(tensor.type, math.prod(shape))
        if tensor.data.size < needed:
            raise ModelError(f"tensor {tensor.name!r} needs {needed} bytes, but the file holds {tensor.data.size}")


def check_model(model: Model) -> None:
    if not model.subgraphs:
        raise ModelError("the model has no subgraph")
    calls: dict[int, list[int]] = {}
    for index, graph in enumerate(model.subgraphs):
        calls[index] = []
        _check_indices(f"subgraph {index}", "tensor", graph.inputs + graph.outputs, len(graph.tensors))
        for position, op in enumerate(graph.operators):
            used = (*(n for n in op.inputs if n != -1), *op.outputs, *op.intermediates)
            _check_indices(f"op #{position} of subgraph {index}", "tensor", used, len(graph.tensors))
            calls[index].extend(called_subgraphs(op.options).values())
        _check_indices(f"subgraph {index}", "subgraph", calls[index], len(model.subgraphs))
    for signature in model.signatures:
        owner, used = f"signature {signature.key!r}", (*signature.inputs.values(), *signature.outputs.values())
        _check_indices(owner, "subgraph", [signature.subgraph], len(model.subgraphs))
        _check_indices(owner, "tensor", used, len(model.subgraphs[signature.subgraph].tensors))
    if len({signature.key for signature in model.signatures}) < len(model.signatures):
        raise ModelError("the model is damaged: two signatures have the same key")
    _check_nesting(model, calls)


def _check_indices(owner: str, kind: str, indices: Iterable[int], count: int) -> None:
    for index in indices:
        if not 0 <= index < count:
            raise ModelError(f"the model is damaged: {owner} names {kind} {index}, but there are {count}")


def _check_nesting(model: Model, calls: dict[int, list[int]]) -> None:
    depths: dict[int, int] = {}
    sizes: dict[int, int] = {}
    try:
        for index in TopologicalSorter(calls).static_order():
            depths[index] = max((depths[callee] + 1 for callee in calls[index]), default=0)
            sizes[index] = len(model.subgraphs[index].operators) + sum(sizes[callee] for callee in calls[index])
    except CycleError as error:
        raise ModelError(f"subgraph {error.args[1][0]} calls itself, directly or through others") from None
    if max(depths.values()) > MAX_NESTING:
        raise ModelError(f"the model's subgraphs are nested more than {MAX_NESTING} deep")
    if max(sizes.values()) > MAX_OPS:
        raise ModelError(f"the model has more than {MAX_OPS} ops once its subgraphs are written out in place")
