"""A model whose inputs can be resized, and whose tensors are named by subgraph and index as in its file."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpucache.cache.install import lacking
from gpucache.errors import ModelError, UnsupportedError
from gpucache.files import open_model
from gpucache.interpreter.details import details
from gpucache.interpreter.errors import PrepareError, StateError, UnresolvedError
from gpucache.loading import load, load_cached
from gpucache.loading.search import COMPILER_MODULES
from gpucache.loading.sources import ModelSource
from gpucache.model import Model
from gpucache_runtime import InputError
from gpucache_schema import Catalog, Signature, SourceTensor, decode

if TYPE_CHECKING:
    from gpucache.compiler import tflite

Place: TypeAlias = tuple[int, int]
"""A subgraph, and a tensor's index in it."""


class Engine:
    """A cached model is loaded at once. Any other is only read, and is compiled when its shapes are settled."""

    signatures: tuple[Signature, ...]
    """That of the main subgraph first, without the tensors that are only kept."""

    def __init__(self, source: ModelSource | None, options: dict[str, Any], keep_all: bool, compress: bool) -> None:
        self._source, self._options, self._compress = source, options, compress
        self._model: Model | None = None
        self._resized: dict[Place, tuple[int, ...]] = {}
        self._arrays: dict[Place, NDArray[Any]] = {}
        self._tensors: dict[Place, SourceTensor] = {}
        self._allocated = False
        key = options.get("signature") or ""
        if keep_all:
            file = self._file
            from gpucache.compiler.ops.outline import inner_tensors

            options["keep"] = list(inner_tensors(file, key))
        may_wait = options.get("shapes") is None and not lacking(*COMPILER_MODULES)
        if model := (load_cached if may_wait else load)(source, **options):
            self._adopt(model)
        else:
            from gpucache.compiler.ops.outline import outline

            self.signatures, catalog = outline(self._file, key)
            self._index(catalog)

    @property
    def tensors(self) -> dict[Place, SourceTensor]:
        """Decoded on first use, as a large model has thousands."""
        if not self._tensors and self._model and (catalog := self._model.compiled.catalog):
            self._index(decode(catalog.read(), Catalog))
        return self._tensors

    def details(self, subgraph: int, index: int) -> dict[str, Any]:
        tensor = self._tensor(subgraph, index)
        return details(tensor, self._resized.get((subgraph, index), tensor.descriptor.shape), self._compress)

    def resize(self, subgraph: int, index: int, shape: tuple[int, ...], strict: bool = False) -> None:
        inputs = {(s.subgraph, port.index): port for s in self.signatures for port in s.inputs}
        if (subgraph, index) not in inputs:
            raise StateError(f"tensor {index} cannot be resized, as it is not an input")
        if min(shape, default=0) < 0:
            raise StateError(f"tensor {index} cannot be resized to {list(shape)}: a size is negative")
        if strict:
            allowed = self._tensor(subgraph, index).shape_signature
            if len(allowed) != len(shape) or any(a not in (-1, size) for a, size in zip(allowed, shape, strict=True)):
                raise StateError(f"a strict resize to {list(shape)} may change only the -1 axes of {list(allowed)}")
        if shape == inputs[subgraph, index].descriptor.shape:
            self._resized.pop((subgraph, index), None)
        else:
            self._resized[subgraph, index] = shape

    def model(self) -> Model:
        """The model at the current shapes, loaded if need be."""
        if self._model and not self._resized:
            return self._model
        try:
            model = load(self._source, **self._options | ({"shapes": self._shapes()} if self._resized else {}))
        except ModelError as error:
            raise PrepareError(*error.args) from error
        except UnsupportedError as error:
            raise UnresolvedError(*error.args) from error
        if self._model:
            with self._model as previous:
                model.session.adopt_state(previous.session)
        self._adopt(model)
        return model

    def allocate(self) -> None:
        self.model()
        self._allocated = True

    def array(self, subgraph: int, index: int) -> NDArray[Any]:
        """The host's memory of an input, an output or a kept tensor, or a constant's read-only value."""
        if self._allocated and (subgraph, index) in self._arrays and (subgraph, index) not in self._resized:
            return self._arrays[subgraph, index]
        name = self._tensor(subgraph, index).name
        if any(port.index == index for s in self.signatures if s.subgraph == subgraph for port in s.inputs + s.outputs):
            raise InputError(f"tensor {index} ({name!r}) has no memory yet; call allocate_tensors() first")
        if (tensor := self._file.subgraphs[subgraph].tensors[index]).data is None:
            raise InputError(
                f"tensor {index} ({name!r}) stays on the device; "
                "pass experimental_preserve_all_tensors=True to read the results of inner ops"
            )
        from gpucache.compiler.tflite.constants import array_of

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

    def invoke(self, key: str) -> None:
        if not self._allocated or self._resized:
            raise StateError("the model is not ready to be invoked; call allocate_tensors() first")
        session = self.model().session
        signature = next(signature for signature in session.model.signatures if signature.key == key)
        results = session.run(key, [self._arrays[signature.subgraph, port.index] for port in signature.inputs])
        for port, result in zip(signature.outputs, results, strict=True):
            self._arrays[signature.subgraph, port.index][...] = result

    def reset_variables(self) -> None:
        if self._model:
            self._model.reset_variables()

    def close(self) -> None:
        if self._model:
            self._model.close()

    @cached_property
    def _file(self) -> tflite.Model:
        if self._source is None or lacking(*COMPILER_MODULES):
            raise InputError("constants and inner tensors need the .tflite file and an install with the compiler")
        from gpucache.compiler import tflite

        return tflite.read(open_model(self._source))

    def _tensor(self, subgraph: int, index: int) -> SourceTensor:
        if (subgraph, index) not in self.tensors:
            raise InputError(f"subgraph {subgraph} has no numeric tensor with the index {index}")
        return self.tensors[subgraph, index]

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        shapes = {}
        for signature in self.signatures:
            prefix = f"{signature.key}/" if len(self.signatures) > 1 else ""
            for port in signature.inputs:
                shapes[prefix + port.name] = self._resized.get((signature.subgraph, port.index), port.descriptor.shape)
        return shapes

    def _index(self, catalog: Catalog) -> None:
        self._tensors = {(tensor.subgraph, tensor.index): tensor for tensor in catalog.tensors}

    def _adopt(self, model: Model) -> None:
        """Arrays whose shape stays keep their contents."""
        self._model, self._resized, self._tensors = model, {}, {}
        self.__dict__.pop("_file", None)  # It holds the whole file.
        chosen = [s for s in model.compiled.signatures if self._options.get("signature") in (None, "", s.key)]
        for signature in chosen:
            for port in signature.inputs + signature.outputs:
                place, shape = (signature.subgraph, port.index), port.descriptor.shape
                if place not in self._arrays or self._arrays[place].shape != shape:
                    self._arrays[place] = np.zeros(shape, port.descriptor.dtype.numpy)
        first, *others = chosen
        own = first.outputs[: len(first.outputs) - len(model.compiled.recipe.kept)]
        self.signatures = (replace(first, outputs=own), *others)
