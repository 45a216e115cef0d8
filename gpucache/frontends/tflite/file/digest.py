"""Names a model's architecture: all of it but what training changes."""

from blake3 import blake3

from gpucache.frontends.tflite.file.model import Model


def architecture(model: Model) -> str:
    """A digest of the ops, their options and wiring, and the tensors' types and shapes."""
    digest = blake3()
    for graph in model.subgraphs:
        tensors = [
            (t.type, t.shape, t.data is None, t.variable, t.quant and t.quant.scales.size) for t in graph.tensors
        ]
        digest.update(repr((graph.inputs, graph.outputs, tensors)).encode())
        for op in graph.operators:
            digest.update(repr((op.name, op.inputs, op.outputs, op.options and vars(op.options), op.custom)).encode())
    return digest.hexdigest()
