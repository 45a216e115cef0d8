"""Which of several devices to take when the user names none."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gpucache_schema import DeviceInfo

_SOFTWARE = re.compile(r"llvmpipe|softpipe|lavapipe|swiftshader|basic render|oclgrind|emulat|simulat", re.IGNORECASE)
"""They compute on the processor, far more slowly than a CPU driver does, and some call themselves GPUs."""


class Candidate(NamedTuple):
    info: DeviceInfo
    discrete: bool
    """Whether it has memory of its own."""
    compiles_every_load: bool = False


def best(candidates: Sequence[Candidate]) -> int:
    """The position of the best. Among equals, the first."""
    top = max(map(_kind, candidates))
    rivals = {position: each.info for position, each in enumerate(candidates) if _kind(each) == top}
    roomiest = max(rivals.values(), key=lambda info: info.limits.global_memory)
    if roomiest.limits.gpu:
        # A compute unit is 8 lanes to one vendor and 128 to another, so their GPUs are compared by memory.
        rivals = {position: info for position, info in rivals.items() if _maker(info) == _maker(roomiest)}
    return max(rivals, key=lambda position: rivals[position].limits.compute_units)


def standing(candidate: Candidate) -> tuple[bool, ...]:
    """How the best devices of several drivers compare. They may be one GPU, so their sizes have no say."""
    return *_kind(candidate), not candidate.compiles_every_load


def _kind(candidate: Candidate) -> tuple[bool, bool, bool]:
    """Hardware before software, a GPU before a CPU, and a card before a GPU that shares the host's memory."""
    info = candidate.info
    return not _SOFTWARE.search(info.identity.device_name), info.limits.gpu, candidate.discrete


def _maker(info: DeviceInfo) -> tuple[str, str]:
    """Two drivers may count the units of one card differently, too."""
    return info.identity.device_vendor, info.identity.platform_name
