"""A model whose inputs can be resized, and whose tensors are named by subgraph and index as in its file."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucache.api.model import Model
from gpucache.interpreter.details import tensor_details
from gpucache.interpreter.errors import StateError
from gpucache.interpreter.held_model import HeldModel, Outline
from gpucache.interpreter.variables import Place, Variables
from gpucache_runtime import InputError
from gpucache_schema import Signature, SourceTensor


class Engine:
    """As in LiteRT, each signature's subgraph is resized and allocated apart from the others."""

    _variables: Variables

    def __init__(self, held: HeldModel, compress: bool) -> None:
        self._held, self._compress = held, compress
        self._model: Model | None = None
        self._resized: dict[Place, tuple[int, ...]] = {}
        """The shapes that were asked for since the last allocation."""
        self._allocated: set[int] = set()
        """The subgraphs whose tensors have memory, apart from those that were resized."""
        self._arrays: dict[Place, NDArray[Any]] = {}
        """The host's memory. A variable has some once it is asked for, and then goes to and fro with every run."""
        if isinstance(opened := held.open(), Outline):
            self._outline = opened
        else:
            self._adopt(opened)

    @property
    def signatures(self) -> tuple[Signature, ...]:
        return self._outline.signatures

    @cached_property
    def tensors(self) -> dict[Place, SourceTensor]:
        return {(tensor.subgraph, tensor.index): tensor for tensor in self._outline.catalog().tensors}

    def details(self, subgraph: int, index: int) -> dict[str, Any]:
        return tensor_details(self._tensor(subgraph, index), self._shape((subgraph, index)), self._compress)

    def resize(self, subgraph: int, index: int, shape: tuple[int, ...], strict: bool = False) -> None:
        """Only an input's shape counts. Allocating gives every other tensor the shape that follows from those."""
        place = subgraph, index
        if place not in self._arrays and place not in self.tensors:
            raise StateError(f"tensor {index} cannot be resized, as the model has no such numeric tensor")
        if min(shape, default=0) < 0:
            raise StateError(f"tensor {index} cannot be resized to {list(shape)}: a size is negative")
        if strict:
            allowed = self.details(subgraph, index)["shape_signature"].tolist()
            if len(allowed) != len(shape) or any(a not in (-1, size) for a, size in zip(allowed, shape, strict=True)):
                raise StateError(f"a strict resize to {list(shape)} may change only the -1 axes of {allowed}")
        if shape != self._shape(place):
            self._resized[place] = shape

    def model(self, subgraph: int) -> Model:
        """The model with the shapes that this subgraph's inputs have now, loaded if need be."""
        shapes = self._input_shapes(subgraph)
        if self._model and shapes is None:
            return self._model
        model, previous = self._held.load(shapes), self._model
        lasting = {}
        if previous:
            with previous:
                self._upload_variables()
                lasting = self._variables.outside(subgraph)
                model.session.adopt_state(previous.session)
        self._adopt(model)
        self._variables.restore(lasting)
        self._download_variables()
        return model

    def allocate(self, subgraph: int) -> None:
        """As in LiteRT, the subgraph's variables start afresh if any of its tensors was resized."""
        model = self.model(subgraph)
        if self._is_resized(subgraph):
            self._upload_variables()
            lasting = self._variables.outside(subgraph)
            model.reset_variables()
            self._variables.restore(lasting)
            self._download_variables()
        self._resized = {place: shape for place, shape in self._resized.items() if place[0] != subgraph}
        self._allocated.add(subgraph)

    def array(self, subgraph: int, index: int) -> NDArray[Any]:
        """The host's memory of an input, an output, a variable or a kept tensor, or a constant's read-only value."""
        place = subgraph, index
        is_called = all(signature.subgraph != subgraph for signature in self.signatures)  # By a control flow op.
        if (self._allocated if is_called else subgraph in self._allocated) and place not in self._resized:
            if place not in self._arrays and place in self._variables.places:
                array = np.empty(self._shape(place), self._tensor(*place).descriptor.dtype.numpy)
                self._arrays[place] = _fill(array, self._variables.read(place))
            if place in self._arrays:
                return self._arrays[place]
        name = self._tensor(subgraph, index).name
        ports = [port.index for s in self.signatures if s.subgraph == subgraph for port in s.inputs + s.outputs]
        if index in ports or (tensor := self._held.file.subgraphs[subgraph].tensors[index]).variable:
            raise InputError(f"tensor {index} ({name!r}) has no memory yet; call allocate_tensors() first")
        if tensor.data is None:
            raise InputError(
                f"tensor {index} ({name!r}) stays on the device; "
                "pass experimental_preserve_all_tensors=True to read the results of inner ops"
            )
        from gpucache.frontends.tflite.file.constants import array_of

        return np.broadcast_to(array_of(tensor), tensor.shape)

    def set(self, subgraph: int, index: int, value: Any) -> None:
        target, value = self.array(subgraph, index), np.asarray(value)
        if not target.flags.writeable:
            raise InputError(f"tensor {index} is a constant, and cannot be set")
        if (value.dtype, value.shape) != (target.dtype, target.shape):
            raise InputError(
                f"tensor {index} ({self._tensor(subgraph, index).name!r}) takes {target.dtype} of shape "
                f"{list(target.shape)}, but was given {value.dtype} of shape {list(value.shape)}"
            )
        target[...] = value

    def invoke(self, chosen: Signature) -> None:
        subgraph = chosen.subgraph
        if not self._model or subgraph not in self._allocated or self._is_resized(subgraph):
            raise StateError("the model is not ready to be invoked; call allocate_tensors() first")
        session = self._model.session
        signature = next(signature for signature in session.model.signatures if signature.key == chosen.key)
        self._upload_variables()
        results = session.run(signature.key, [self._arrays[subgraph, port.index] for port in signature.inputs])
        for port, result in zip(signature.outputs, results, strict=True):
            self._arrays[subgraph, port.index][...] = result
        self._download_variables()

    def reset_variables(self) -> None:
        """Those of every subgraph."""
        main = self.signatures[0].subgraph
        if main in self._outline.stateful and not self._has_memory(main):
            raise StateError("the variables have no memory yet; call allocate_tensors() first")
        if self._model:
            self._model.reset_variables()
            self._download_variables()

    def close(self) -> None:
        if self._model:
            self._model.close()

    def _tensor(self, subgraph: int, index: int) -> SourceTensor:
        if (subgraph, index) not in self.tensors:
            raise InputError(f"subgraph {subgraph} has no numeric tensor with the index {index}")
        return self.tensors[subgraph, index]

    def _shape(self, place: Place) -> tuple[int, ...]:
        if place in self._resized:
            return self._resized[place]
        if place in self._arrays:
            return self._arrays[place].shape
        declared = self._tensor(*place).descriptor.shape
        if self._model and place in self._variables.places:  # Its op sizes it, and may see it in another shape.
            held = self._variables.shape(place)
            return declared if math.prod(declared) == math.prod(held) else held
        return declared

    def _is_resized(self, subgraph: int) -> bool:
        return any(place[0] == subgraph for place in self._resized)

    def _has_memory(self, subgraph: int) -> bool:
        """Whether all its variables have."""
        resized = (place for place in self._resized if place[0] == subgraph)
        return subgraph in self._allocated and not any(place in self._variables.places for place in resized)

    def _input_shapes(self, subgraph: int) -> dict[str, tuple[int, ...]] | None:
        """As `load` takes them. None if they are those of the outline."""
        shapes, changed = {}, False
        for signature in self.signatures:
            prefix = f"{signature.key}/" if len(self.signatures) > 1 else ""
            for port in signature.inputs:
                own = port.descriptor.shape
                shape = self._resized.get((subgraph, port.index), own) if signature.subgraph == subgraph else own
                shapes[prefix + port.name] = shape
                changed |= shape != own
        return shapes if changed else None

    def _upload_variables(self) -> None:
        for place in self._variables.places:
            if place in self._arrays:
                self._variables.write(place, self._arrays[place])

    def _download_variables(self) -> None:
        for place in self._variables.places:
            if place in self._arrays:
                _fill(self._arrays[place], self._variables.read(place))

    def _adopt(self, model: Model) -> None:
        """Inputs and outputs whose shape stays keep their memory."""
        self._model, self._outline = model, self._held.outline_of(model.compiled)
        self.__dict__.pop("tensors", None)
        self._variables = Variables(model.session, self._outline.catalog)
        old, self._arrays = self._arrays, {}
        for signature in model.compiled.signatures:
            for port in signature.inputs + signature.outputs:
                place, shape = (signature.subgraph, port.index), port.descriptor.shape
                fits = place in old and old[place].shape == shape
                self._arrays[place] = old[place] if fits else np.zeros(shape, port.descriptor.dtype.numpy)
        self._download_variables()


def _fill(array: NDArray[Any], stored: NDArray[Any]) -> NDArray[Any]:
    array[...] = stored.view(array.dtype).reshape(array.shape)
    return array
