from typing import Any

import click

import gpucache
from gpucache_tools import cache_options, options


@click.command()
@click.argument("selectors", metavar="[NAME_OR_MODEL]...", nargs=-1)
@cache_options.remote
@cache_options.trust
@click.option("--device", metavar="DEVICE", help="Take only the entries for this device. Default: every device's.")
@options.cache
@options.json
def command(selectors: tuple[str, ...], device: str | None, cache: str | None, as_json: bool, **settings: Any) -> None:
    """Download entries from the remote ahead of time, and bring names up to date."""
    cache_options.show(gpucache.Cache(cache, **settings).pull(*selectors, device=device), as_json, "pulled")
