"""The validation layers do not see what a kernel reaches by its address, so the barriers are checked here."""

import itertools
import random

from gpucache_runtime.drivers.vulkan import commands, declarations as vk
from gpucache_runtime.drivers.vulkan.commands import COMPUTE, TRANSFER, Command, independent_groups, record_all
from gpucache_runtime.drivers.vulkan.memory import Span

BLOCKS = object(), object()
A, B, C = (Span(BLOCKS[0], offset, 16) for offset in (0, 16, 32))


class Log(list):
    """Stands for a device's functions."""

    def vkCmdPipelineBarrier(self, buffer, before, after, flags, count, barrier, *others):
        self.append((before, after, barrier.srcAccessMask, barrier.dstAccessMask))


def command(name, reads=(), writes=(), stage=COMPUTE):
    return Command(lambda log, _: log.append(name), stage, reads, writes)


def sizes(*given):
    return list(map(len, independent_groups(given)))


def test_only_a_write_to_the_same_bytes_is_a_dependency():
    assert sizes(command("", [A], [B]), command("", [A], [C])) == [2]
    assert sizes(command("", writes=[A]), command("", [A._replace(block=BLOCKS[1])])) == [2]
    assert sizes(command("", [A], [B]), command("", [B], [C])) == [1, 1]
    assert sizes(command("", [A], [B]), command("", [C], [A])) == [1, 1]
    assert sizes(command("", writes=[A]), command("", writes=[A.part(15, 2)])) == [1, 1]
    assert sizes(*[command("", [A])] * (commands.MAX_SIDE_BY_SIDE + 1)) == [commands.MAX_SIDE_BY_SIDE, 1]


def bytes_of(spans):
    return {(id(block), at) for block, start, size in spans for at in range(start, start + size)}


def conflict(x, y):
    return bytes_of(x.writes) & bytes_of([*y.reads, *y.writes]) or bytes_of(x.reads) & bytes_of(y.writes)


def test_random_commands_get_the_barriers_that_they_need_and_no_other():
    rng = random.Random(0)

    def spans():
        return [Span(rng.choice(BLOCKS), rng.randrange(200), rng.randrange(1, 20)) for _ in range(rng.randrange(3))]

    given = [command("", spans(), spans()) for _ in range(2000)]
    groups = independent_groups(given)
    assert [each for group in groups for each in group] == given
    assert not any(conflict(*pair) for group in groups for pair in itertools.combinations(group, 2))
    assert all(any(conflict(each, after[0]) for each in before) for before, after in itertools.pairwise(groups))


def test_a_barrier_covers_the_stages_on_its_two_sides():
    given = [command("in", [], [A], TRANSFER), command("f", [A], [B]), command("g", [A], [C])]
    record_all(log := Log(), 0, [*given, command("out", [B], [], TRANSFER)])
    copied, computed = vk.VK_ACCESS_TRANSFER_WRITE_BIT, vk.VK_ACCESS_SHADER_WRITE_BIT
    by_copies, by_kernels = copied | vk.VK_ACCESS_TRANSFER_READ_BIT, computed | vk.VK_ACCESS_SHADER_READ_BIT
    assert log == [
        (COMPUTE | TRANSFER, TRANSFER, computed | copied, by_copies),
        "in",
        (TRANSFER, COMPUTE, copied, by_kernels),
        "f",
        "g",
        (COMPUTE, TRANSFER, computed, by_copies),
        "out",
        (TRANSFER, vk.VK_PIPELINE_STAGE_HOST_BIT, copied, vk.VK_ACCESS_HOST_READ_BIT),
    ]
