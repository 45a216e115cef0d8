import click

import gpucache
from gpucache_tools import cache_options, options


@click.command()
@cache_options.selectors
@click.option("--all", "everything", is_flag=True, help="Remove every entry.")
@options.cache
@options.json
def command(selectors: tuple[str, ...], everything: bool, cache: str | None, as_json: bool) -> None:
    """Remove entries, pinned or not.

    An ENTRY is a name, a model file, or an id or file name from `gpucache list`.
    """
    if bool(selectors) == everything:
        raise click.UsageError("give either the entries to remove or --all")
    opened = gpucache.Cache(cache)
    cache_options.show(opened.clear() if everything else opened.remove(*selectors), as_json, "removed")
