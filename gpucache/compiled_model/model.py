"""LiteRT's CompiledModel, method for method."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self, TypeVar

import numpy as np

from gpucache.api.report import Report
from gpucache.compiled_model.buffers import TensorBuffer
from gpucache.compiled_model.options import Environment, HardwareAccelerator, Options, check_accelerators
from gpucache.compiled_model.running import Use, run
from gpucache.containers.reading import ModelSource
from gpucache.errors import ModelError, OptionError
from gpucache.interpreter.engine import Engine
from gpucache.interpreter.errors import PrepareError, StateError
from gpucache.interpreter.held_model import HeldModel
from gpucache_runtime import InputError
from gpucache_schema import Port, Signature, TensorDescriptor

UNNAMED = "<placeholder signature>"
"""LiteRT's key for the main subgraph of a file without signatures."""
HOST_MEMORY = 1
"""LiteRT's number for the one kind of buffer that a caller can bring."""

T = TypeVar("T")


class CompiledModel:
    """`ai_edge_litert.compiled_model.CompiledModel` on a device. It also takes the options of `gpucache.load`.

    A model whose file leaves a size open is loaded when its outputs are first needed, for the shapes that its inputs
    have then. Any other is loaded at once. One thread at a time may use it.
    """

    def __init__(self, source: ModelSource, environment: Environment | None, load: Mapping[str, Any]) -> None:
        self.environment = environment or Environment.create()
        try:
            held = HeldModel(source, load, keep_all=False)
            self._engine = Engine(held, compress=False)
        except ModelError as error:
            raise PrepareError(*error.args) from error
        self._signatures = _in_the_files_order(self._engine.signatures, held)
        self._last_inputs: dict[tuple[str, str], TensorBuffer] = {}
        first = self._signatures[0]
        if not any(-1 in self._details(first, port)["shape_signature"] for port in first.inputs):
            self._engine.allocate(first.subgraph)

    @classmethod
    def from_file(
        cls,
        model_path: str | os.PathLike[str],
        hardware_accel: HardwareAccelerator | None = None,
        environment: Environment | None = None,
        options: Options | None = None,
        **load: Any,
    ) -> Self:
        check_accelerators(hardware_accel, options)
        return cls(os.path.abspath(model_path), environment, load)

    @classmethod
    def from_buffer(
        cls,
        model_data: bytes,
        hardware_accel: HardwareAccelerator | None = None,
        environment: Environment | None = None,
        options: Options | None = None,
        **load: Any,
    ) -> Self:
        check_accelerators(hardware_accel, options)
        return cls(model_data, environment, load)

    @property
    def report(self) -> Report:
        """What the load for the current shapes did."""
        return self._engine.model(self._signatures[0].subgraph).report

    def is_fully_accelerated(self) -> bool:
        return not self.report.host_ops

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {signature.key or UNNAMED: _names(signature) for signature in self._signatures}

    def get_signature_by_index(self, index: int) -> dict[str, Any]:
        signature = self._numbered(index)
        return {"key": signature.key or UNNAMED, **_names(signature)}

    def get_num_signatures(self) -> int:
        return len(self._signatures)

    def get_signature_index(self, key: str) -> int:
        """-1 if there is none. An empty key stands for the first."""
        return next((n for n, each in enumerate(self._signatures) if key in ("", each.key or UNNAMED)), -1)

    def get_input_tensor_details(self, signature_key: str) -> dict[str, dict[str, Any]]:
        signature = self._named(signature_key)
        return {port.name: _summary(self._details(signature, port)) for port in signature.inputs}

    def get_output_tensor_details(self, signature_key: str) -> dict[str, dict[str, Any]]:
        signature = self._named(signature_key)
        self._engine.allocate(signature.subgraph)
        return {port.name: _summary(self._details(signature, port)) for port in signature.outputs}

    def get_input_buffer_requirements(self, input_index: int, signature_index: int = 0) -> dict[str, Any]:
        signature = self._numbered(signature_index)
        return _requirements(self._descriptor(signature, _at(signature.inputs, input_index, "input")))

    def get_output_buffer_requirements(self, output_index: int, signature_index: int = 0) -> dict[str, Any]:
        signature = self._numbered(signature_index)
        return _requirements(self._output_descriptor(signature, _at(signature.outputs, output_index, "output")))

    def create_input_buffers(self, signature_index: int) -> list[TensorBuffer]:
        signature = self._numbered(signature_index)
        return [_new_buffer(self._descriptor(signature, port)) for port in signature.inputs]

    def create_output_buffers(self, signature_index: int) -> list[TensorBuffer]:
        signature = self._numbered(signature_index)
        return [_new_buffer(self._output_descriptor(signature, port)) for port in signature.outputs]

    def create_input_buffer_by_name(self, signature_key: str, input_name: str) -> TensorBuffer:
        signature = self._named(signature_key)
        return _new_buffer(self._descriptor(signature, _called(signature.inputs, input_name)))

    def create_output_buffer_by_name(self, signature_key: str, output_name: str) -> TensorBuffer:
        signature = self._named(signature_key)
        return _new_buffer(self._output_descriptor(signature, _called(signature.outputs, output_name)))

    def resize_input_tensor(
        self, input_index: int, dims: Sequence[int], signature_index: int = 0, strict: bool = True
    ) -> None:
        """`strict` allows only the axes that the file leaves open. Buffers keep their sizes, so create new ones."""
        signature, shape = self._numbered(signature_index), tuple(map(int, dims))
        port = _at(signature.inputs, input_index, "input")
        if not shape:
            raise StateError(f"{port.name!r} cannot be resized to a scalar")
        self._engine.resize(signature.subgraph, port.index, shape, strict)

    def resize_input_tensor_by_name(
        self, signature_key: str, input_name: str, dims: Sequence[int], strict: bool = True
    ) -> None:
        inputs = {key: names["inputs"] for key, names in self.get_signature_list().items()}
        if input_name not in inputs.get(signature_key, ()):
            raise OptionError(f"there is no input {input_name!r} of {signature_key!r}; the model has {inputs}")
        position = inputs[signature_key].index(input_name)
        self.resize_input_tensor(position, dims, self.get_signature_index(signature_key), strict)

    def run_by_index(
        self, signature_index: int, input_buffers: Sequence[TensorBuffer], output_buffers: Sequence[TensorBuffer]
    ) -> None:
        """Run, and wait. An input's buffer of another shape resizes it, on the axes that the file leaves open."""
        signature, engine = self._numbered(signature_index), self._engine
        wanted, given = (len(signature.inputs), len(signature.outputs)), (len(input_buffers), len(output_buffers))
        if given != wanted:
            raise StateError("the signature has {} inputs and {} outputs, not {} and {}".format(*wanted, *given))
        for port, buffer in zip(signature.inputs, input_buffers, strict=True):
            if buffer.shape != self._descriptor(signature, port).shape:
                engine.resize(signature.subgraph, port.index, buffer.shape, strict=True)
            self._last_inputs[signature.key, port.name] = buffer
        engine.allocate(signature.subgraph)
        inputs, outputs = (
            [Use(buffer, x.name, self._descriptor(signature, x)) for x, buffer in zip(ports, buffers, strict=True)]
            for ports, buffers in ((signature.inputs, input_buffers), (signature.outputs, output_buffers))
        )
        run(engine.model(signature.subgraph), signature.key, inputs, outputs)

    def run_by_name(
        self, signature_key: str, input_map: Mapping[str, TensorBuffer], output_map: Mapping[str, TensorBuffer]
    ) -> None:
        """An input that is left out keeps the buffer of the last run."""
        signature = self._named(signature_key)
        inputs = [input_map.get(x.name) or self._last_inputs.get((signature.key, x.name)) for x in signature.inputs]
        outputs = [output_map.get(port.name) for port in signature.outputs]
        ports = zip(signature.inputs + signature.outputs, inputs + outputs, strict=True)
        if missing := [port.name for port, buffer in ports if buffer is None]:
            raise StateError(f"there is no buffer for {', '.join(map(repr, missing))}")
        self.run_by_index(self.get_signature_index(signature_key), [*filter(None, inputs)], [*filter(None, outputs)])

    def close(self) -> None:
        """Free the model's device memory now. Its buffers stay usable."""
        self._last_inputs.clear()
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _numbered(self, index: int) -> Signature:
        return _at(self._signatures, index, "signature")

    def _named(self, key: str) -> Signature:
        if (index := self.get_signature_index(key)) < 0:
            raise StateError(f"the model has no signature {key!r}; it has {list(self.get_signature_list())}")
        return self._signatures[index]

    def _details(self, signature: Signature, port: Port) -> dict[str, Any]:
        return self._engine.details(signature.subgraph, port.index)

    def _descriptor(self, signature: Signature, port: Port) -> TensorDescriptor:
        return self._engine.descriptor(signature.subgraph, port.index)

    def _output_descriptor(self, signature: Signature, port: Port) -> TensorDescriptor:
        self._engine.allocate(signature.subgraph)
        return self._descriptor(signature, port)


