"""What a .tflite file says of its signatures and tensors before anything is lowered or compiled."""

from gpucache.compiler import tflite
from gpucache.compiler.ops.signatures import _chosen, _descriptor, _ports
from gpucache.compiler.tflite.model import CONSTANT_DTYPES, DTYPES
from gpucache_schema import Catalog, Port, Signature, SourceTensor


def outline(model: tflite.Model, key: str) -> tuple[tuple[Signature, ...], Catalog]:
    """Named and ordered as in the compiled model, with the file's own shapes. They have no steps and no memory."""
    tensors = {
        (subgraph, index): SourceTensor(t.name, subgraph, index, _descriptor(t, t.shape), t.shape_signature or t.shape)
        for subgraph, graph in enumerate(model.subgraphs)
        for index, t in enumerate(graph.tensors)
        if t.type in CONSTANT_DTYPES
    }

    def ports(signature: tflite.Signature, kind: str) -> tuple[Port, ...]:
        named = {name: tensors.get((signature.subgraph, n)) for name, n in _ports(model, signature, kind).items()}
        return tuple(Port(name, t.index, t.descriptor, -1, tensor_name=t.name) for name, t in named.items() if t)

    signatures = (Signature(s.key, s.subgraph, ports(s, "input"), ports(s, "output"), ()) for s in _chosen(model, key))
    return tuple(signatures), Catalog(tuple(tensors.values()))


def inner_tensors(model: tflite.Model, key: str) -> dict[int, str]:
    """The numeric results of the first signature's ops, in order, each with its op's name and position."""
    graph = model.subgraphs[_chosen(model, key)[0].subgraph]
    return {
        index: f"{operator.name} #{position}"
        for position, operator in enumerate(graph.operators)
        for index in operator.outputs
        if graph.tensors[index].type in DTYPES
    }
