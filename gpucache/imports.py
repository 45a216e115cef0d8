"""Replaces names in other packages' modules, whether those are imported already, later, or not installed at all.

It imports next to nothing, as it runs before a program's first line.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any, TypeAlias

Names: TypeAlias = Callable[[ModuleType], Mapping[str, Any]]
"""Gives a module's replacements by name, when it has been imported."""

_STAND_IN = "gpucache's stand-in"
_ORIGINALS = "__gpucache_originals__"


def replace_names(modules: Mapping[str, Names], stand_ins: Sequence[str]) -> None:
    """In each of these modules. Those of `stand_ins` are made up where they do not exist, with their packages."""
    _finder.modules, _finder.stand_ins = modules, stand_ins
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    for name in modules:
        if module := sys.modules.get(name):
            _finder.patch(name, module)


def original(module: ModuleType, name: str) -> Any:
    """What the module had under this name before it was replaced."""
    return vars(module).get(_ORIGINALS, {}).get(name) or getattr(module, name)


def is_installed(package: str) -> bool:
    """A stand-in does not count."""
    spec = find_spec(package)
    return spec is not None and spec.origin != _STAND_IN


class _Finder:
    def __init__(self) -> None:
        self.modules: Mapping[str, Names] = {}
        self.stand_ins: Sequence[str] = ()

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        may_be_made_up = any(f"{stand_in}.".startswith(f"{name}.") for stand_in in self.stand_ins)
        if not may_be_made_up and name not in self.modules:
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        if spec := next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None):
            if name in self.modules:
                spec.loader = _loader(spec.loader)
            return spec
        return ModuleSpec(name, _loader(None), origin=_STAND_IN, is_package=True) if may_be_made_up else None

    def patch(self, name: str, module: ModuleType) -> None:
        originals = vars(module).setdefault(_ORIGINALS, {})
        for attribute, value in self.modules[name](module).items():
            originals.setdefault(attribute, vars(module).get(attribute))
            setattr(module, attribute, value)

    def children(self, package: str) -> set[str]:
        below = (name.removeprefix(f"{package}.") for name in self.stand_ins if name.startswith(f"{package}."))
        return {name.partition(".")[0] for name in below}


class _Loader:
    """Wraps a module's own loader. Without one it makes a stand-in."""

    def __init__(self, own: Any) -> None:
        self._own = own

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return self._own.create_module(spec) if self._own else None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        if self._own:
            self._own.exec_module(module)
        else:
            for child in _finder.children(name):  # As `import tensorflow` gives `tensorflow.lite`.
                __import__(f"{name}.{child}")
        if name in _finder.modules:
            _finder.patch(name, sys.modules[name])  # It may have put a wrapper in its own place.


def _loader(own: Any) -> Any:
    """To be one by its type it would need `importlib.abc`, which takes 20 ms to import."""
    return _Loader(own)


_finder = _Finder()
