"""Refuses operands that do not fit. The front end adds which op it was."""

from collections.abc import Sequence

from gpucache.compiler.ir import Value
from gpucache.compiler.sizes import Size
from gpucache.errors import ModelError


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ModelError(problem)


def require_shape(x: Value, shape: Sequence[Size], what: str) -> None:
    require(x.shape == tuple(shape), f"its {what} has shape {list(x.shape)}, where {list(shape)} is needed")


def axis_of(axis: int, rank: int) -> int:
    require(-rank <= axis < rank, f"axis {axis} is outside a tensor of {rank} axes")
    return axis % rank
