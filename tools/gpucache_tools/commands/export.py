import click

import gpucache
from gpucache_tools import cache_options, options


@click.command()
@click.argument("file")
@cache_options.selectors
@cache_options.key
@options.cache
@options.json
def command(file: str, selectors: tuple[str, ...], key: str | None, cache: str | None, as_json: bool) -> None:
    """Write entries, or all of them, to a new cache file: to import elsewhere, or to use as a layer.

    An ENTRY is a name, a model file, or an id or file name from `gpucache list`.
    """
    cache_options.show(gpucache.Cache(cache).export(file, *selectors, key=key), as_json, "exported")
