"""Hands the ops that the device cannot run to LiteRT, as host steps that each hold a small model."""

import copy
from dataclasses import dataclass, replace

import numpy as np

from gpucache.compiler.ir import Value
from gpucache.compiler.ir.primitives import Host
from gpucache.compiler.nn.counts import DataDependent
from gpucache.compiler.sizes import Symbolic, Undecided
from gpucache.errors import UnsupportedError
from gpucache.frontends.tflite.file.model import DTYPES, Model, Operator, Subgraph
from gpucache.frontends.tflite.file.options import called_subgraphs
from gpucache.frontends.tflite.file.packing import pack
from gpucache.frontends.tflite.lowering.frame import Frame
from gpucache.frontends.tflite.lowering.types import dtype_of
from gpucache.host.litert import output_shapes
from gpucache_schema import Arguments, DataObject, TensorDescriptor


@dataclass(frozen=True, order=True)
class _Deferred:
    order: int
    origin: str
    operator: Operator


class Fallback:
    """An op waits here until something needs its result, so that neighbours share one host step."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.producers: dict[int, _Deferred] = {}
        self.varying: set[int] = set()
        """Tensors whose shapes depend on data. Their consumers stay on the host too."""

    def check_inputs(self, operator: Operator) -> None:
        if self.varying.intersection(operator.inputs):
            raise DataDependent("the shape of an input depends on data")

    def defer(self, operator: Operator, origin: str, reason: UnsupportedError) -> bool:
        """False if the op cannot leave the device, because it shares state with it or LiteRT cannot run it."""
        frame, tensors = self.frame, self.frame.graph.tensors
        inside = [op for graph in _reachable(frame.context.model, [operator]).values() for op in graph.operators]
        if any(op.name.endswith("_VARIABLE") for op in (operator, *inside)):
            return False
        if any(tensors[n].variable for n in operator.inputs if n >= 0):
            return False
        operands = (x for n in operator.inputs if isinstance(x := frame.values.get(n), Value))
        if varying := [size for x in operands for size in x.shape if isinstance(size, Symbolic)]:
            raise Undecided(varying[0], f"{reason}, and the fallback takes only fixed shapes")
        for index in operator.outputs:
            frame.values.pop(index, None)
            frame.pending[index] = self.compute
            self.producers[index] = _Deferred(frame.context.steps, origin, operator)
            open_shape = -1 in tensors[index].shape_signature or operator.name in ("WHERE", "UNIQUE")
            if isinstance(reason, DataDependent) and open_shape:
                self.varying.add(index)
        return True

    def compute(self, index: int) -> None:
        """Add the host step that makes this tensor, with all the waiting ops that lead to it."""
        frame, builder, tensors = self.frame, self.frame.context.builder, self.frame.graph.tensors
        if not self._fits_device(index):
            raise UnsupportedError(f"tensor {tensors[index].name!r} has no fixed shape and numeric type")
        group = self._leading_to(index)
        operators = [deferred.operator for deferred in group]
        made = [n for op in operators for n in op.outputs]
        read = sorted({n for op in operators for n in op.inputs if n >= 0}.difference(made))
        known = {n: frame.read(n) for n in read if n in frame.values or tensors[n].data is None}
        inputs = [n for n, value in known.items() if value.data is None]
        outputs = [n for n in made if self._fits_device(n) and n not in frame.values]

        graph, places = Subgraph(), {n: place for place, n in enumerate(read + made)} | {-1: -1}
        graph.tensors = [tensors[n] for n in read + made]
        for n, value in known.items():
            data = None if value.data is None else np.ascontiguousarray(value.data).reshape(-1).view(np.uint8)
            graph.tensors[places[n]] = replace(tensors[n], shape=tuple(map(int, value.shape)), data=data, sparsity=None)
        graph.inputs, graph.outputs = [places[n] for n in inputs], [places[n] for n in outputs]
        if any(op.name == "HASHTABLE" for op in operators):
            operators = [op for op in frame.graph.operators if op.name == "CALL_ONCE"] + operators
        for op in operators:
            reads, writes = (tuple(places[n] for n in side) for side in (op.inputs, op.outputs))
            graph.operators.append(replace(op, inputs=reads, outputs=writes, intermediates=()))
        packed = pack(_with_callees(graph, frame.context.model))

        origin, builder.origin = builder.origin, ", ".join(deferred.origin for deferred in group)
        shapes = output_shapes(packed, builder.origin)
        results = [builder.placeholder(dtype_of(tensors[n]), shape) for n, shape in zip(outputs, shapes, strict=True)]
        arguments = Arguments(objects=(DataObject("model", TensorDescriptor.of(np.frombuffer(packed, np.uint8))),))
        builder.add(Host("litert", arguments), [known[n] for n in inputs], results)
        builder.origin = origin
        for n, result in zip(outputs, results, strict=True):
            frame.bind(n, result)

    def _fits_device(self, index: int) -> bool:
        return index not in self.varying and self.frame.graph.tensors[index].type in DTYPES

    def _leading_to(self, index: int) -> list[_Deferred]:
        group: dict[int, _Deferred] = {}
        wanted = [index]
        while wanted:
            deferred = self.producers.get(tensor := wanted.pop())
            if deferred and tensor not in self.frame.values and deferred.order not in group:
                group[deferred.order] = deferred
                wanted += deferred.operator.inputs
        return sorted(group.values())


def _reachable(model: Model, operators: list[Operator]) -> dict[int, Subgraph]:
    found: dict[int, Subgraph] = {}
    operators = list(operators)
    while operators:
        for index in set(called_subgraphs(operators.pop().options).values()) - found.keys():
            found[index] = model.subgraphs[index]
            operators += found[index].operators
    return found


def _with_callees(main: Subgraph, model: Model) -> Model:
    """A model of `main` and the subgraphs that it calls, renumbered."""
    callees = _reachable(model, main.operators)
    places = {index: place for place, index in enumerate(callees, 1)}

    def renumbered(op: Operator) -> Operator:
        options = copy.copy(op.options)
        for field, index in called_subgraphs(options).items():
            setattr(options, field, places[index])
        return replace(op, options=options)

    return Model([replace(g, operators=[*map(renumbered, g.operators)]) for g in (main, *callees.values())])
