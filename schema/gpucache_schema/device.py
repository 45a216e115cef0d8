"""What is recorded of a device. fbs/device.fbs explains the fields."""

from dataclasses import dataclass, field, replace

from gpucache_schema.operation import SINCE_FORMAT_2
from gpucache_schema.tensor import Storage, TensorDescriptor


@dataclass(frozen=True)
class DeviceIdentity:
    platform_name: str
    platform_vendor: str
    platform_version: str
    device_name: str
    device_vendor: str
    device_version: str
    driver_version: str
    address_bits: int
    host_architecture: str
    os_build: str = ""

    def runs_code_of(self, other: "DeviceIdentity") -> bool:
        """Whether binaries that were built on `other` may be given to this device."""
        same = replace(other, host_architecture=self.host_architecture) == self
        return same and not lacking_features(other.host_architecture, self.host_architecture)


def lacking_features(needed: str, present: str) -> set[str]:
    """The parts of one `host_architecture` that another lacks."""
    return set(needed.split("+")) - set(present.split("+"))


@dataclass(frozen=True)
class DeviceLimits:
    gpu: bool
    compute_units: int
    vector_width: int
    work_group_size: int
    local_memory: int
    global_memory: int
    allocation_size: int
    alignment: int
    image_buffer_size: int = 0
    image_2d_size: tuple[int, ...] = (0, 0)
    image_3d_size: tuple[int, ...] = (0, 0, 0)
    image_array_size: int = 0
    subgroup_size: int = field(default=0, metadata=SINCE_FORMAT_2)
    features: tuple[str, ...] = field(default=(), metadata=SINCE_FORMAT_2)
    matrix_shape: tuple[int, ...] = field(default=(), metadata=SINCE_FORMAT_2)

    def holds_image(self, tensor: TensorDescriptor) -> bool:
        """Whether a tensor with an image storage is within the limits of that kind of image."""
        largest = {
            Storage.IMAGE_BUFFER: (self.image_buffer_size,),
            Storage.TEXTURE_3D: self.image_3d_size,
            Storage.TEXTURE_ARRAY: (*self.image_2d_size, self.image_array_size),
        }.get(tensor.storage, self.image_2d_size)
        return all(size <= limit for size, limit in zip(tensor.extent, largest, strict=False))


@dataclass(frozen=True)
class DeviceInfo:
    identity: DeviceIdentity
    limits: DeviceLimits
