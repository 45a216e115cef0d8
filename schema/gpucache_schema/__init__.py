"""What gpucache stores: the descriptors, and their FlatBuffers encoding."""

from gpucache_schema.codec import FORMAT_VERSION, decode, encode
from gpucache_schema.device import DeviceIdentity, DeviceInfo, DeviceLimits
from gpucache_schema.errors import DecodeError, Error, NewerFormatError
from gpucache_schema.model import (
    Branch,
    Catalog,
    CompiledModel,
    HostStep,
    InputShape,
    Lifetime,
    Loop,
    Port,
    Recipe,
    Region,
    Signature,
    SourceTensor,
    Step,
    Tensor,
)
from gpucache_schema.operation import (
    Arguments,
    BinaryFormat,
    DataObject,
    FloatScalar,
    IntScalar,
    Operation,
    Program,
    TensorRef,
)
from gpucache_schema.payload import Payload
from gpucache_schema.tensor import DataType, Layout, Quantization, Storage, TensorDescriptor

__all__ = [
    "FORMAT_VERSION",
    "Arguments",
    "BinaryFormat",
    "Branch",
    "Catalog",
    "CompiledModel",
    "DataObject",
    "DataType",
    "DecodeError",
    "DeviceIdentity",
    "DeviceInfo",
    "DeviceLimits",
    "Error",
    "FloatScalar",
    "HostStep",
    "InputShape",
    "IntScalar",
    "Layout",
    "Lifetime",
    "Loop",
    "NewerFormatError",
    "Operation",
    "Payload",
    "Port",
    "Program",
    "Quantization",
    "Recipe",
    "Region",
    "Signature",
    "SourceTensor",
    "Step",
    "Storage",
    "Tensor",
    "TensorDescriptor",
    "TensorRef",
    "decode",
    "encode",
]
