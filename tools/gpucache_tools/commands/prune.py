from typing import Any

import click

import gpucache
from gpucache_tools import cache_options, options


@click.command()
@click.option("--max-size", metavar="SIZE", help="Such as 500MB. Default: $GPUCACHE_MAX_SIZE, else 10GB.")
@click.option("--unused-days", type=float, metavar="DAYS", help="Also evict what was not used for this long.")
@options.cache
@options.json
def command(cache: str | None, as_json: bool, **limits: Any) -> None:
    """Evict the least recently used entries and shrink the file. Pinned and named ones stay."""
    cache_options.show(gpucache.Cache(cache).prune(**limits), as_json, "evicted")
