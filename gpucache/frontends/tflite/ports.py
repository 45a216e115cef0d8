"""Chooses a model's signatures, and names and describes their inputs, outputs and tensors."""

from collections.abc import Mapping, Sequence

from gpucache.errors import OptionError
from gpucache.frontends.tflite.file.checks import MAX_RANK
from gpucache.frontends.tflite.file.model import CONSTANT_DTYPES, Model, Signature, Tensor
from gpucache_schema import Catalog, DataType, InputShape, Quantization, Recipe, SourceTensor, TensorDescriptor


def chosen_signatures(model: Model, key: str) -> list[Signature]:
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


def port_names(model: Model, signature: Signature, kind: str, extra: Sequence[int] = ()) -> dict[str, int]:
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
    if kind == "output":
        for index, aliases in names.items():
            for name in aliases:
                add(name, index)
    for index in extra:
        add(graph.tensors[index].name, index)
    return ports


def input_shapes(model: Model, signatures: list[Signature], recipe: Recipe) -> dict[Tensor, InputShape]:
    inputs = [
        (signature.key, name, model.subgraphs[signature.subgraph].tensors[index])
        for signature in signatures
        for name, index in port_names(model, signature, "input").items()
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
        shapes.update(dict.fromkeys(named, wanted))
    return shapes


def changed_shapes(model: Model, shapes: Sequence[InputShape]) -> tuple[InputShape, ...]:
    """Those that do not just repeat the file's own."""
    main = model.subgraphs[0]
    inputs = [(name, model.subgraphs[s.subgraph].tensors[n]) for s in model.signatures for name, n in s.inputs.items()]
    inputs += [(main.tensors[n].name, main.tensors[n]) for n in main.inputs]
    only = len(main.inputs) == 1 and all(len(signature.inputs) == 1 for signature in model.signatures)

    def own(wanted: str) -> set[tuple[int, ...]]:
        return {tensor.shape for name, tensor in inputs if wanted in (name, tensor.name) or (only and not wanted)}

    return tuple(shape for shape in shapes if shape.ranges or own(shape.name) != {shape.shape})


def describe(tensor: Tensor, shape: tuple[int, ...]) -> TensorDescriptor:
    quant, quantization = tensor.quant, None
    if quant and quant.block:
        quantization = Quantization((), (), block_size=quant.block)
    elif quant:
        quantization = Quantization(tuple(quant.scales.tolist()), tuple(quant.zeros.tolist()), quant.axis)
    return TensorDescriptor(DataType.of(CONSTANT_DTYPES[tensor.type]), shape, quantization=quantization)


def catalog(model: Model, shapes: Mapping[Tensor, tuple[int, ...]]) -> Catalog:
    """Every numeric tensor. Those that are not in `shapes` have the shape that the file declares."""
    entries = []
    for subgraph, graph in enumerate(model.subgraphs):
        for index, tensor in enumerate(graph.tensors):
            if tensor.type in CONSTANT_DTYPES:
                shape = shapes.get(tensor, tensor.shape)
                descriptor = describe(tensor, shape)
                entries.append(SourceTensor(tensor.name, subgraph, index, descriptor, tensor.shape_signature or shape))
    return Catalog(tuple(entries))