def _in_the_files_order(signatures: Sequence[Signature], held: HeldModel) -> list[Signature]:
    """A compiled model has its main subgraph first, also where the file gives that no signature or a later one."""
    named = [signature for signature in signatures if signature.key] or list(signatures)
    if len(named) > 1:
        with suppress(InputError):  # Without the .tflite file, that order has to do.
            keys = [signature.key for signature in held.file.signatures]
            named.sort(key=lambda signature: keys.index(signature.key))
    return named


def _at(items: Sequence[T], index: int, kind: str) -> T:
    if not 0 <= index < len(items):
        raise StateError(f"there is no {kind} {index}, but only {len(items)}")
    return items[index]


def _called(ports: Sequence[Port], name: str) -> Port:
    if port := next((port for port in ports if port.name == name), None):
        return port
    raise StateError(f"the signature has no {name!r} among {[port.name for port in ports]}")


def _names(signature: Signature) -> dict[str, list[str]]:
    return {"inputs": [port.name for port in signature.inputs], "outputs": [port.name for port in signature.outputs]}


def _summary(details: dict[str, Any]) -> dict[str, Any]:
    dtype, shape = np.dtype(details["dtype"]).name, details["shape"].tolist()
    return {"name": details["name"], "index": details["index"], "dtype": dtype, "shape": shape}


def _requirements(descriptor: TensorDescriptor) -> dict[str, Any]:
    return {"buffer_size": descriptor.nbytes, "supported_types": [HOST_MEMORY]}


def _new_buffer(descriptor: TensorDescriptor) -> TensorBuffer:
    return TensorBuffer(np.zeros(descriptor.shape, descriptor.dtype.numpy))
