"""One run of a signature on TensorBuffers."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpucache.api.model import Model
from gpucache.compiled_model.buffers import TensorBuffer
from gpucache.interpreter.errors import StateError
from gpucache_runtime import Device, DeviceTensor, InputError

Details = dict[str, Any]
"""What an Interpreter tells of a tensor."""
Use = tuple[TensorBuffer, Details]


def run(model: Model, key: str, inputs: Sequence[Use], outputs: Sequence[Use]) -> None:
    """Kernels use a buffer in place if it has its tensor's type and shape. Any other goes through the host."""
    for buffer, details in [*inputs, *outputs]:
        if buffer.nbytes < size_of(details):
            raise StateError(f"{details['name']!r} needs {size_of(details)} bytes, but its buffer has {buffer.nbytes}")
    given = [_fitting(*use, model.device) or _as_array(*use) for use in inputs]
    targets = [_fitting(*use, model.device) for use in outputs]
    # A buffer that serves twice, as a language model's cache may, gets its result when the kernels are done.
    used = [buffer for buffer, _ in [*inputs, *outputs]]
    in_place = [x if used.count(buffer) == 1 else None for x, (buffer, _) in zip(targets, outputs, strict=True)]
    try:
        results = model.session.enqueue(key, given, in_place)
    except InputError as error:
        raise StateError(*error.args) from error
    for (buffer, _), target, result in zip(outputs, targets, results, strict=True):
        if target is None:
            buffer.write_bytes(result.download())
        elif target is not result:
            target.copy_from(result)
    model.wait()


def size_of(details: Details) -> int:
    return math.prod(details["shape"].tolist()) * np.dtype(details["dtype"]).itemsize


def _fitting(buffer: TensorBuffer, details: Details, device: Device) -> DeviceTensor | None:
    fits = buffer.dtype == details["dtype"] and buffer.shape == tuple(details["shape"])
    return buffer.on(device) if fits else None


def _as_array(buffer: TensorBuffer, details: Details) -> Any:
    return buffer.read_bytes(size_of(details)).view(details["dtype"]).reshape(details["shape"])
