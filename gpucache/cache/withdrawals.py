"""The entries of earlier releases that are known to be wrong. All others keep serving.

A fault is listed if ordinary, finite inputs can meet it. A model has it if the op ran on its device, and its stored
kernels or tensors show the form that was wrong. docs/upgrading.md has the table.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from gpucache.cache.entry import Entry
from gpucache.cache.key import release_of
from gpucache.errors import CacheError
from gpucache_schema import Catalog, CompiledModel, DecodeError, decode


class Fault(NamedTuple):
    mended_in: tuple[int, ...]
    ops: tuple[str, ...]
    shows_in: Callable[[CompiledModel], bool]
    text: str


def _has_code(model: CompiledModel, pattern: str) -> bool:
    return any(re.search(pattern, program.source) for program in model.programs)


def _casts_floats_to_integers(model: CompiledModel) -> bool:
    return _has_code(model, r"float\d* x = [^;]*; \w+ out;\s*out = \S*\(convert_u?(int|long)\d*\(x\)\);")


def _floors_a_rounded_quotient(model: CompiledModel) -> bool:
    return _has_code(model, r"out = floor\(out\);")


def _has_vectors_of_sines_on_pocl_3(model: CompiledModel) -> bool:
    device = model.device.identity
    is_pocl_3 = device.platform_name == "Portable Computing Language" and device.driver_version.startswith("3.")
    return is_pocl_3 and _has_code(model, r"convert_float\d+\((sin|cos)\(x\)\)")


def _is_quantized(model: CompiledModel) -> bool:
    tensors = decode(model.catalog.read(), Catalog).tensors if model.catalog else ()
    return any(tensor.descriptor.quantization for tensor in tensors)


_COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
FAULTS = (
    Fault((0, 2), ("CAST",), _casts_floats_to_integers, "CAST wraps a float that its integers cannot hold"),
    Fault((0, 2), ("FLOOR_DIV",), _floors_a_rounded_quotient, "FLOOR_DIV of floats can be too high by one"),
    Fault((0, 2), ("SIN", "COS"), _has_vectors_of_sines_on_pocl_3, "SIN or COS is wrong beside a large angle"),
    Fault((0, 2), _COMPARISONS, _is_quantized, "comparisons of quantized tensors break ties unlike LiteRT's"),
)


def withdrawal(model: CompiledModel) -> str:
    """Why the model is withdrawn. Empty if it is not."""
    if not (faults := _mended_since(model.recipe.compiler)):
        return ""
    ops = {origin.partition(" ")[0] for operation in model.operations() for origin in operation.origins}
    found = [fault.text for fault in faults if ops.intersection(fault.ops) and fault.shows_in(model)]
    return f"withdrawn: compiled by an earlier gpucache, whose {', and whose '.join(found)}" if found else ""


def withdrawal_of(entry: Entry, read_model: Callable[[], CompiledModel]) -> str:
    """The same of an entry. It is read only if its release has a fault."""
    if not _mended_since(entry.key.compiler):
        return ""
    try:
        return withdrawal(read_model())
    except (CacheError, DecodeError):  # Whoever uses the entry meets that again.
        return ""


def _mended_since(compiler: str) -> list[Fault]:
    return [fault for fault in FAULTS if release_of(compiler) < fault.mended_in]
