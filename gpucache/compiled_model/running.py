"""One run of a signature on TensorBuffers."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from gpucache.api.model import Model
from gpucache.compiled_model.buffers import TensorBuffer
from gpucache.interpreter.errors import StateError
from gpucache_runtime import Device, DeviceTensor, InputError
from gpucache_schema import TensorDescriptor


class Use(NamedTuple):
    """A buffer, and the port that it is given for."""

    buffer: TensorBuffer
    name: str
    descriptor: TensorDescriptor

    def on(self, device: Device) -> DeviceTensor | None:
        """The buffer's tensor, if kernels can use that in place."""
        fits = (self.buffer.dtype, self.buffer.shape) == (self.descriptor.dtype.numpy, self.descriptor.shape)
        return self.buffer.on(device) if fits else None

    def as_array(self) -> NDArray[Any]:
        wanted = self.descriptor
        return self.buffer.read_bytes(wanted.nbytes).view(wanted.dtype.numpy).reshape(wanted.shape)


def run(model: Model, key: str, inputs: Sequence[Use], outputs: Sequence[Use]) -> None:
    """A buffer that lacks its port's type and shape goes through the host."""
    for buffer, name, descriptor in [*inputs, *outputs]:
        if buffer.nbytes < descriptor.nbytes:
            raise StateError(f"{name!r} needs {descriptor.nbytes} bytes, but its buffer has {buffer.nbytes}")
    given = [use.on(model.device) or use.as_array() for use in inputs]
    targets = [use.on(model.device) for use in outputs]
    # A buffer that serves twice, as a language model's cache may, gets its result when the kernels are done.
    times_used = Counter(use.buffer for use in [*inputs, *outputs])
    in_place = [target if times_used[use.buffer] == 1 else None for use, target in zip(outputs, targets, strict=True)]
    try:
        results = model.session.enqueue(key, given, in_place)
    except InputError as error:
        raise StateError(*error.args) from error
    for use, target, result in zip(outputs, targets, results, strict=True):
        if target is None:
            use.buffer.write_bytes(result.download())
        elif target is not result:
            target.copy_from(result)
    model.wait()
