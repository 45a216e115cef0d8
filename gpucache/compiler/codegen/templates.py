"""Renders the .cl files in the kernels folder."""

from pathlib import Path
from typing import Any

import jinja2

from gpucache.compiler.codegen import ctype

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent.parent / "kernels"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_ENVIRONMENT.globals.update(vector=ctype.vector, convert=ctype.convert, suffix=ctype.suffix, zip=zip)


def render(template: str, /, **context: Any) -> str:
    return _ENVIRONMENT.get_template(template).render(context)
