"""Stands in for `ai_edge_litert.interpreter`: a script runs on the device after a change of its import, or `install`.

Names are imported on first use, so that `install` costs a program nothing until it wants an Interpreter.
"""

from typing import TYPE_CHECKING

from gpucache_runtime.exports import LazyExports

if TYPE_CHECKING:
    from gpucache.interpreter.arguments import (
        Delegate as Delegate,
        OpResolverType as OpResolverType,
        load_delegate as load_delegate,
    )
    from gpucache.interpreter.installing import install as install
    from gpucache.interpreter.interpreter import Interpreter as Interpreter
    from gpucache.interpreter.runner import SignatureRunner as SignatureRunner

_MODULES = {
    "gpucache.interpreter.arguments": ("Delegate", "OpResolverType", "load_delegate"),
    "gpucache.interpreter.installing": ("install",),
    "gpucache.interpreter.interpreter": ("Interpreter",),
    "gpucache.interpreter.runner": ("SignatureRunner",),
}
_exports = LazyExports(__name__, _MODULES)
__all__ = _exports.names()
__getattr__, __dir__ = _exports.get, _exports.names
