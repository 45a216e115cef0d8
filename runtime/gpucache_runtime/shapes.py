"""Reads the values of a signature's symbols off the shapes of its inputs."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from gpucache_runtime.errors import InputError
from gpucache_runtime.inputs import host_array
from gpucache_runtime.sizes import describe
from gpucache_runtime.slots import driver_of
from gpucache_schema import CompiledModel, Port, SizeKind


class InputShapes:
    def __init__(self, model: CompiledModel, inputs: Sequence[Port]) -> None:
        self._table = model.sizes
        self._inputs = [(n, port, axes) for n, port in enumerate(inputs) if (axes := model.tensors[port.tensor].sizes)]
        sizes = {index: model.sizes[index] for _, _, indices in self._inputs for index in indices}
        self._largest = {index: size.second for index, size in sizes.items() if size.kind is SizeKind.SYMBOL}

    def symbols(self, shapes: Sequence[tuple[int, ...] | None]) -> dict[int, int]:
        """Their values by their indices. One that only inputs without a shape have is as large as it can be."""
        found: dict[int, tuple[int, Port]] = {}
        for position, port, axes in self._inputs:
            if (shape := shapes[position]) is None:
                continue
            if len(shape) != len(axes):
                raise self._misfit(port, axes, shape)
            for index, length in zip(axes, shape, strict=True):
                size = self._table[index]
                if not size.first <= length <= max(size.first, size.second):
                    raise self._misfit(port, axes, shape)
                if index in self._largest and (first := found.setdefault(index, (length, port)))[0] != length:
                    raise InputError(
                        f"{describe(size)} is {first[0]} in the input {first[1].name!r}, but {length} in the input "
                        f"{port.name!r}; they must be equal"
                    )
        return self._largest | {index: length for index, (length, _) in found.items()}

    def _misfit(self, port: Port, axes: Sequence[int], shape: tuple[int, ...]) -> InputError:
        sizes = [self._table[index] for index in axes]
        wanted = ", ".join(describe(size) if size.kind is SizeKind.SYMBOL else str(size.first) for size in sizes)
        fix = "add the batch axis with x[None]" if len(shape) + 1 == len(axes) else "load the model with other shapes="
        return InputError(f"the input {port.name!r} takes shape [{wanted}], but was given {list(shape)}; {fix}")


def shape_of(value: Any) -> tuple[int, ...] | None:
    """None for bare device memory, and for what is no array at all."""
    if hasattr(value, "shape"):
        return tuple(value.shape)
    if value is not None and (hasattr(value, "__dlpack__") or not driver_of(value)):
        with suppress(BufferError, RuntimeError, TypeError, ValueError):
            return host_array(value).shape
    return None
