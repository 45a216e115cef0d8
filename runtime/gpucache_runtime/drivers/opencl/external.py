"""Checks of the OpenCL objects that a caller brings."""

from typing import Any

import pyopencl as cl

from gpucache_runtime.drivers.backend import Memory
from gpucache_runtime.drivers.opencl.images import CHANNEL_TYPES, OBJECT_TYPES, image_extent
from gpucache_runtime.drivers.opencl.views import sub_buffer
from gpucache_runtime.errors import InputError
from gpucache_schema import Layout, Storage, TensorDescriptor


def checked_memory(value: Any, tensor: TensorDescriptor, queue: cl.CommandQueue, what: str) -> Memory:
    """The memory object of a Buffer, Image or Array that can hold `tensor` in the queue's context."""
    if not isinstance(value, cl.MemoryObjectHolder):
        return _array_memory(value, tensor, queue, what)
    check_context(value.context, queue, what)
    storage = tensor.storage.name.lower()
    if isinstance(value, cl.Image) == (tensor.storage is Storage.BUFFER):
        given = "an image" if isinstance(value, cl.Image) else "a buffer"
        raise InputError(f"{what} is a {storage}, but was given {given}; load the model with that storage=")
    if isinstance(value, cl.Image):
        texel = value.format.channel_order, value.format.channel_data_type
        wanted = OBJECT_TYPES[tensor.storage], (cl.channel_order.RGBA, CHANNEL_TYPES.get(tensor.dtype)), tensor.extent
        if (value.type, texel, image_extent(value)) != wanted:
            given = "one" if value.type == wanted[0] else "another kind of image"
            raise InputError(
                f"{what} is an RGBA {storage} of {tensor.dtype.numpy} with {list(tensor.extent)} texels, but was given "
                f"{given} of {value.format} with {list(image_extent(value))}"
            )
    elif value.size != max(tensor.nbytes, 1):
        raise InputError(
            f"{what} takes a buffer of {tensor.nbytes} bytes ({tensor.dtype.numpy} {list(tensor.shape)}), "
            f"but was given one of {value.size}"
        )
    return value


def _array_memory(array: Any, tensor: TensorDescriptor, queue: cl.CommandQueue, what: str) -> Memory:
    from pyopencl.array import Array

    if not isinstance(array, Array):
        raise InputError(f"{what} takes a device tensor or a pyopencl Buffer, Image or Array, not {type(array)}")
    check_context(array.context, queue, what)
    if tensor.layout is not Layout.DENSE or (array.dtype, array.shape) != (tensor.dtype.numpy, tensor.shape):
        given = f"{array.dtype} {list(array.shape)}"
        raise InputError(f"{what} takes {tensor.dtype.numpy} {list(tensor.shape)}, but was given a dense {given}")
    if not array.size:
        return cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 1)
    memory, alignment = array.base_data, queue.device.mem_base_addr_align // 8
    if not array.flags.c_contiguous or array.offset % alignment or not isinstance(memory, cl.MemoryObjectHolder):
        raise InputError(f"{what} takes a row-major array in a buffer, from a multiple of {alignment} bytes; copy it")
    if array.events:
        cl.enqueue_barrier(queue, wait_for=array.events)
    whole: Any = cl.Buffer.from_int_ptr(memory.int_ptr)  # A pooled buffer has no sub-regions of its own.
    return sub_buffer(whole, array.offset, array.nbytes) if array.offset else memory


def check_context(context: cl.Context | None, queue: cl.CommandQueue, what: str) -> None:
    if context != queue.context:
        raise InputError(
            f"{what} was given memory of another OpenCL context; pass that context's queue as device=, "
            "or allocate in model.device.context"
        )
