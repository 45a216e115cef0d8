import click

import gpucache
from gpucache_tools import cache_options, options


@click.command()
@click.argument("selectors", metavar="ENTRY...", nargs=-1, required=True)
@click.option("--undo", is_flag=True, help="Unpin them.")
@options.cache
@options.json
def command(selectors: tuple[str, ...], undo: bool, cache: str | None, as_json: bool) -> None:
    """Keep entries from being evicted.

    An ENTRY is a name, a model file, or an id or file name from `gpucache list`.
    """
    opened = gpucache.Cache(cache)
    cache_options.show((opened.unpin if undo else opened.pin)(*selectors), as_json, "unpinned" if undo else "pinned")
