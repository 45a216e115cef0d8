"""The building blocks of neural networks, as functions that add primitives to a graph. They know no file format."""

from gpucache.compiler.nn.checks import axis_of, require, require_shape

__all__ = ["axis_of", "require", "require_shape"]
