"""LiteRT's results on the CPU, and how far ours lie from them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray

from gpucache_schema import Error, Signature


def litert_tensors(
    data: bytes, signature: Signature, inputs: Mapping[str, NDArray[Any]], indices: list[int], kernels: str
) -> dict[int, NDArray[Any]]:
    """These tensors of the signature's subgraph after one run with the named OpResolverType. Inputs are in order."""
    try:
        interpreter = Interpreter(
            model_content=data,
            experimental_op_resolver_type=OpResolverType[kernels],
            experimental_preserve_all_tensors=True,
        )
        if signature.key:
            interpreter.get_signature_runner(signature.key)(**inputs)
        else:
            for port, array in zip(signature.inputs, inputs.values(), strict=True):
                interpreter.resize_tensor_input(port.index, array.shape)
            interpreter.allocate_tensors()
            for port, array in zip(signature.inputs, inputs.values(), strict=True):
                interpreter.set_tensor(port.index, array)
            interpreter.invoke()
        return {index: interpreter.get_tensor(index, signature.subgraph) for index in indices}
    except (RuntimeError, ValueError) as error:
        raise Error(f"LiteRT cannot run this model, so there is nothing to compare with: {error}") from error


def relative_error(got: NDArray[Any], expected: NDArray[Any]) -> float:
    """The L2 norm of the difference over that of `expected`. Infinite if shapes, infinities or NaNs differ."""
    finite = np.isfinite(expected)
    if got.shape != expected.shape or not np.array_equal(got[~finite], expected[~finite], equal_nan=True):
        return math.inf
    wide = np.result_type(expected, np.float64)
    got, expected = got[finite].astype(wide), expected[finite].astype(wide)
    error = float(np.linalg.norm(got - expected) / max(float(np.linalg.norm(expected)), 1e-6))
    return math.inf if math.isnan(error) else error
