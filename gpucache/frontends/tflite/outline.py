"""What a .tflite file says of its signatures and tensors before anything is lowered or compiled."""

from gpucache.frontends.tflite.file import model as tflite
from gpucache.frontends.tflite.file.model import DTYPES
from gpucache.frontends.tflite.ports import catalog, chosen_signatures, port_names
from gpucache_schema import Catalog, Port, Signature


def outline(model: tflite.Model, key: str) -> tuple[tuple[Signature, ...], Catalog]:
    """Named and ordered as in the compiled model, with the file's own shapes. They have no steps and no memory."""
    listed = catalog(model, {})
    tensors = {(tensor.subgraph, tensor.index): tensor for tensor in listed.tensors}

    def ports(signature: tflite.Signature, kind: str) -> tuple[Port, ...]:
        named = {name: tensors.get((signature.subgraph, n)) for name, n in port_names(model, signature, kind).items()}
        return tuple(Port(name, t.index, t.descriptor, -1, tensor_name=t.name) for name, t in named.items() if t)

    chosen = chosen_signatures(model, key)
    return tuple(Signature(s.key, s.subgraph, ports(s, "input"), ports(s, "output"), ()) for s in chosen), listed


def inner_tensors(model: tflite.Model, key: str) -> dict[int, str]:
    """The numeric results of the first signature's ops, in order, each with its op's name and position.

    Weights that an op only unpacks are left out.
    """
    graph = model.subgraphs[chosen_signatures(model, key)[0].subgraph]
    weights = {index for index, tensor in enumerate(graph.tensors) if tensor.data is not None}
    for operator in graph.operators:
        if operator.name in ("DENSIFY", "DEQUANTIZE") and weights.issuperset(operator.inputs):
            weights.update(operator.outputs)
    return {
        index: f"{operator.name} #{position}"
        for position, operator in enumerate(graph.operators)
        for index in operator.outputs
        if graph.tensors[index].type in DTYPES and index not in weights
    }
