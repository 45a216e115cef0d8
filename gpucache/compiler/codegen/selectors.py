"""Expands `args.name` and `args.name.Selector(...)` in the code of a user's CustomOp."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from gpucache.compiler.codegen.index import atom
from gpucache.compiler.codegen.sizes import c_size
from gpucache.compiler.sizes import Size
from gpucache.errors import ModelError

Selectors: TypeAlias = Mapping[str, Callable[..., str]]
"""What one name offers. The selector "" is the bare name."""

_REFERENCE = re.compile(r"\bargs\.(\w+)(?:\.([A-Z]\w*)\s*\()?")


def dim(shape: Sequence[Size]) -> Callable[[str], str]:
    """The selector `Dim(axis)`, for a tensor of this shape."""
    return lambda axis: c_size(shape[int(axis.strip("()"))])


def expand(text: str, names: Mapping[str, Selectors]) -> str:
    """The text has no comments."""
    pieces, position = [], 0
    while match := _REFERENCE.search(text, position):
        name, selector = match[1], match[2] or ""
        if name not in names:
            raise ModelError(f"kernel code uses args.{name}, but its arguments are {', '.join(names)}")
        if selector not in names[name]:
            offered = ", ".join(f"args.{name}.{other}(...)" if other else f"args.{name}" for other in names[name])
            raise ModelError(f"kernel code uses {match[0].rstrip('(')}, but there is only {offered}")
        pieces.append(text[position : match.start()])
        parameters, position = _parameters(text, match.end()) if selector else ([], match.end())
        try:
            pieces.append(names[name][selector](*(atom(expand(parameter, names)) for parameter in parameters)))
        except (TypeError, ValueError, IndexError) as error:
            call = text[match.start() : position]
            raise ModelError(f"kernel code has wrong parameters in {call}: {error}") from error
    return "".join(pieces) + text[position:]


def _parameters(text: str, start: int) -> tuple[list[str], int]:
    """The comma-separated parameters from `start`, and the position after their closing bracket."""
    found, depth = [], 0
    for position in range(start, len(text)):
        character = text[position]
        if depth == 0 and character in ",)":
            found.append(text[start:position].strip())
            start = position + 1
            if character == ")":
                return [parameter for parameter in found if parameter], start
        elif character in "([{":
            depth += 1
        elif character in ")]}":
            depth -= 1
    raise ModelError("kernel code has a selector without its closing bracket")
