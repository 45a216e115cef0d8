"""LiteRT's results on the CPU, and how far ours lie from them."""

import math
import os
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucache.frontends import tflite
from gpucache.host.litert import real_interpreter
from gpucache_schema import Error, Signature
from gpucache_tools.arrays import Arrays


def is_quantized(model: tflite.Model) -> bool:
    return any(tensor.quant for graph in model.subgraphs for tensor in graph.tensors)


def default_tolerance(precision: str, quantized: bool) -> float:
    return 5e-2 if quantized else 1e-4 if precision == "fp32" else 2e-2


def litert_tensors(data: bytes, signature: Signature, inputs: Arrays, quantized: bool) -> dict[int, NDArray[Any]]:
    """The signature's outputs after one run, kept tensors included, by index. The inputs are in its order.

    LiteRT's kernel sets round integers differently, and ours follow its reference kernels. Some ops are in only one.
    """
    optimised = ["BUILTIN_WITHOUT_DEFAULT_DELEGATES", "AUTO"]
    for kernels in ["BUILTIN_REF", *optimised] if quantized else optimised:
        try:
            interpreter = _run(data, signature, inputs, kernels)
            return {port.index: interpreter.get_tensor(port.index, signature.subgraph) for port in signature.outputs}
        except (RuntimeError, ValueError) as error:
            problem = str(error).strip().partition("\n")[0]
    raise Error(f"LiteRT cannot run this model, so there is nothing to compare with: {problem}")


def _run(data: bytes, signature: Signature, inputs: Arrays, kernels: str) -> Any:
    with warnings.catch_warnings(action="ignore"):  # It warns that preserving tensors takes memory.
        interpreter = real_interpreter(
            data, kernels, num_threads=os.cpu_count(), experimental_preserve_all_tensors=True
        )
    if signature.key:
        interpreter.get_signature_runner(signature.key)(**inputs)
        return interpreter
    by_index = {port.index: array for port, array in zip(signature.inputs, inputs.values(), strict=True)}
    for index, array in by_index.items():
        interpreter.resize_tensor_input(index, array.shape)
    interpreter.allocate_tensors()
    for index, array in by_index.items():
        interpreter.set_tensor(index, array)
    interpreter.invoke()
    return interpreter


def relative_error(got: NDArray[Any], expected: NDArray[Any]) -> float:
    """The L2 norm of the difference over that of `expected`. Infinite if shapes, infinities or NaNs differ."""
    finite = np.isfinite(expected)
    if got.shape != expected.shape or not np.array_equal(got[~finite], expected[~finite], equal_nan=True):
        return math.inf
    wide = np.result_type(expected, np.float64)
    got, expected = got[finite].astype(wide), expected[finite].astype(wide)
    error = float(np.linalg.norm(got - expected) / max(float(np.linalg.norm(expected)), 1e-6))
    return math.inf if math.isnan(error) else error
