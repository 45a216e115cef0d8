"""Walks a model's signatures and subgraphs, and has a rule rewrite each op into primitives."""

from gpucache.frontends.tflite.lowering.op import Op
from gpucache.frontends.tflite.lowering.registry import lowers

__all__ = ["Op", "lowers"]
