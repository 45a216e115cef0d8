"""Looks over the first instructions of a module that Slang has made."""

from array import array

from gpucache_runtime.errors import BuildError
from gpucache_schema import DeviceLimits
from gpucache_schema.shaders import Shader

_HEADER_WORDS = 5
_CAPABILITY, _DECORATE = 17, 71
_DEBUG = (3, 5, 6)
"""OpSource, OpName and OpMemberName. Older drivers and layers refuse the number of the source's language."""
_COOPERATIVE_MATRIX = 6022
_NEEDS = {10: ("float64", "shaderFloat64"), 11: ("int64", "shaderInt64")}
"""By capability. Kernels ask for the other features before they use them, but a tensor's type is the model's choice."""


def shader(kernel: str, code: bytes, limits: DeviceLimits) -> Shader:
    """Without its debug instructions. Raises BuildError if it needs what the device lacks."""
    words, capabilities = array("I", code), set()
    kept, position = words[:_HEADER_WORDS], _HEADER_WORDS
    while words[position] & 0xFFFF != _DECORATE:
        length, opcode = divmod(words[position], 1 << 16)
        if opcode == _CAPABILITY:
            capabilities.add(words[position + 1])
        if opcode not in _DEBUG:
            kept += words[position : position + length]
        position += length
    for feature, name in (_NEEDS[number] for number in capabilities & _NEEDS.keys()):
        if feature not in limits.features:
            raise BuildError(f"the model computes with {feature}, and the device lacks {name}; use another device")
    return Shader(kernel, (kept + words[position:]).tobytes(), full_subgroups=_COOPERATIVE_MATRIX in capabilities)
