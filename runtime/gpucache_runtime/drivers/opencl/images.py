"""OpenCL images for the image storages."""

import pyopencl as cl

from gpucache_runtime.drivers.opencl.views import holding
from gpucache_runtime.errors import DeviceError
from gpucache_schema import DataType, DeviceLimits, Storage, TensorDescriptor

CHANNEL_TYPES = {
    DataType.FLOAT32: cl.channel_type.FLOAT,
    DataType.FLOAT16: cl.channel_type.HALF_FLOAT,
    DataType.INT8: cl.channel_type.SIGNED_INT8,
    DataType.INT16: cl.channel_type.SIGNED_INT16,
    DataType.INT32: cl.channel_type.SIGNED_INT32,
    DataType.UINT8: cl.channel_type.UNSIGNED_INT8,
    DataType.UINT16: cl.channel_type.UNSIGNED_INT16,
    DataType.UINT32: cl.channel_type.UNSIGNED_INT32,
    DataType.BOOL: cl.channel_type.UNSIGNED_INT8,
}
OBJECT_TYPES = {
    Storage.IMAGE_BUFFER: cl.mem_object_type.IMAGE1D_BUFFER,
    Storage.TEXTURE_2D: cl.mem_object_type.IMAGE2D,
    Storage.SINGLE_TEXTURE_2D: cl.mem_object_type.IMAGE2D,
    Storage.TEXTURE_3D: cl.mem_object_type.IMAGE3D,
    Storage.TEXTURE_ARRAY: cl.mem_object_type.IMAGE2D_ARRAY,
}


def create_image(context: cl.Context, tensor: TensorDescriptor, limits: DeviceLimits) -> cl.Image:
    storage = tensor.storage.name.lower()
    if tensor.dtype not in CHANNEL_TYPES:
        raise DeviceError(f"a {storage} cannot hold {tensor.dtype.numpy}; use a buffer")
    if not limits.holds_image(tensor):
        raise DeviceError(f"the device has no {storage} of {list(tensor.extent)} texels; use a buffer")
    width, height, depth = (*(max(size, 1) for size in tensor.extent), 1, 1)[:3]
    layout = cl.ImageDescriptor()
    layout.image_type = OBJECT_TYPES[tensor.storage]
    layout.shape = width, height, depth  # The depth sets an array's size too.
    layout.pitches = (0, 0)
    layout.num_mip_levels = layout.num_samples = 0
    backing = None
    if tensor.storage is Storage.IMAGE_BUFFER:
        backing = cl.Buffer(context, cl.mem_flags.READ_WRITE, width * 4 * tensor.dtype.numpy.itemsize)
    layout.buffer = backing
    texel = cl.ImageFormat(cl.channel_order.RGBA, CHANNEL_TYPES[tensor.dtype])
    return holding(cl.Image(context, cl.mem_flags.READ_WRITE, texel, desc=layout), backing)


def image_extent(image: cl.Image) -> tuple[int, ...]:
    """As TensorDescriptor.extent gives it."""
    if image.type == cl.mem_object_type.IMAGE2D_ARRAY:
        return image.width, image.height, image.array_size
    if image.type == cl.mem_object_type.IMAGE3D:
        return image.width, image.height, image.depth
    return (image.width, image.height) if image.type == cl.mem_object_type.IMAGE2D else (image.width,)
