"""A model whose inputs can be resized, and whose tensors are named by subgraph and index as in its file."""

import math
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucache.api.model import Model
from gpucache.interpreter.details import tensor_details
from gpucache.interpreter.errors import StateError
from gpucache.interpreter.held_model import HeldModel, Outline
from gpucache.interpreter.history import Shapes
from gpucache.interpreter.model_choice import Choice
from gpucache.interpreter.sized_model import SizedModel
from gpucache.interpreter.variables import Place, Variables
from gpucache_runtime import InputError
from gpucache_schema import Signature, SourceTensor, TensorDescriptor


class Engine:
    """As in LiteRT, each signature's subgraph is resized and allocated apart from the others."""

    _variables: Variables

    def __init__(self, held: HeldModel, compress: bool) -> None:
        self._held, self._compress = held, compress
        self._choice = Choice(held)
        self._sized: SizedModel | None = None
        self._asked: set[int] = set()
        """The subgraphs for which shapes were asked since their last load, even if they had those."""
        self._resized: dict[Place, tuple[int, ...]] = {}
        """The shapes that were asked for since the last allocation."""
        self._allocated: set[int] = set()
        """The subgraphs whose tensors have memory, apart from those that were resized."""
        self._arrays: dict[Place, NDArray[Any]] = {}
        """The host's memory. A variable has some once it is asked for, and then goes to and fro with every run."""
        opened = held.open()
        self._outline = opened if isinstance(opened, Outline) else held.outline_of(opened.compiled)
        prefix = "{}/" if len(self.signatures) > 1 else ""
        ports = [(prefix.format(s.key) + port.name, s.subgraph, port) for s in self.signatures for port in s.inputs]
        self._inputs = {name: (subgraph, port.index) for name, subgraph, port in ports}
        """By the names that `load` takes."""
        self._input_shapes = {name: port.descriptor.shape for name, _, port in ports}
        """Those that the model has, or is to be loaded with."""
        if isinstance(opened, Model):
            sized = self._choice.keep(SizedModel(opened))
            self._adopt(sized)
            self._take(self._input_shapes, sized)
            self._shape_ports(sized, self._input_shapes)

    @property
    def _model(self) -> Model | None:
        return self._sized.model if self._sized else None

    @property
    def signatures(self) -> tuple[Signature, ...]:
        return self._outline.signatures

    @cached_property
    def tensors(self) -> dict[Place, SourceTensor]:
        return {(tensor.subgraph, tensor.index): tensor for tensor in self._outline.catalog().tensors}

    def details(self, subgraph: int, index: int) -> dict[str, Any]:
        return tensor_details(self._tensor(subgraph, index), self._shape((subgraph, index)), self._compress)

    def descriptor(self, subgraph: int, index: int) -> TensorDescriptor:
        """The tensor's type, and its shape as it is now."""
        return TensorDescriptor(self._tensor(subgraph, index).descriptor.dtype, self._shape((subgraph, index)))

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
        self._asked.add(subgraph)
        if shape != self._shape(place):
            self._resized[place] = shape

    def model(self, subgraph: int) -> Model:
        """The model with the shapes that this subgraph's inputs have now, loaded if need be."""
        own = {name: place for name, place in self._inputs.items() if place[0] == subgraph}
        shapes = self._input_shapes | {name: self._resized[x] for name, x in own.items() if x in self._resized}
        if subgraph in self._asked:
            self._asked.remove(subgraph)
            self._choice.note(subgraph, {name: shapes[name] for name in own})
        if self._sized and shapes == self._input_shapes:
            return self._sized.model
        were_open = {self._sized, self._choice.ranged}
        if shapes == self._input_shapes:
            sized = self._choice.keep(SizedModel(self._held.load(None)))
        else:
            sized = self._choice.model_for(shapes, partial(self._take, shapes))
        if sized is not self._sized:
            try:
                self._move_to(sized, subgraph)
            finally:
                for unused in filter(None, were_open - {sized, self._choice.ranged}):
                    unused.model.close()
        self._shape_ports(sized, shapes)
        return sized.model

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
            if self._arrays[subgraph, port.index].shape == result.shape:
                self._arrays[subgraph, port.index][...] = result
            else:  # Its shape depends on the data.
                self._arrays[subgraph, port.index] = result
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
        for sized in filter(None, (self._sized, self._choice.ranged)):
            sized.model.close()

    def _tensor(self, subgraph: int, index: int) -> SourceTensor:
        if (subgraph, index) not in self.tensors:
            raise InputError(f"subgraph {subgraph} has no numeric tensor with the index {index}")
        return self.tensors[subgraph, index]

    def _shape(self, place: Place) -> tuple[int, ...]:
        if place in self._resized:
            return self._resized[place]
        if place in self._arrays:
            return self._arrays[place].shape
        declared, sizes = self._tensor(*place).descriptor.shape, self._tensor(*place).sizes
        if self._sized and sizes:
            key = next((s for s in self.signatures if s.subgraph == place[0]), self.signatures[0]).key
            return self._sized.shape(key, sizes) or declared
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

    def _take(self, shapes: Shapes, sized: SizedModel) -> bool:
        by_place = {self._inputs[name]: shape for name, shape in shapes.items()}
        return all(sized.take(s.key, [by_place[s.subgraph, port.index] for port in s.inputs]) for s in self.signatures)

    def _upload_variables(self) -> None:
        for place in self._variables.places:
            if place in self._arrays:
                self._variables.write(place, self._arrays[place])

    def _download_variables(self) -> None:
        for place in self._variables.places:
            if place in self._arrays:
                _fill(self._arrays[place], self._variables.read(place))

    def _move_to(self, sized: SizedModel, subgraph: int) -> None:
        """Its state is that of the model before, but for the subgraph's own variables."""
        lasting = {}
        if self._model:
            self._upload_variables()
            lasting = self._variables.outside(subgraph)
            sized.model.session.adopt_state(self._model.session)
            for place in self._variables.places:
                self._arrays.pop(place, None)
        self._adopt(sized)
        self._variables.restore(lasting)

    def _adopt(self, sized: SizedModel) -> None:
        self._sized, self._outline = sized, self._held.outline_of(sized.model.compiled)
        self.__dict__.pop("tensors", None)
        self._variables = Variables(sized.model.session, self._outline.catalog)

    def _shape_ports(self, sized: SizedModel, shapes: Shapes) -> None:
        """The model has taken these shapes. Inputs and outputs whose shape stays keep their memory."""
        self._input_shapes, compiled = dict(shapes), sized.model.compiled
        for signature in compiled.signatures:
            for port in signature.inputs + signature.outputs:
                place, sizes = (signature.subgraph, port.index), compiled.tensors[port.tensor].sizes
                shape = sized.shape(signature.key, sizes) if sizes else port.descriptor.shape
                if shape is None:  # Until a run has shown it.
                    shape = self._shape(place)
                if place not in self._arrays or self._arrays[place].shape != shape:
                    self._arrays[place] = np.zeros(shape, port.descriptor.dtype.numpy)
        self._download_variables()


def _fill(array: NDArray[Any], stored: NDArray[Any]) -> NDArray[Any]:
    array[...] = stored.view(array.dtype).reshape(array.shape)
    return array
