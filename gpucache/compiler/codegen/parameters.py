"""Collects a kernel's parameters as its text asks for them, so that unused arguments never appear."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucache.compiler.codegen import ctype
from gpucache.compiler.codegen.access import Access
from gpucache.compiler.codegen.languages.syntax import Parameter, Syntax
from gpucache.compiler.schedule.jobs import Slot
from gpucache.compiler.sizes import Size
from gpucache_schema import Arguments, DataObject, FloatScalar, IntScalar, Storage, TensorDescriptor, TensorRef


class Parameters:
    """Each method takes a hint for the argument's name, and gives the same result for the same `key` again."""

    def __init__(self, syntax: Syntax) -> None:
        self._syntax = syntax
        self._known: dict[Hashable, Any] = {}
        self._names: set[str] = set()
        self._refs: dict[TensorRef, Access] = {}
        self._objects: dict[str, Access] = {}
        self._ints: list[IntScalar] = []
        self._floats: list[FloatScalar] = []
        self.sizes: dict[str, Size] = {}
        """What the runtime gives the ints of these names."""

    def tensor(self, hint: str, slot: Slot, *, written: bool = False) -> Access:
        if slot not in self._known:
            name = self._name(hint)
            self._known[slot] = self._refs[TensorRef(name, slot.index, written)] = Access(_c(name), slot.descriptor)
        return self._known[slot]

    def constant(self, hint: str, key: Hashable, data: NDArray[Any] | TensorDescriptor) -> Access:
        if key not in self._known:
            name = self._name(hint)
            descriptor = data if isinstance(data, TensorDescriptor) else TensorDescriptor.of(data)
            self._known[key] = self._objects[name] = Access(_c(name), descriptor)
        return self._known[key]

    def scalar(self, hint: str, key: Hashable, number: NDArray[Any]) -> str:
        """An expression of the number's register type."""
        if key not in self._known:
            name, dtype = self._name(hint), number.dtype
            if dtype in (np.float16, np.float32):
                self._floats.append(FloatScalar(name, number.item(), half=dtype == np.float16))
                self._known[key] = _c(name)
            else:  # Doubles and unsigned integers travel as their bits.
                bits = number.view(f"i{dtype.itemsize}") if dtype.itemsize >= 4 else number
                self._ints.append(IntScalar(name, int(bits.item()), wide=dtype.itemsize == 8))
                kind = ctype.register(dtype)
                self._known[key] = _c(name) if kind == "int" else f"BITS_AS({kind}, {_c(name)})"
        return self._known[key]

    def size(self, hint: str, key: Hashable, size: Size) -> str:
        if key not in self._known:
            self._known[key] = self.scalar(hint, key, np.zeros((), np.int32))
            self.sizes[self._ints[-1].name] = size
        return self._known[key]

    def arguments(self) -> Arguments:
        objects = tuple(DataObject(name, access.tensor) for name, access in self._objects.items())
        return Arguments(tuple(self._refs), objects, tuple(self._ints), tuple(self._floats))

    def declared(self) -> list[Parameter]:
        """In the order of `arguments`."""
        memories = [(access, ref.written, "UNSHARED" if ref.written else "INPUT") for ref, access in self._refs.items()]
        memories += [(access, False, "UNSHARED") for access in self._objects.values()]
        declared = [
            Parameter(access.type(self._syntax, written=written), access.name, "" if access.is_image else qualifier)
            for access, written, qualifier in memories
        ]
        declared += [Parameter("long" if scalar.wide else "int", _c(scalar.name)) for scalar in self._ints]
        return declared + [Parameter("float", _c(scalar.name)) for scalar in self._floats]

    def preludes(self) -> Iterator[str]:
        """The files that its images need."""
        for ref, access in self._refs.items():
            if access.is_image and not ref.written:
                yield "images.cl"
            elif access.tensor.storage is Storage.TEXTURE_3D:
                yield "image_3d_writes.cl"

    def _name(self, hint: str) -> str:
        name, count = hint, 1
        while name in self._names:
            count += 1
            name = f"{hint}_{count}"
        self._names.add(name)
        return name


def _c(name: str) -> str:
    return f"args_{name}"
