"""The binary of a program for Vulkan. fbs/shaders.fbs explains the fields."""

from dataclasses import dataclass, field

from gpucache_schema.operation import SINCE_FORMAT_2


@dataclass(frozen=True)
class Shader:
    kernel: str
    code: bytes = field(repr=False)
    full_subgroups: bool = False


@dataclass(frozen=True)
class Shaders:
    shaders: tuple[Shader, ...] = field(metadata=SINCE_FORMAT_2)
    pipeline_cache: bytes = field(default=b"", repr=False)
