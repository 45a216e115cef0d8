"""Runs one signature by the names of its inputs."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucache.interpreter.engine import Engine
from gpucache_runtime import InputError
from gpucache_schema import Port, Signature


class SignatureRunner:
    """What `Interpreter.get_signature_runner` returns. A call resizes the inputs to the shapes that it has."""

    def __init__(self, engine: Engine, signature: Signature) -> None:
        self._engine, self._signature, self._subgraph = engine, signature, signature.subgraph
        self._inputs, self._outputs = indices(signature.inputs), indices(signature.outputs)

    def __call__(self, /, **inputs: Any) -> dict[str, NDArray[Any]]:
        if inputs.keys() != self._inputs.keys():
            key = self._signature.key
            raise InputError(f"the signature {key!r} takes {list(self._inputs)}, but was given {list(inputs)}")
        engine, subgraph = self._engine, self._subgraph
        for name, value in inputs.items():
            engine.resize(subgraph, self._inputs[name], np.shape(value))
        engine.allocate(subgraph)
        for name, value in inputs.items():
            engine.set(subgraph, self._inputs[name], value)
        engine.invoke(self._signature)
        return {name: engine.array(subgraph, index).copy() for name, index in self._outputs.items()}

    def get_input_details(self) -> dict[str, dict[str, Any]]:
        return {name: self._engine.details(self._subgraph, index) for name, index in self._inputs.items()}

    def get_output_details(self) -> dict[str, dict[str, Any]]:
        return {name: self._engine.details(self._subgraph, index) for name, index in self._outputs.items()}


def indices(ports: Iterable[Port]) -> dict[str, int]:
    """The tensors by name, in LiteRT's order."""
    return dict(sorted((port.name, port.index) for port in ports))
