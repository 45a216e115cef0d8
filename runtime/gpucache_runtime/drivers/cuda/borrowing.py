"""Takes other libraries' arrays, through DLPack or the CUDA array interface, without a copy."""

from ctypes import byref, c_int, c_void_p
from typing import Any, NamedTuple

import numpy as np

from gpucache_runtime.drivers import dlpack
from gpucache_runtime.drivers.cuda.card import Card, Pointer, order
from gpucache_runtime.drivers.cuda.library import cuda
from gpucache_runtime.drivers.dlpack import ArrayView
from gpucache_runtime.errors import InputError
from gpucache_schema import Layout, TensorDescriptor

_DEVICE_ORDINAL = 9


class Loan(NamedTuple):
    """The owner of a Pointer into another library's memory."""

    holder: object
    read_only: bool
    stream: int | None
    """That of the lender, if it names one. Its later work must wait for ours."""


def is_on_a_card(value: Any) -> bool:
    """This starts no driver."""
    if hasattr(value, "__dlpack_device__"):
        return value.__dlpack_device__()[0] in (dlpack.CUDA, dlpack.CUDA_MANAGED)
    return hasattr(type(value), "__cuda_array_interface__") or hasattr(value, "__cuda_array_interface__")


def borrow(value: Any, descriptor: TensorDescriptor, card: Card, what: str) -> Pointer:
    """The card's stream waits for whatever the lender has still to write."""
    if not is_on_a_card(value):
        raise InputError(f"{what} takes a device tensor or an array on a CUDA device, not {type(value)}")
    try:
        view, loan = _by_dlpack(value, card, what) if hasattr(value, "__dlpack__") else _by_interface(value, card, what)
    except InputError:
        raise
    except (AttributeError, BufferError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{what} was given a {type(value).__name__} that does not lend its memory: {error}") from error
    dtype, shape = descriptor.dtype.numpy, descriptor.shape
    if descriptor.layout is not Layout.DENSE or (view.dtype, view.shape) != (dtype.name, shape):
        raise InputError(f"{what} takes {dtype} {list(shape)}, but was given a dense {view.dtype} {list(view.shape)}")
    if not _is_row_major(view, dtype.itemsize):
        given = f"strides of {list(view.strides or ())} bytes"
        raise InputError(f"{what} takes a row-major array, but was given {given}; make it contiguous")
    if loan.stream:
        order(c_void_p(loan.stream), card.stream)
    return Pointer(view.address, loan)


def _by_dlpack(value: Any, card: Card, what: str) -> tuple[ArrayView, Loan]:
    _check_card(value.__dlpack_device__()[1], card, what)
    try:
        capsule = value.__dlpack__(stream=card.stream.value, max_version=dlpack.VERSION)
    except TypeError:  # A lender from before DLPack 1.0.
        capsule = value.__dlpack__(stream=card.stream.value)
    view = dlpack.view_of(capsule)
    return view, Loan(capsule, view.read_only, None)


def _by_interface(value: Any, card: Card, what: str) -> tuple[ArrayView, Loan]:
    interface = value.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise BufferError("it is masked")
    (address, read_only), strides = interface["data"], interface.get("strides")
    dtype, shape = str(np.dtype(interface["typestr"])), tuple(interface["shape"])
    if 0 not in shape:
        ordinal = c_int()
        if not cuda.succeeds("cuPointerGetAttribute", byref(ordinal), _DEVICE_ORDINAL, c_void_p(address)):
            raise BufferError("its address is on no CUDA device")
        _check_card(ordinal.value, card, what)
    view = ArrayView(address, dtype, shape, None if strides is None else tuple(strides), read_only)
    return view, Loan(value, read_only, interface.get("stream"))


def _check_card(ordinal: int, card: Card, what: str) -> None:
    if ordinal != card.ordinal:
        fix = f"move it, or use device='cuda:{ordinal}'"
        raise InputError(f"{what} is on cuda:{card.ordinal}, but was given memory of cuda:{ordinal}; {fix}")


def _is_row_major(view: ArrayView, itemsize: int) -> bool:
    """The stride of an axis of one element says nothing, and nor does any of an empty array."""
    if view.strides is None or 0 in view.shape:
        return True
    expected = itemsize
    for size, stride in zip(reversed(view.shape), reversed(view.strides), strict=False):
        if size > 1 and stride != expected:
            return False
        expected *= size
    return True
