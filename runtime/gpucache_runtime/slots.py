"""A signature's port, and the caller's memory in its place."""

import threading
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucache_runtime import opencl_compat
from gpucache_runtime.device import Device
from gpucache_runtime.drivers import registry
from gpucache_runtime.drivers.backend import Staging
from gpucache_runtime.drivers.protocol import Driver
from gpucache_runtime.errors import InputError
from gpucache_runtime.inputs import checked_array
from gpucache_runtime.tensors import DeviceTensor, describe, same_layout
from gpucache_schema import Port, TensorDescriptor


def driver_of(value: object) -> Driver | None:
    """The driver that has the value's memory. None for what lies on the host."""
    if value is None or type(value) is np.ndarray:
        return None
    return value.device.driver if isinstance(value, DeviceTensor) else registry.owner_of(value)


class PerThread(threading.local):
    tensor: DeviceTensor | None = None


class Slot:
    def __init__(
        self, port: Port, kind: str, stored: TensorDescriptor | None, varies: bool, device: Device, home: Device
    ) -> None:
        """Kernels run on `device`. `home` is the same hardware as the caller sees it."""
        self.port, self.stored, self._device, self._home = port, stored, device, home
        self.varies, self.descriptor, self.nbytes = varies, port.descriptor, port.descriptor.nbytes
        """Where the port's shape varies, they are those of the present run."""
        self.what, self.written = f"the {kind} {port.name!r}", kind == "output"
        self.bound: Any = None
        self.external: DeviceTensor | None = None
        """The caller's memory in the latest run."""
        self.stand_in: DeviceTensor | None = None
        """Takes the place of that, with a copy, if kernels cannot use it where it lies."""
        self.converts = True
        self.handed_out = PerThread()
        """The model's own memory, as each thread was given it."""
        self.claimed = False
        """Whether any thread was. From then on the memory depends on who runs."""
        self.stagings: dict[int, Staging] = {}
        """By their sizes."""

    def resize(self, shape: tuple[int, ...]) -> None:
        self.descriptor = TensorDescriptor(self.descriptor.dtype, shape, quantization=self.descriptor.quantization)
        self.nbytes = self.descriptor.nbytes

    def resolve(self, given: Any) -> DeviceTensor | NDArray[Any] | None:
        """What a run uses, checked: the caller's memory, an array to send, or None for an output's own memory."""
        value = self.bound if given is None else given
        if value is None and not self.written:
            raise InputError(f"{self.what} is missing")
        if value is None:
            own = self.handed_out.tensor
            return own if own and own.device is not self._device else None  # It has moved, and is still kept current.
        if not self.written and self._goes_through_host(value):
            return checked_array(value, self.descriptor, self.what)
        try:
            return self.adopt(value)
        except InputError:
            if not self.written and not isinstance(value, DeviceTensor) and hasattr(value, "__array__"):
                with suppress(RuntimeError, TypeError, ValueError):  # Some libraries' arrays download themselves.
                    return checked_array(np.asarray(value), self.descriptor, self.what)
            raise

    def adopt(self, value: Any) -> DeviceTensor:
        """The caller's memory as the dense tensor of the port, or else as the one that the kernels use."""
        if isinstance(value, DeviceTensor):
            self._check(value)
            tensor = value
        else:
            descriptor = self.stored if self.stored and opencl_compat.is_image(value) else self.descriptor
            tensor = DeviceTensor.around(value, descriptor, self._home, self.what)
        tensor.backend.check_access(tensor.allocation, self.written, self.what)
        return tensor

    def attach(self, external: DeviceTensor | None) -> DeviceTensor | None:
        """Returns what the kernels are to use for it."""
        self.external = external
        self.converts = external is None or same_layout(external.descriptor, self.descriptor)
        if external is None or self._usable(external):
            self.stand_in = None
            return external
        if not (self.stand_in and same_layout(self.stand_in.descriptor, external.descriptor)):
            self.stand_in = DeviceTensor(external.descriptor, device=self._device)
        return self.stand_in

    def _goes_through_host(self, value: Any) -> bool:
        """What lies there does, and so does another library's array whose driver does not see this hardware."""
        if not (driver := driver_of(value)):
            return True
        return hasattr(value, "__dlpack__") and not isinstance(value, DeviceTensor) and not self._home.through(driver)

    def _check(self, tensor: DeviceTensor) -> None:
        layouts = [layout for layout in (self.descriptor, self.stored) if layout]
        if not any(same_layout(tensor.descriptor, layout) for layout in layouts):
            raise InputError(
                f"{self.what} takes {' or '.join(map(describe, layouts))}, but was given "
                f"{describe(tensor.descriptor)}; gpucache.convert changes a tensor's storage and type"
            )
        if tensor.device is self._device:
            return
        if not (here := self._home.through(tensor.device.driver)):
            raise InputError(f"{self.what} is on {self._home}, but was given a tensor on {tensor.device}")
        tensor.join(here, self.what)
        if registry.is_slower(self._device.driver.name, than=tensor.device.driver):
            tensor.move_to(self._device)  # It is copied once, and not for every run.

    def _usable(self, tensor: DeviceTensor) -> bool:
        return tensor.device.driver is self._device.driver and tensor.backend.is_aligned(tensor.allocation)
