"""Stands in for `ai_edge_litert.interpreter`: a script runs on the device after a change of its import."""

from gpucache.interpreter.arguments import Delegate, OpResolverType, load_delegate
from gpucache.interpreter.interpreter import Interpreter
from gpucache.interpreter.runner import SignatureRunner

__all__ = ["Delegate", "Interpreter", "OpResolverType", "SignatureRunner", "load_delegate"]
