import click

import gpucache
from gpucache_tools import cache_options, options


@click.command()
@cache_options.selectors
@options.cache
@options.json
def command(selectors: tuple[str, ...], cache: str | None, as_json: bool) -> None:
    """List the entries of the cache and its layers, the newest first.

    An ENTRY is a name, a model file, or an id or file name from `gpucache list`.
    """
    cache_options.show(gpucache.Cache(cache).entries(*selectors), as_json)
