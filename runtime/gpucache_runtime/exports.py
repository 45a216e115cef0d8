"""A package's public names, each imported on first use."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any


class LazyExports:
    def __init__(
        self, package: str, names_by_module: Mapping[str, Sequence[str]], subpackages: Sequence[str] = ()
    ) -> None:
        self._package, self._subpackages = package, subpackages
        self._modules = {name: module for module, names in names_by_module.items() for name in names}

    def names(self) -> list[str]:
        return sorted(self._modules)

    def get(self, name: str) -> Any:
        if name in self._subpackages:
            return import_module(f"{self._package}.{name}")
        if name not in self._modules:
            raise AttributeError(f"module {self._package!r} has no attribute {name!r}")
        return getattr(import_module(self._modules[name], self._package), name)
