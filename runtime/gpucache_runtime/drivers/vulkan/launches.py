"""Kernels with their arguments, and the three ways to run several: loose, as a batch, and timed."""

import itertools
import struct
from collections.abc import Callable, Sequence
from ctypes import c_uint64, sizeof
from functools import partial

import numpy as np

from gpucache_runtime.drivers.backend import mismatch, packed_scalars
from gpucache_runtime.drivers.vulkan import declarations as vk
from gpucache_runtime.drivers.vulkan.card import Card
from gpucache_runtime.drivers.vulkan.commands import COMPUTE, Command
from gpucache_runtime.drivers.vulkan.library import Functions
from gpucache_runtime.drivers.vulkan.memory import Span
from gpucache_runtime.drivers.vulkan.pipelines import Pipelines
from gpucache_runtime.drivers.vulkan.stream import Work
from gpucache_runtime.errors import DeviceError
from gpucache_schema import Operation, push_constants


class Dispatch:
    def __init__(self, card: Card, pipelines: Pipelines, operation: Operation, spans: Sequence[Span]) -> None:
        if operation.kernel not in pipelines.handles:
            raise mismatch(operation, "the program lacks it")
        self.operation, self._card, self._pipelines, self._spans = operation, card, pipelines, list(spans)
        self._scalars = packed_scalars(operation.arguments)
        self._written = [ref.written for ref in operation.arguments.refs]
        self._pushed = push_constants.hold(operation.arguments)
        self.groups = operation.grid[0] // operation.work_group[0]

    def resize(self, sizes: Sequence[int]) -> None:
        if self.operation.is_sized:
            self.groups = sizes[self.operation.groups]
        for position, scalar in enumerate(self.operation.arguments.ints):
            if scalar.size >= 0:
                self._scalars[position] = struct.pack("=i", sizes[scalar.size])

    def set(self, position: int, span: Span) -> None:
        self._spans[position] = span

    def command(self) -> Command:
        """With the arguments as they are now."""
        addresses = struct.pack(f"={len(self._spans)}Q", *(span.address for span in self._spans))
        arguments = b"".join([addresses, *self._scalars])
        reads = [span for span, written in itertools.zip_longest(self._spans, self._written) if not written]
        if not self._pushed:
            reads.append(block := self._card.argument_memory.allocate(len(arguments)))
            block.on_host[:] = np.frombuffer(arguments, np.uint8)
            arguments = struct.pack("=Q", block.address)
        record = partial(self._record, arguments, self.groups)
        return Command(record, COMPUTE, reads, list(itertools.compress(self._spans, self._written)))

    def _record(self, arguments: bytes, groups: int, api: Functions, buffer: int) -> None:
        """A grid that is larger than the device allows takes several dispatches."""
        pipelines, most = self._pipelines, self._card.max_groups
        api.vkCmdBindPipeline(buffer, vk.VK_PIPELINE_BIND_POINT_COMPUTE, pipelines.handles[self.operation.kernel])
        for first in range(0, groups, most):
            constants = (push_constants.HEAD.pack(first) + arguments).ljust(push_constants.SIZE, b"\0")
            api.vkCmdPushConstants(
                buffer, pipelines.layout, vk.VK_SHADER_STAGE_COMPUTE_BIT, 0, len(constants), constants
            )
            api.vkCmdDispatch(buffer, min(groups - first, most), 1, 1)


class LooseDispatches:
    """Recorded anew for each run."""

    def __init__(self, dispatches: Sequence[Dispatch], add: Callable[[Work], None]) -> None:
        self._dispatches, self._add = dispatches, add
        self._sizes: Sequence[int] = ()

    def resize(self, sizes: Sequence[int]) -> None:
        self._sizes = sizes

    def enqueue(self) -> None:
        for dispatch in self._dispatches:
            dispatch.resize(self._sizes)
        self._add(Work([dispatch.command() for dispatch in self._dispatches if dispatch.groups > 0]))


class Batch:
    def __init__(self, dispatches: Sequence[Dispatch], add: Callable[[Work], None]) -> None:
        self._dispatches, self._add = dispatches, add
        self.work: Work | None = None
        """Made again after it has been set to None."""

    def __call__(self) -> None:
        self.work = self.work or Work([dispatch.command() for dispatch in self._dispatches], repeats=True)
        self._add(self.work)


class TimedDispatches:
    """Each runs alone, and is followed by a timestamp."""

    def __init__(self, card: Card, dispatches: Sequence[Dispatch]) -> None:
        device, hardware = card.device, card.device.hardware
        self._card, self._dispatches, self._count = card, dispatches, len(dispatches) + 1
        self._bits = hardware.families[hardware.queue_family or 0].timestampValidBits
        if not self._bits:
            raise DeviceError(f"{hardware.name} has no timestamps, so its kernels cannot be timed")
        request = vk.VkQueryPoolCreateInfo(queryType=vk.VK_QUERY_TYPE_TIMESTAMP, queryCount=self._count)
        self._pool = device.tie(
            self, device.api.vkDestroyQueryPool, device.create(device.api.vkCreateQueryPool, request)
        )

    def __call__(self) -> list[float]:
        device, ticks = self._card.device, (c_uint64 * self._count)()
        commands = [Command(self._reset, COMPUTE), self._timestamp(0)]
        for number, dispatch in enumerate(self._dispatches, 1):
            commands += [dispatch.command()._replace(alone=True), self._timestamp(number)]
        self._card.stream.add(Work(commands), {})
        self._card.stream.wait()
        flags = vk.VK_QUERY_RESULT_64_BIT | vk.VK_QUERY_RESULT_WAIT_BIT
        device.api.vkGetQueryPoolResults(device.handle, self._pool, 0, self._count, sizeof(ticks), ticks, 8, flags)
        tick = device.hardware.properties.limits.timestampPeriod * 1e-9
        return [(end - start) % (1 << self._bits) * tick for start, end in itertools.pairwise(ticks)]

    def _reset(self, api: Functions, buffer: int) -> None:
        api.vkCmdResetQueryPool(buffer, self._pool, 0, self._count)

    def _timestamp(self, number: int) -> Command:
        def record(api: Functions, buffer: int) -> None:
            api.vkCmdWriteTimestamp(buffer, vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, self._pool, number)

        return Command(record, COMPUTE)
