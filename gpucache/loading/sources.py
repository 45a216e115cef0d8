"""What a load starts from: a .tflite model, a graph, a .gpum file, or only a name."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeAlias

from blake3 import blake3

from gpucache.cache.entry import Entry
from gpucache.cache.settings import label_of
from gpucache.containers.reading import Extent, ModelSource, bundled_model, open_model
from gpucache.errors import ModelError
from gpucache.loading.contents import Contents, open_contents
from gpucache.loading.digests import digest_of_bytes, digest_of_file
from gpucache_runtime.files import GpumFile
from gpucache_schema import CompiledModel, DecodeError, NewerFormatError, Recipe
from gpucache_schema.codec import IDENTIFIER, decode_parts, split

if TYPE_CHECKING:
    from gpucache.compiler.ir import Graph
    from gpucache.compiler.ir.custom import CustomRule
    from gpucache.frontends import tflite

COMPILER_MODULES = ("ai_edge_litert",)
"""What compiling needs and a hit does not. The front end and the compiler are imported on use for that reason."""


class TfliteSource:
    """A plain file, or a model in a .litertlm file, is hashed a block at a time. It is read only to be compiled."""

    def __init__(self, source: ModelSource, label: str, place: memoryview | Extent) -> None:
        self.label = label
        self._source, self._place = source, place

    @cached_property
    def digest(self) -> str:
        return digest_of_file(self._place) if isinstance(self._place, Extent) else digest_of_bytes(self._place)

    @cached_property
    def data(self) -> memoryview:
        data = open_model(self._source) if isinstance(self._place, Extent) else self._place
        if digest_of_bytes(data) != self.digest:
            raise ModelError(f"{self.label or 'the model'} changed while it was being loaded; load it again")
        return data

    @cached_property
    def parsed(self) -> tflite.Model:
        from gpucache.frontends import tflite

        return tflite.read(self.data)

    @cached_property
    def architecture(self) -> str:
        from gpucache.frontends import tflite

        return tflite.architecture(self.parsed)

    def simplified(self, recipe: Recipe) -> Recipe:
        """Without the shapes that repeat the file's own, so that the entry also serves a load that names none."""
        if not recipe.shapes:
            return recipe
        from gpucache.frontends.tflite.ports import changed_shapes

        return replace(recipe, shapes=changed_shapes(self.parsed, recipe.shapes))

    def graph(self, recipe: Recipe, custom_ops: Mapping[str, CustomRule]) -> Graph:
        from gpucache.frontends import tflite

        return tflite.lower(self.parsed, recipe, custom_ops)


@dataclass(frozen=True)
class GraphSource:
    """A graph that comes from no file. `digest` must cover all that `make_graph` depends on."""

    digest: str
    make_graph: Callable[[], Graph]
    has_images: bool = False
    has_users_code: bool = False
    label: str = ""
    architecture: str = ""

    def simplified(self, recipe: Recipe) -> Recipe:
        return recipe

    def graph(self, recipe: Recipe, custom_ops: Mapping[str, CustomRule]) -> Graph:
        return self.make_graph()


@dataclass(frozen=True)
class CachedSource:
    """A model of which only the digest is at hand, so it cannot be compiled."""

    digest: str


class GpumSource:
    def __init__(self, label: str, data: memoryview | GpumFile) -> None:
        self.label = label or "the .gpum file"
        self._data = data

    @cached_property
    def contents(self) -> Contents:
        with self.named_in_errors():
            parts = self._data.parts() if isinstance(self._data, GpumFile) else split(self._data)
            return open_contents(parts, partial(decode_parts, expected=CompiledModel))

    def model(self) -> CompiledModel:
        """Its model under the key of this very file, which may have been edited since it was compiled."""
        model = self.contents.model
        return replace(model, recipe=replace(model.recipe, model=self._digest))

    @cached_property
    def _digest(self) -> str:
        return blake3(self.contents.parts.head).hexdigest()

    @cached_property
    def entry(self) -> Entry:
        return Entry.of(self.model(), self.contents.parts, self.label, 0)

    def close(self) -> None:
        if isinstance(self._data, GpumFile):
            self._data.close()

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except DecodeError as error:
            fix = "" if isinstance(error, NewerFormatError) else "; copy or precompile it again"
            raise type(error)(f"{self.label} cannot be loaded: {error}{fix}") from error


Compilable: TypeAlias = TfliteSource | GraphSource
Source: TypeAlias = Compilable | CachedSource | GpumSource | None


def open_source(source: ModelSource) -> TfliteSource | GpumSource:
    """Neither kind of file is held in memory beside the weights that a hit puts on the device."""
    if isinstance(source, str | os.PathLike) and os.path.isfile(source):
        # Whatever is not plainly a model is left to `open_model`, which unpacks it or says what is wrong.
        with suppress(OSError), open(source, "rb", buffering=0) as file:
            identifier = file.read(8)[4:]
            if identifier == b"TFL3":
                return TfliteSource(source, label_of(source), Extent(os.fspath(source), 0, os.path.getsize(source)))
            if identifier == IDENTIFIER:
                return GpumSource(label_of(source), GpumFile(source))
    if isinstance(source, str | os.PathLike) and (extent := bundled_model(source)):
        return TfliteSource(source, label_of(source), extent)
    return _in_memory(source, open_model(source))


def hold_source(source: ModelSource) -> TfliteSource | GpumSource:
    """A source that stays what it is, whatever becomes of the file or of the caller's buffer."""
    data = open_model(source)
    return _in_memory(source, data if isinstance(data.obj, bytes) else memoryview(bytes(data)))


def _in_memory(source: ModelSource, data: memoryview) -> TfliteSource | GpumSource:
    label = label_of(source) if isinstance(source, str | os.PathLike) else ""
    return GpumSource(label, data) if data[4:8] == IDENTIFIER else TfliteSource(source, label, data)
