"""A program's binary, which is an encoded Shaders."""

from gpucache_runtime.errors import BinaryRefused
from gpucache_schema import BinaryFormat, DecodeError, decode, encode
from gpucache_schema.shaders import Shaders


def packed(shaders: Shaders) -> tuple[BinaryFormat, bytes]:
    return BinaryFormat.PIPELINES if shaders.pipeline_cache else BinaryFormat.SPIRV, encode(shaders)


def unpacked(binary: bytes) -> Shaders:
    try:
        return decode(binary, Shaders)
    except DecodeError as error:
        raise BinaryRefused(f"the compiled program is not one for Vulkan ({error})") from error
