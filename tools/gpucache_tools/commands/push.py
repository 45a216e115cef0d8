from typing import Any

import click

import gpucache
from gpucache_tools import cache_options, options


@click.command()
@cache_options.selectors
@cache_options.remote
@cache_options.key
@cache_options.allow_unsigned
@click.option("--force", is_flag=True, help="Overwrite what the remote has, even a better tuned entry or a newer name.")
@options.cache
@options.json
def command(
    selectors: tuple[str, ...], key: str | None, force: bool, cache: str | None, as_json: bool, **settings: Any
) -> None:
    """Sign entries, or all of them, and upload them to the remote.

    An ENTRY is a name, a model file, or an id or file name from `gpucache list`.
    """
    cache_options.show(gpucache.Cache(cache, **settings).push(*selectors, key=key, force=force), as_json, "pushed")
