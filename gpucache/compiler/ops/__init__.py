"""Rewrites a model's ops into the primitives of the graph. `library` holds the ops, and the rest drives them."""

from gpucache.compiler.ops import library
from gpucache.compiler.ops.signatures import lower

__all__ = ["library", "lower"]
