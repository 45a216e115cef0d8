"""Outputs that become the inputs of the next run. Each pair is a variable, which is named after its input."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpucache.compiler.ir.graph import Terminal, Value
from gpucache.compiler.sizes import Shape, is_fixed
from gpucache.errors import OptionError
from gpucache.frontends.tflite.file.model import Signature, Tensor
from gpucache.frontends.tflite.lowering.context import Context
from gpucache.frontends.tflite.lowering.state import CarriedKey
from gpucache.frontends.tflite.lowering.types import dtype_of
from gpucache.frontends.tflite.ports import chosen_signatures, describe, port_names
from gpucache_schema import Carry


class _Port(NamedTuple):
    signature: str
    name: str
    tensor: Tensor


class Carried:
    """Pairs are looked for in all of the file's signatures, so one alone carries what it would among the others."""

    def __init__(self, context: Context, asked: Sequence[Carry], shapes: Mapping[Tensor, Shape]) -> None:
        self._context, self._shapes = context, shapes
        self._inputs: dict[tuple[str, str], str] = {}
        """By a signature's key and a port's name: the name of the variable. So is `_outputs`."""
        self._outputs: dict[tuple[str, str], str] = {}
        self._first: dict[str, _Port] = {}
        """For each variable, the input that gives it its type and shape."""
        inputs, outputs = (self._ports(kind) if asked else [] for kind in ("input", "output"))
        for pair in _alike(inputs, outputs) if list(asked) == [Carry()] else asked:
            readers = sorted(_named(inputs, pair.input, "input"), key=lambda port: port.tensor not in shapes)
            writers = _named(outputs, pair.output, "output")
            first = self._first.setdefault(readers[0].name, readers[0])
            self._inputs |= {(port.signature, port.name): first.name for port in readers}
            self._outputs |= {(port.signature, port.name): first.name for port in writers}

    def read(self, signature: Signature, name: str, tensor: Tensor) -> Value | None:
        """What the input holds, if it is carried."""
        if (variable := self._inputs.get((signature.key, name))) is None:
            return None
        value = Value(dtype_of(tensor), self._shapes.get(tensor, tensor.shape))
        key = self._checked(variable, f"the input {name!r} of {signature.key!r}", tensor, value)
        return self._context.state.read(key)

    def write(self, signature: Signature, name: str, tensor: Tensor, value: Value) -> bool:
        """Whether the output is carried."""
        if (variable := self._outputs.get((signature.key, name))) is None:
            return False
        key = self._checked(variable, f"the output {name!r}", tensor, value)
        if key in self._context.state.written:
            raise OptionError(f"two outputs of one signature cannot both be carried into {variable!r}")
        self._context.state.write(key, value)
        return True

    def terminals(self, signature: Signature) -> list[Terminal]:
        """The variables that a signature has read or written, each as its input."""
        used = (name for (key, _), name in [*self._inputs.items(), *self._outputs.items()] if key == signature.key)
        terminals = []
        for name in dict.fromkeys(used):
            value, tensor = self._context.state.variables[CarriedKey(name)].value, self._first[name].tensor
            terminals.append(Terminal(value, name, -1, describe(tensor, tuple(map(int, value.shape))), tensor.name))
        return terminals

    def _ports(self, kind: str) -> list[_Port]:
        model = self._context.model
        return [
            _Port(signature.key, name, model.subgraphs[signature.subgraph].tensors[index])
            for signature in chosen_signatures(model, "")
            for name, index in port_names(model, signature, kind).items()
        ]

    def _checked(self, variable: str, what: str, tensor: Tensor, value: Value) -> CarriedKey:
        """Declares the variable. Raises OptionError if the tensor and its value are not like it."""
        first = self._first[variable].tensor
        shape = self._shapes.get(first, first.shape)
        if not is_fixed(shape):
            raise OptionError(f"{variable!r} is carried, so its shape cannot have a range")
        if (tensor.type, value.shape) != (first.type, shape):
            own, wanted = f"{tensor.type.lower()}{list(value.shape)}", f"{first.type.lower()}{list(shape)}"
            raise OptionError(f"{what} is {own}, so it cannot be carried as {variable!r}, which is {wanted}")
        if describe(tensor, ()) != describe(first, ()):
            raise OptionError(f"{what} cannot be carried as {variable!r}, as they are quantized differently")
        self._context.state.declare(CarriedKey(variable), value.dtype, shape, variable)
        return CarriedKey(variable)


def _alike(inputs: Sequence[_Port], outputs: Sequence[_Port]) -> list[Carry]:
    given, returned = (dict.fromkeys(port.name for port in ports) for ports in (inputs, outputs))
    if pairs := [Carry(name, name) for name in given if name in returned]:
        return pairs
    raise OptionError(
        f"no output has the name of an input; give carry={{output: input}}, from {list(returned)} and {list(given)}"
    )


def _named(ports: Sequence[_Port], name: str, kind: str) -> list[_Port]:
    """By their own names, or else by their tensors'."""
    if found := [port for port in ports if port.name == name] or [port for port in ports if port.tensor.name == name]:
        return found
    names = list(dict.fromkeys(port.name for port in ports))
    raise OptionError(f"carry takes {{output: input}}, and the model has no {kind} {name!r}; its {kind}s are {names}")
