"""From a .tflite file to a CompiledModel: read, lower, optimise, schedule, tune, write kernels, plan memory, build."""

from gpucache.compiler.pipeline import compile_graph, compile_model

__all__ = ["compile_graph", "compile_model"]
