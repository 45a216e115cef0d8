"""What all users of one device in this process share."""

from gpucache_runtime.drivers.vulkan.logical import LogicalDevice, opened
from gpucache_runtime.drivers.vulkan.memory import CACHED, LOCAL, MAPPED, Allocator
from gpucache_runtime.drivers.vulkan.physical import PhysicalDevice
from gpucache_runtime.drivers.vulkan.pipelines import Pipelines, pipeline_layout
from gpucache_runtime.drivers.vulkan.stream import Stream
from gpucache_runtime.drivers.vulkan.timeline import Timeline
from gpucache_runtime.drivers.vulkan.transfers import Transfers
from gpucache_runtime.once import once
from gpucache_schema.shaders import Shaders


class Card:
    def __init__(self, device: LogicalDevice) -> None:
        self.device, self.stream = device, Stream(Timeline(device))
        # The host can map only a little of a card's own memory, and reaches it slowly.
        self.memory = Allocator(device, LOCAL) if device.hardware.discrete else Allocator(device, LOCAL | MAPPED, LOCAL)
        self.argument_memory = Allocator(device, LOCAL | MAPPED, MAPPED)
        self.transfers = Transfers(self.stream, Allocator(device, MAPPED | CACHED, MAPPED))
        self.max_groups: int = device.hardware.properties.limits.maxComputeWorkGroupCount[0]
        self._layout = pipeline_layout(device)

    def pipelines(self, shaders: Shaders) -> Pipelines:
        return Pipelines(self.device, self._layout, shaders)


@once
def card_of(hardware: PhysicalDevice) -> Card:
    return Card(opened(hardware))
