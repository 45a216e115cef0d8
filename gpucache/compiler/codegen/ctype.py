"""The types of values in the kernels' dialect: in memory, and in the registers that kernels compute with."""

import math
from typing import Any

import numpy as np

from gpucache.compiler.expressions import tree
from gpucache.compiler.sizes import Size, factor

_STORED = {
    "b1": "uchar", "i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort", "i4": "int", "u4": "uint",
    "i8": "long", "u8": "ulong", "f2": "half", "f4": "float", "f8": "double",
}  # fmt: skip


def stored(dtype: np.dtype[Any]) -> str:
    return _STORED[f"{dtype.kind}{dtype.itemsize}"]


def register(dtype: np.dtype[Any]) -> str:
    return stored(tree.register(dtype))


def vector(name: str, width: int) -> str:
    return f"{name}{width}" if width > 1 else name


def convert(name: str, width: int, expression: str) -> str:
    if name == "half" and width > 1:
        return f"to_half{width}({expression})"
    return f"CONVERT_TO({name}{width}, {expression})" if width > 1 else f"({name})({expression})"


def splat(name: str, width: int, expression: str) -> str:
    return f"({name}{width})({expression})" if width > 1 else expression


def widest(limit: int, *multiples: Size) -> int:
    """The largest vector width up to `limit`, a power of two, that divides all of `multiples`."""
    return math.gcd(limit, *map(factor, multiples))


def narrowed(dtype: np.dtype[Any], width: int, expression: str) -> str:
    """What a register would hold after a trip through memory, so that fusing changes no result."""
    if dtype.itemsize >= 4 or dtype.kind == "b":
        return expression
    if dtype.kind == "f":
        return f"ROUND_TO_HALF({width}, {expression})"
    if dtype.kind == "u":
        return f"(({expression}) & {np.iinfo(dtype).max})"
    spare = 32 - 8 * dtype.itemsize
    return f"(({expression}) << {spare} >> {spare})"


def literal(number: float, dtype: np.dtype[Any], long_suffix: str) -> str:
    """Of the register type."""
    name = register(dtype)
    if dtype.kind != "f":
        unit = {"int": "", "uint": "U", "long": long_suffix, "ulong": f"U{long_suffix}"}[name]
        least = number < 0 and number == np.iinfo(tree.register(dtype)).min  # Its magnitude alone would not fit.
        return f"({number + 1}{unit} - 1)" if least else f"{number}{unit}"
    if math.isfinite(number):
        return f"{np.float32(number)!s}f" if name == "float" else repr(float(number))
    special = "NAN" if math.isnan(number) else "INFINITY" if number > 0 else "-INFINITY"
    return special if name == "float" else f"((double){special})"
