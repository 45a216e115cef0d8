"""The type and quantization that a tensor of the file has in the graph."""

from typing import Any

import numpy as np

from gpucache.compiler.ir.graph import COMPLEX
from gpucache.compiler.nn.quantization import Quant
from gpucache.errors import UnsupportedError
from gpucache.frontends.tflite.file.model import CONSTANT_DTYPES, Tensor


def dtype_of(tensor: Tensor) -> np.dtype[Any]:
    if tensor.type not in CONSTANT_DTYPES:
        raise UnsupportedError(f"on {tensor.type.lower()} tensors")
    return COMPLEX if tensor.type == "COMPLEX64" else CONSTANT_DTYPES[tensor.type]


def quant_of(tensor: Tensor) -> Quant | None:
    """Old converters leave a scale of zero, or scales on float tensors. Those mean nothing."""
    quant = tensor.quant
    return quant if quant and "INT" in tensor.type and (quant.scales.size > 1 or quant.scale) else None
