"""The graph of primitives that lies between a model's ops and the kernels."""

from gpucache.compiler.ir.builder import Builder
from gpucache.compiler.ir.graph import Block, Graph, Node, Value
from gpucache.compiler.ir.uses import root

__all__ = ["Block", "Builder", "Graph", "Node", "Value", "root"]
