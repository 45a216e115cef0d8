"""Reads the files in the kernels folder, and puts the macros that they are given around them."""

import functools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from gpucache.compiler.codegen.sizes import c_size
from gpucache.compiler.sizes import Size

Macros: TypeAlias = Mapping[str, Size | str]
"""By name, which may have parameters: {"ROWS": 4, "twice(x)": "(2 * (x))"}."""

_FOLDER = Path(__file__).parent.parent / "kernels"
_COMMENT_LINE = re.compile(r"^ *(//.*)?\n", re.MULTILINE)
_INCLUDE = re.compile(r'^ *#include "(.+)"$', re.MULTILINE)
_DEFINED = re.compile(r"^ *#define (\w+)", re.MULTILINE)


@functools.cache
def read(name: str, keep: tuple[str, ...] = ()) -> str:
    """With the files that it includes, but for those to `keep`. Comments go, so that they rename no kernel."""

    def included(line: re.Match[str]) -> str:
        return line[0] if line[1] in keep else read(str(Path(name).with_name(line[1])))

    return _INCLUDE.sub(included, _COMMENT_LINE.sub("", (_FOLDER / name).read_text(encoding="utf-8"))).rstrip()


def prelude(name: str, given: Macros | None = None) -> str:
    """What the file defines lasts to the end of the program. What it is given does not."""
    definitions = define(given or {})
    return "\n".join([*definitions, read(f"preludes/{name}"), *undefine("\n".join(definitions))])


def scoped(name: str, given: Macros, repeated: Mapping[str, Sequence[Macros]] | None = None) -> str:
    """No macro outlasts the file. Where it includes a `repeated` file, that comes once with each set of macros."""
    repeats = repeated or {}
    text = "\n".join([*define(given), read(name, tuple(repeats))])
    text = "\n".join([text, *undefine(text)])
    return _INCLUDE.sub(lambda line: "\n".join(scoped(line[1], macros) for macros in repeats[line[1]]), text)


def define(macros: Macros) -> list[str]:
    texts = (value if isinstance(value, str) else c_size(value) for value in macros.values())
    return [f"#define {name} {text}" for name, text in zip(macros, texts, strict=True)]


def undefine(text: str) -> list[str]:
    """For each macro that the text defines."""
    return [f"#undef {name}" for name in dict.fromkeys(_DEFINED.findall(text))]
