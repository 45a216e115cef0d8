"""Puts our Interpreter in the place of LiteRT's, for programs whose imports cannot be changed."""

import functools
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from gpucache.imports import Names, replace_names

INTERPRETERS = ("ai_edge_litert.interpreter", "tflite_runtime.interpreter", "tensorflow.lite.python.interpreter")
TF_LITE = ("tensorflow.lite", *(f"tensorflow._api.v2.{api}lite" for api in ("", "compat.v1.", "compat.v2.")))
"""The others are what `tf.lite` and its older forms really are."""


def install(**options: Any) -> None:
    """From now on, LiteRT's, tflite_runtime's and TensorFlow's modules give our Interpreter and `load_delegate`.

    A module that is not installed is made up, with nothing else in it. `options` are those of `gpucache.load`, as
    defaults for every Interpreter. A name that was taken from such a module before this call stays what it was.
    """
    if options:
        from gpucache.api.options import Options

        Options.of(options)
    install_unchecked(options)


def install_unchecked(options: Mapping[str, Any]) -> None:
    """It imports nothing before one of the modules is imported."""
    made = functools.cache(lambda: _with_defaults(options))

    def interpreter(module: ModuleType) -> dict[str, Any]:
        return {"Interpreter": made()}

    modules: dict[str, Names] = dict.fromkeys(INTERPRETERS, lambda module: interpreter(module) | _delegates(module))
    modules |= dict.fromkeys(TF_LITE, interpreter) | {f"{name}.experimental": _delegates for name in TF_LITE}
    replace_names(modules, stand_ins=(*INTERPRETERS, "tensorflow.lite.experimental"))


def _delegates(module: ModuleType) -> dict[str, Any]:
    """A module keeps its own enum, which LiteRT's Interpreter needs and ours takes too."""
    from gpucache.interpreter.arguments import OpResolverType, load_delegate

    return {"load_delegate": load_delegate, "OpResolverType": getattr(module, "OpResolverType", OpResolverType)}


def _with_defaults(options: Mapping[str, Any]) -> type:
    from gpucache.interpreter import interpreter

    class Interpreter(interpreter.Interpreter):
        def __init__(self, *arguments: Any, **named: Any) -> None:
            super().__init__(*arguments, **{**options, **named})

    return Interpreter if options else interpreter.Interpreter
