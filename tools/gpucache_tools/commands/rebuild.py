import click

import gpucache
from gpucache_tools import cache_options, options


@click.command()
@options.device
@options.cache
@options.json
def command(device: str | None, cache: str | None, as_json: bool) -> None:
    """After a driver update, build new binaries from the stored source. No model file is needed."""
    cache_options.show(gpucache.Cache(cache).rebuild(device=device), as_json, "rebuilt")
