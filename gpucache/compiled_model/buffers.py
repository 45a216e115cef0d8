"""LiteRT's TensorBuffer."""

from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpucache.interpreter.errors import StateError
from gpucache_runtime import Device, DeviceTensor, InputError

TYPES = ("bool", "int8", "uint8", "int32", "int64", "float16", "bfloat16", "float32", "float8_e4m3fn", "float8_e5m2")
"""Those that LiteRT reads and writes."""


class TensorBuffer:
    """Bytes with a type and a shape, which a CompiledModel creates. They go to the device in their first run, and stay.

    One from `create_from_host_memory` is the caller's array instead, and is copied in every run.
    """

    def __init__(self, array: NDArray[Any], *, may_move: bool = True) -> None:
        self._contents: NDArray[Any] | DeviceTensor | None = array
        self._may_move = may_move
        self.dtype, self.shape, self.nbytes = array.dtype, array.shape, array.nbytes

    @classmethod
    def create_from_host_memory(cls, data_array: NDArray[Any]) -> Self:
        """As in LiteRT, its shape is flat."""
        _check_type(_checked_array(data_array).dtype)
        if not data_array.flags.c_contiguous:
            raise InputError("data_array must be C-contiguous, as the buffer shares its memory")
        return cls(data_array.reshape(-1), may_move=False)

    def write(self, data_array: NDArray[Any]) -> None:
        """Copy its bytes to the start of the buffer. Nothing is converted."""
        _check_type(_checked_array(data_array).dtype, self.dtype)
        self.write_bytes(data_array)

    def read(self, num_elements: int, output_dtype: DTypeLike) -> NDArray[Any]:
        """The first bytes of the buffer, as a new flat array. Nothing is converted."""
        dtype = _check_type(output_dtype, self.dtype)
        if num_elements < 0:
            raise InputError(f"{num_elements} elements cannot be read")
        return self.read_bytes(num_elements * dtype.itemsize).view(dtype)

    def get_tensor_details(self) -> dict[str, Any]:
        self._alive()
        return {"dtype": self.dtype.name, "shape": list(self.shape)}

    def destroy(self) -> None:
        self._contents = None

    # The rest is for CompiledModel.

    def on(self, device: Device) -> DeviceTensor | None:
        """Its tensor, moved to that device if need be. None for the caller's array."""
        contents = self._alive()
        if not self._may_move:
            return None
        if not isinstance(contents, DeviceTensor) or contents.device is not device:
            contents = self._contents = DeviceTensor.of(np.asarray(contents), device=device)
        return contents

    def read_bytes(self, count: int) -> NDArray[np.uint8]:
        contents = self._alive(count)
        whole = contents.download() if isinstance(contents, DeviceTensor) else contents.copy()
        return _bytes_of(whole)[:count]

    def write_bytes(self, array: NDArray[Any]) -> None:
        contents, data = self._alive(array.nbytes), _bytes_of(array)
        if not isinstance(contents, DeviceTensor):
            _bytes_of(contents)[: data.size] = data
            return
        if data.size < self.nbytes:
            data = np.concatenate([data, self.read_bytes(self.nbytes)[data.size :]])
        contents.upload(data.view(self.dtype).reshape(self.shape))

    def _alive(self, needed: int = 0) -> NDArray[Any] | DeviceTensor:
        if self._contents is None:
            raise _Destroyed("the buffer was destroyed")
        if needed > self.nbytes:
            raise StateError(f"{needed} bytes do not fit the buffer, which has {self.nbytes}")
        return self._contents


class _Destroyed(StateError, ValueError):
    """LiteRT raises the one where the buffer is read or written, and the other in a run."""


def _bytes_of(array: NDArray[Any]) -> NDArray[np.uint8]:
    """A view, if the array is contiguous."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def _checked_array(value: Any) -> NDArray[Any]:
    if not isinstance(value, np.ndarray):
        raise InputError(f"data_array must be a NumPy array, not a {type(value).__name__}")
    return value


def _check_type(given: DTypeLike, own: np.dtype[Any] | None = None) -> np.dtype[Any]:
    try:
        dtype = np.dtype(given)
    except TypeError:
        raise InputError(f"{given!r} is no dtype") from None
    if not dtype.isnative or not (dtype.name in TYPES or (own is not None and dtype == own)):
        raise InputError(f"a buffer takes no {dtype}; convert the array to the buffer's own type")
    return dtype
