"""The .tflite file format."""

from gpucache.compiler.tflite.digest import architecture
from gpucache.compiler.tflite.model import Model, Operator, Quant, Signature, Subgraph, Tensor
from gpucache.compiler.tflite.reader import read

__all__ = ["Model", "Operator", "Quant", "Signature", "Subgraph", "Tensor", "architecture", "read"]
