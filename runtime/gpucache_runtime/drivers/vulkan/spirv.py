"""Finishes a module that Slang has made."""

from array import array
from collections.abc import Iterator

from gpucache_runtime.errors import BuildError
from gpucache_schema import DeviceLimits
from gpucache_schema.shaders import Shader

_HEADER_WORDS = 5
_CAPABILITY, _LOOP_MERGE = 17, 246
_DEBUG = (3, 5, 6)
"""OpSource, OpName and OpMemberName. Older drivers and layers refuse the number of the source's language."""
_UNROLL, _DONT_UNROLL, _PARTIAL_COUNT = 0x1, 0x2, 0x100
_UNROLLED_STEPS = 4
"""Slang cannot ask for a loop to be unrolled in part. So the prelude marks such loops as not to be unrolled at all."""
_COOPERATIVE_MATRIX = 6022
_NEEDS = {10: ("float64", "shaderFloat64"), 11: ("int64", "shaderInt64")}
"""By capability. Kernels ask for the other features before they use them, but a tensor's type is the model's choice."""


def shader(kernel: str, code: bytes, limits: DeviceLimits) -> Shader:
    """Without its debug instructions. Raises BuildError if it needs what the device lacks."""
    words, capabilities = array("I", code), set()
    finished = words[:_HEADER_WORDS]
    in_part = _PARTIAL_COUNT | (_UNROLL if "partial_unrolling" in limits.features else 0)
    for opcode, operands in _instructions(words):
        if opcode == _CAPABILITY:
            capabilities.add(operands[0])
        if opcode == _LOOP_MERGE and operands[2] == _DONT_UNROLL:
            operands[2:] = array("I", (in_part, _UNROLLED_STEPS))
        if opcode not in _DEBUG:
            finished.append((1 + len(operands)) << 16 | opcode)
            finished += operands
    for feature, name in (_NEEDS[number] for number in capabilities & _NEEDS.keys()):
        if feature not in limits.features:
            raise BuildError(f"the model computes with {feature}, and the device lacks {name}; use another device")
    return Shader(kernel, finished.tobytes(), full_subgroups=_COOPERATIVE_MATRIX in capabilities)


def _instructions(words: "array[int]") -> Iterator[tuple[int, "array[int]"]]:
    position = _HEADER_WORDS
    while position < len(words):
        length, opcode = divmod(words[position], 1 << 16)
        yield opcode, words[position + 1 : position + length]
        position += length
