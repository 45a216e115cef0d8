import click

import gpucache
from gpucache_tools import options, output


@click.command()
@click.option("--reset", is_flag=True, help="Count from zero afterwards.")
@options.cache
@options.json
def command(reset: bool, cache: str | None, as_json: bool) -> None:
    """Show the size of the cache, its hits, its misses by reason and the time saved."""
    stats = gpucache.Cache(cache).stats(reset=reset)
    if as_json:
        output.print_json(stats)
        return
    size = f"{output.size(stats.size)} of {output.size(stats.max_size)}"
    facts = {"cache": stats.path, "entries": stats.entries, "size": size, "hits": stats.hits}
    facts |= {"misses": sum(stats.misses.values()), **{f"  {kind}": count for kind, count in stats.misses.items()}}
    output.fields(facts | {"time saved": f"{stats.seconds_saved:.1f} s"})
