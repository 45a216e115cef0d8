"""Checks of the arrays that a caller brings."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucache_runtime.drivers import dlpack
from gpucache_runtime.errors import InputError
from gpucache_schema import TensorDescriptor


def host_array(value: Any) -> NDArray[Any]:
    """As `np.asarray`, and for what offers only DLPack, wherever it lies."""
    if not hasattr(value, "__dlpack__"):
        return np.asarray(value)
    if hasattr(value, "__array__"):
        with suppress(TypeError):  # PyTorch and CuPy refuse it for a device's memory.
            return np.asarray(value)
    is_on_host = value.__dlpack_device__()[0] == dlpack.CPU
    return np.from_dlpack(value) if is_on_host else np.from_dlpack(value, device="cpu")


def checked_array(value: Any, descriptor: TensorDescriptor, what: str) -> NDArray[Any]:
    """`value` in the descriptor's type. Only conversions that keep the values' meaning are made."""
    dtype = descriptor.dtype.numpy
    if type(value) is np.ndarray and value.dtype == dtype and value.shape == descriptor.shape:
        return value
    try:
        array = host_array(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{what} takes an array of {dtype}, and this is none: {error}") from error
    if array.shape != descriptor.shape:
        batch = (1, *array.shape) == descriptor.shape
        fix = "add the batch axis with x[None]" if batch else "reshape it, or load the model with other shapes="
        raise InputError(f"{what} takes shape {list(descriptor.shape)}, but was given {list(array.shape)}; {fix}")
    # Pixels as uint8 for a float input, or floats for a quantized one, would give wrong results without a word.
    whole = array.dtype.kind in "iu"
    literal = whole and not isinstance(value, np.ndarray | np.generic)
    if array.dtype.kind == dtype.kind or (whole and dtype.kind in "iu") or (literal and dtype.kind == "f"):
        converted = array.astype(dtype)
        if dtype.kind not in "iu" or np.array_equal(converted, array):
            return converted
    fix = "quantize it with the input's scale and zero point" if descriptor.quantization else "scale and convert it"
    raise InputError(f"{what} takes {dtype}, but was given {array.dtype}; {fix} first")
