"""How a Vulkan kernel gets its arguments, which the compiler and the driver must agree on. See fbs/shaders.fbs."""

import struct

from gpucache_schema.operation import Arguments

SIZE = 128
"""What every device offers."""
HEAD = struct.Struct("=i4x")


def hold(arguments: Arguments) -> bool:
    """Whether they have room for the arguments themselves."""
    buffers = len(arguments.refs) + len(arguments.objects)
    words = len(arguments.ints) + sum(scalar.wide for scalar in arguments.ints) + len(arguments.floats)
    return HEAD.size + 8 * buffers + 4 * words <= SIZE
