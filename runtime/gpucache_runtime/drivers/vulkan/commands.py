"""Commands, and the barriers that they need between them."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from gpucache_runtime.drivers.vulkan import declarations as vk
from gpucache_runtime.drivers.vulkan.library import Functions
from gpucache_runtime.drivers.vulkan.memory import Span

COMPUTE, TRANSFER = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, vk.VK_PIPELINE_STAGE_TRANSFER_BIT
_HOST = vk.VK_PIPELINE_STAGE_HOST_BIT
_WRITES = {COMPUTE: vk.VK_ACCESS_SHADER_WRITE_BIT, TRANSFER: vk.VK_ACCESS_TRANSFER_WRITE_BIT, _HOST: 0}
_READS = {
    COMPUTE: vk.VK_ACCESS_SHADER_READ_BIT,
    TRANSFER: vk.VK_ACCESS_TRANSFER_READ_BIT,
    _HOST: vk.VK_ACCESS_HOST_READ_BIT,
}
MAX_SIDE_BY_SIDE = 64
"""Commands between two barriers. Each is compared with all the others."""


class Command(NamedTuple):
    """It holds all that it uses, so that nothing is freed while it waits or runs."""

    record: Callable[[Functions, int], None]
    """Adds it to a command buffer."""
    stage: int
    reads: Sequence[Span] = ()
    writes: Sequence[Span] = ()
    alone: bool = False
    """Whether it waits for all before it, whatever they touch."""


def copy(to: Span, source: Span) -> Command:
    region = vk.VkBufferCopy(source.offset, to.offset, source.size)

    def record(api: Functions, buffer: int) -> None:
        api.vkCmdCopyBuffer(buffer, source.block.buffer, to.block.buffer, 1, region)

    return Command(record, TRANSFER, [source], [to.part(0, source.size)])


def fill(to: Span, byte: int) -> Command:
    def record(api: Functions, buffer: int) -> None:
        api.vkCmdFillBuffer(buffer, to.block.buffer, to.offset, to.size + -to.size % 4, byte * 0x01010101)

    return Command(record, TRANSFER, writes=[to])


def independent_groups(commands: Iterable[Command]) -> list[list[Command]]:
    """The commands in their order, cut wherever one writes what an earlier one of its group uses, or the reverse."""
    groups: list[list[Command]] = []
    for command in commands:
        last = groups[-1] if groups else []
        if 0 < len(last) < MAX_SIDE_BY_SIDE and not any(_depends(command, earlier) for earlier in reversed(last)):
            last.append(command)
        else:
            groups.append([command])
    return groups


def _depends(command: Command, earlier: Command) -> bool:
    return (
        command.alone
        or _overlap(command.reads, earlier.writes)
        or _overlap(command.writes, [*earlier.reads, *earlier.writes])
    )


def _overlap(first: Sequence[Span], second: Sequence[Span]) -> bool:
    return any(
        block is other_block and start < other_start + other_size and other_start < start + size
        for block, start, size in first
        for other_block, other_start, other_size in second
    )


def record_all(api: Functions, buffer: int, commands: Iterable[Command]) -> None:
    """They wait for all that was submitted before, and the host can read what they have written."""
    before = COMPUTE | TRANSFER
    for group in independent_groups(commands):
        stages = reduce(or_, (command.stage for command in group))
        api.vkCmdPipelineBarrier(buffer, before, stages, 0, 1, _BARRIERS[before, stages], 0, None, 0, None)
        for command in group:
            command.record(api, buffer)
        before = stages
    api.vkCmdPipelineBarrier(buffer, before, _HOST, 0, 1, _BARRIERS[before, _HOST], 0, None, 0, None)


def _barrier(before: int, after: int) -> vk.VkMemoryBarrier:
    written = sum(access for stage, access in _WRITES.items() if stage & before)
    used = sum(_READS[stage] | _WRITES[stage] for stage in _READS if stage & after)
    return vk.VkMemoryBarrier(srcAccessMask=written, dstAccessMask=used)


_STAGES = (COMPUTE, TRANSFER, COMPUTE | TRANSFER)
_BARRIERS = {(before, after): _barrier(before, after) for before in _STAGES for after in (*_STAGES, _HOST)}
