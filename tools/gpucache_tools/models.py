"""Loads the model that a command names."""

from pathlib import Path
from typing import Any

import click

import gpucache
from gpucache_tools import output


def load_model(source: str | None, **options: Any) -> gpucache.Model:
    """`gpucache.load`, with a progress bar if it has to compile."""
    with output.progress(title(source, options.get("name"))) as progress:
        return gpucache.load(source, progress=progress, **options)


def title(source: str | None, name: str | None) -> str:
    if source is None and name is None:
        raise click.UsageError("Give a MODEL file, or the --name that it was precompiled under.")
    return Path(source).name if source else name or ""
