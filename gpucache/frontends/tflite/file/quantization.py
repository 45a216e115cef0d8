"""Reads and checks a tensor's scales and zero points."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from gpucache.compiler.nn.quantization import Quant
from gpucache.errors import ModelError, UnsupportedError
from gpucache.frontends.tflite.file.constants import array_of
from gpucache.frontends.tflite.file.model import CONSTANT_DTYPES, Tensor


def quantization(tensor: Tensor, table: Any, tensors: Sequence[Tensor]) -> Quant | None:
    """From the schema's QuantizationParametersT. Blockwise scales are other tensors of the subgraph."""
    scales, zeros, axis, block, shape = table.scale, table.zeroPoint, table.quantizedDimension, 0, tensor.shape
    if isinstance(details := table.details, schema.BlockwiseQuantizationT):
        *across, block = [details.blockSize] if details.blockShape is None else details.blockShape.tolist()
        if math.prod(across[: len(shape)]) != 1:
            fix = "quantize along the last alone"
            raise UnsupportedError(f"tensor {tensor.name!r} has blocks over several axes; {fix}")
        scales, zeros, axis = _held(tensors, details.scales), _held(tensors, details.zeroPoints), 0
        fits = block > 0 and shape[-1] % block == 0 and scales.size and scales.size * block == math.prod(shape)
    elif details is not None:
        raise UnsupportedError(f"tensor {tensor.name!r} has {type(details).__name__[:-1]}; quantize it per channel")
    elif scales is None or not scales.size:
        return None
    else:
        axis = 0 if len(shape) == 1 and scales.size > 1 else axis  # Old converters gave a bias its filter's axis.
        fits = scales.size == 1 or (0 <= axis < len(shape) and shape[axis] == scales.size)
    zeros = np.zeros(1, np.int64) if zeros is None or not zeros.size else zeros
    if not fits or zeros.size not in (1, scales.size) or zeros.dtype.kind not in "iu":
        raise ModelError(f"the scales of tensor {tensor.name!r} do not fit its shape {list(shape)}")
    if not np.isfinite(scales).all() or np.abs(zeros.astype(np.float64)).max() >= 2**31:
        raise ModelError(f"tensor {tensor.name!r} has a scale or zero point that is out of range")
    return Quant(scales, np.broadcast_to(zeros, scales.shape), axis, block)


def _held(tensors: Sequence[Tensor], index: int) -> NDArray[Any]:
    """The elements of a constant, or none."""
    found = 0 <= index < len(tensors) and tensors[index].data is not None and tensors[index].type in CONSTANT_DTYPES
    return array_of(tensors[index]).reshape(-1) if found else np.empty(0)
