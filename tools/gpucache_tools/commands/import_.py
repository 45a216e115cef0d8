from typing import Any

import click

import gpucache
from gpucache_tools import cache_options, options


@click.command()
@click.argument("file")
@click.option("--name", help="Give the file's only model this name.")
@cache_options.trust
@options.cache
@options.json
def command(file: str, name: str | None, cache: str | None, as_json: bool, **settings: Any) -> None:
    """Copy in the entries of an export, a cache or a .gpum file, if a trusted key signed them."""
    cache_options.show(gpucache.Cache(cache, **settings).import_(file, name=name), as_json, "imported")
