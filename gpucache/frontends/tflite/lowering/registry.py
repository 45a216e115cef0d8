"""The table of ops that can be lowered."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from gpucache.compiler.ir import Value
from gpucache.frontends.tflite.lowering.op import Op
from gpucache.frontends.tflite.lowering.state import TensorValue

Rule: TypeAlias = Callable[[Op], Value | Sequence[TensorValue]]
"""Returns the op's outputs. A float result is quantized or narrowed to the type that the file declares."""
_Rule = TypeVar("_Rule", bound=Rule)


@dataclass(frozen=True)
class Entry:
    rule: Rule
    note: str
    """For the manual's table of ops."""
    custom: bool


RULES: dict[str, Entry] = {}


def lowers(*names: str, note: str = "", custom: bool = False) -> Callable[[_Rule], _Rule]:
    """Register a function as the rule for the ops of these names."""

    def register(rule: _Rule) -> _Rule:
        RULES.update(dict.fromkeys(names, Entry(rule, note, custom)))
        return rule

    return register
