"""DLPack's capsules, read and made through ctypes."""

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p, py_object
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

VERSION = (1, 0)
CPU, CUDA, OPENCL, VULKAN, CUDA_MANAGED = 1, 2, 4, 7, 13
"""Kinds of device."""
DEFAULT_STREAM, NO_STREAM = 1, -1
"""A borrower that names no stream means the first. One that names the second orders its work by itself."""
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_BOOL = 6
_READ_ONLY = 1
_VERSIONED_NAME = b"dltensor_versioned"


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_kind", c_int32),
        ("device_number", c_int32),
        ("rank", c_int32),
        ("kind", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("offset", c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("version", c_uint32 * 2),
        ("manager", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


class ArrayView(NamedTuple):
    """What another library says of its array."""

    address: int
    dtype: str
    """As NumPy names it, if it has the type."""
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None
    """In bytes. None for a row-major array."""
    read_only: bool


def view_of(capsule: object) -> ArrayView:
    """The capsule is not used up: the memory lasts as long as it does, and it calls the deleter itself."""
    tensor, flags = _open(capsule)
    dtype = "bool" if tensor.kind == _BOOL else f"{_KINDS.get(tensor.kind, 'opaque')}{tensor.bits}"
    return ArrayView(
        address=(tensor.data or 0) + tensor.offset,
        dtype=dtype if tensor.lanes == 1 else f"{dtype}x{tensor.lanes}",
        shape=tuple(tensor.shape[: tensor.rank]),
        strides=tuple(step * tensor.bits // 8 for step in tensor.strides[: tensor.rank]) if tensor.strides else None,
        read_only=bool(flags & _READ_ONLY),
    )


def capsule_of(
    interface: dict[str, Any], owner: object, device: tuple[int, int], max_version: tuple[int, int] | None
) -> object:
    """For the memory that an array interface describes, which lasts as long as `owner`.

    NumPy makes it, without touching the memory. Its deleter is C, so it may be called from any thread and at exit.
    """
    array = np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))
    capsule = array.__dlpack__(max_version=max_version) if max_version else array.__dlpack__()
    tensor, _ = _open(capsule)
    tensor.device_kind, tensor.device_number = device
    tensor.data = interface["data"][0]
    return capsule


def _open(capsule: object) -> tuple[_Tensor, int]:
    """Its tensor, in place, and its flags."""
    name = _capsule_name(capsule)
    if name == _VERSIONED_NAME:
        versioned = _Versioned.from_address(_capsule_pointer(capsule, name))
        if versioned.version[0] != VERSION[0]:
            raise BufferError(f"it is of DLPack {versioned.version[0]}")
        return versioned.tensor, versioned.flags
    return _Tensor.from_address(_capsule_pointer(capsule, b"dltensor")), 0
