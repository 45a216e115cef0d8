"""The model that an Interpreter was made with, and its loads."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from gpucache.api.model import Model
from gpucache.api.options import Options
from gpucache.api.requests import cached_shapes, load_cached, load_opened
from gpucache.cache.dependencies import lacking
from gpucache.cache.wanted import Ranges
from gpucache.containers.reading import ModelSource
from gpucache.dims import Axes
from gpucache.errors import ModelError, OptionError, UnsupportedError
from gpucache.interpreter.errors import PrepareError, UnresolvedError
from gpucache.loading import sources
from gpucache.loading.peeking import peek
from gpucache.loading.sources import COMPILER_MODULES, GpumSource, Source, TfliteSource
from gpucache_runtime import InputError
from gpucache_runtime.device import require_driver
from gpucache_schema import Catalog, CompiledModel, Signature, decode

if TYPE_CHECKING:
    from gpucache.frontends import tflite


class Outline(NamedTuple):
    """What an Interpreter tells of a model."""

    signatures: tuple[Signature, ...]
    """That of the main subgraph first, without the tensors that are only kept."""
    catalog: Callable[[], Catalog]
    """Decoded on demand, as a large model has thousands of tensors."""
    stateful: set[int]
    """The subgraphs that have variable tensors."""


class HeldModel:
    """Keeps the model's bytes, or the digest that its name stood for, and the cache's settings as they were."""

    def __init__(self, source: ModelSource | None, options: Mapping[str, Any], keep_all: bool) -> None:
        given = Options.of(options)
        if given.carry:
            raise OptionError("an Interpreter gives and takes every tensor; carry= is for gpucache.load")
        self._options = replace(given, cache=given.settings() or False)
        self._source: Source = None if source is None else sources.hold_source(source)
        if keep_all:
            file = self.file
            from gpucache.frontends.tflite.outline import inner_tensors

            self._options = replace(self._options, keep=list(inner_tensors(file, given.signature or "")))

    def open(self) -> Model | Outline:
        """Only the outline, with no driver started, unless the options ask for what only a load can check."""
        options, has_compiler = self._options, not lacking(*COMPILER_MODULES)
        if options.name or options.device is not None or not options.compile or options.shapes is not None:
            may_wait = options.shapes is None and has_compiler
            model = (load_cached if may_wait else load_opened)(self._source, options)
            return self._settled(model) if model else self._outline_of_file()
        require_driver()
        if isinstance(self._source, GpumSource):
            return self.outline_of(self._source.contents.model)
        assert self._source
        if cached := peek(self._source.digest, options.settings(), options.signature, remote=not has_compiler):
            return self.outline_of(cached)
        return self._outline_of_file() if has_compiler else self._settled(load_opened(self._source, options))

    def load(self, shapes: Mapping[str, Axes] | None) -> Model:
        """None stands for the shapes that the model was opened with. For any others, ranges that cover them stay."""
        options = self._options if shapes is None else replace(self._options, shapes=shapes)
        try:
            return self._settled(load_opened(self._source, options, Ranges.PINNED if shapes is None else Ranges.WHOLE))
        except ModelError as error:
            raise PrepareError(*error.args) from error
        except UnsupportedError as error:
            raise UnresolvedError(*error.args) from error

    def load_if_cached(self, shapes: Mapping[str, Axes]) -> Model | None:
        model = load_cached(self._source, replace(self._options, shapes=shapes), Ranges.WHOLE)
        return model and self._settled(model)

    def cached_shapes(self) -> set[tuple[Axes, ...]]:
        """Of each entry: its inputs' shapes, in order."""
        return set() if isinstance(self._source, GpumSource) else cached_shapes(self._source, self._options)

    @property
    def may_compile(self) -> bool:
        return self._options.compile and isinstance(self._source, TfliteSource)

    def outline_of(self, model: CompiledModel) -> Outline:
        first, *others = model.signatures
        own = replace(first, outputs=first.outputs[: len(first.outputs) - len(model.recipe.kept)])
        chosen = tuple(found for found in (own, *others) if self._options.signature in (None, "", found.key))
        if not chosen:
            keys = [found.key for found in model.signatures]
            raise OptionError(f"the model has no signature {self._options.signature!r}; it has {keys}")
        catalog, stateful = model.catalog, {tensor.subgraph for tensor in model.tensors if tensor.resettable}
        return Outline(chosen, lambda: decode(catalog.read(), Catalog) if catalog else Catalog(()), stateful)

    @cached_property
    def file(self) -> tflite.Model:
        if not isinstance(self._source, TfliteSource) or lacking(*COMPILER_MODULES):
            raise InputError("ops, constants and inner tensors need the .tflite file and an install with the compiler")
        return self._source.parsed

    def _outline_of_file(self) -> Outline:
        from gpucache.frontends.tflite.outline import outline

        signatures, catalog = outline(self.file, self._options.signature or "")
        stateful = {n for n, graph in enumerate(self.file.subgraphs) if any(t.variable for t in graph.tensors)}
        return Outline(signatures, lambda: catalog, stateful)

    def _settled(self, model: Model) -> Model:
        """A name has served once it was given or looked up. Later loads neither follow it nor move it back."""
        self._source = self._source or sources.CachedSource(model.compiled.recipe.model)
        self._options = replace(self._options, name=None)
        return model
