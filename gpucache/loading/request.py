"""What a load is asked for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from gpucache.build.progress import Progress
from gpucache.cache import reasons
from gpucache.cache.dependencies import lacking
from gpucache.cache.tiers import Tiers
from gpucache.cache.wanted import Ranges, Wanted
from gpucache.errors import CacheMiss, OptionError
from gpucache.loading.sources import COMPILER_MODULES, Compilable, GpumSource, GraphSource, Source
from gpucache_runtime import Arena, Device, DeviceSpec
from gpucache_runtime.drivers.registry import is_slower
from gpucache_schema import Language, Recipe

if TYPE_CHECKING:
    from gpucache.compiler.ir.custom import CustomRule


@dataclass(frozen=True, kw_only=True)
class Request:
    """The fields after `recipe` are options of `gpucache.load`, which documents them."""

    source: Source
    recipe: Recipe
    """All of it but the model's digests."""
    name: str | None
    device: DeviceSpec
    """A target is a Device here."""
    executor: str
    arena: Arena | None
    compile: bool
    custom_ops: Mapping[str, CustomRule]
    progress: Progress | None
    max_count: int
    ranges: Ranges
    """No option, but what the caller can do with an entry for ranges."""
    renews: bool = False
    """No option either. Whether another version's entry is to be compiled again, where that is possible."""

    @property
    def file(self) -> GpumSource | None:
        return self.source if isinstance(self.source, GpumSource) else None

    @property
    def compilable(self) -> Compilable | None:
        return self.source if isinstance(self.source, Compilable) else None

    def suits(self, device: Device) -> bool:
        """False if it asks for what only another driver could do."""
        own = self.executor in ("auto", device.driver.name)
        faster = device.driver.interchangeable and not is_slower(self.executor, than=device.driver)
        return (own or faster) and not self.unsupported(device)

    def unsupported(self, device: Device) -> str:
        """What it asks for that the device's driver lacks. Empty if nothing."""
        graph = self.source if isinstance(self.source, GraphSource) else None
        images = self.recipe.storage not in ("auto", "buffer") or (graph and graph.has_images)
        users_code = self.custom_ops or (graph and graph.has_users_code)
        if images and not any(device.info.limits.image_2d_size):
            return "image storages"
        if users_code and device.driver.language is not Language.OPENCL_C:
            return "a CustomOp, whose code is OpenCL C"
        return ""

    @cached_property
    def obstacle(self) -> str:
        """Why the model may not be compiled. Empty if it may."""
        if not self.compile:
            return "compiling is off"
        if not self.compilable:
            return "there is no .tflite file to compile"
        missing = lacking(*COMPILER_MODULES)
        return missing and f"the compiler needs {missing}, which this install lacks"

    def whole_recipe(self, tiers: Tiers) -> Recipe:
        """With the digest of the model that is meant. Raises CacheMiss for a name that no tier knows."""
        if isinstance(self.source, GpumSource):
            return self._recipe_of_file(self.source)
        return replace(self.recipe, model=self.source.digest if self.source else self._named_model(tiers))

    def _named_model(self, tiers: Tiers) -> str:
        if self.name is None:
            raise OptionError("give a model's path or bytes, or the name= that it was precompiled under")
        if model := tiers.value("names", self.name):
            return model
        for remote in tiers.remote:
            if model := tiers.ask(remote, remote.named, self.name):
                return model
        tiers.count(lambda usage: usage.miss("name"))
        reason = reasons.CORRUPT.text if tiers.corrupt else f"nothing is named {self.name!r}"
        raise CacheMiss("; ".join([reason, *tiers.left_out()]), self.obstacle)

    def _recipe_of_file(self, file: GpumSource) -> Recipe:
        """A .gpum file's options are settled. Those that the caller gave must be the same."""
        if self.name:
            raise OptionError("a .gpum file takes no name; `gpucache import` puts it into a cache under one")
        model, default = file.model(), Recipe()
        given = {name: value for name, value in vars(self.recipe).items() if value != getattr(default, name)}
        asked = replace(replace(model.recipe, **given), compiler=model.recipe.compiler, tune=model.recipe.tune)
        if differing := Wanted(asked, model.device.identity, self.ranges).differences(file.entry) - {"range"}:
            names = ("keep or carry" if part == "kept" else part for part in sorted(differing))
            raise OptionError(
                f"{file.label} was compiled with other {', '.join(names)};"
                " leave that option out, or precompile the .tflite file with it"
            )
        return (
            replace(model.recipe, shapes=asked.shapes) if any(x.ranges for x in model.recipe.shapes) else model.recipe
        )
