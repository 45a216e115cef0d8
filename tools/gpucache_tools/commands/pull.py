from typing import Any

import click

import gpucache
from gpucache_runtime.targets import find_target
from gpucache_tools import cache_options, options


@click.command()
@click.argument("selectors", metavar="[NAME_OR_MODEL]...", nargs=-1)
@cache_options.remote
@cache_options.trust
@click.option("--device", metavar="DEVICE", help="Take only the entries for this device. Default: every device's.")
@options.target
@options.cache
@options.json
def command(
    selectors: tuple[str, ...],
    device: str | None,
    target: str | None,
    cache: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Download entries from the remote ahead of time, and bring names up to date."""
    if device and target:
        raise click.UsageError("Give either --device or --target.")
    pulled = gpucache.Cache(cache, **settings).pull(*selectors, device=find_target(target) if target else device)
    cache_options.show(pulled, as_json, "pulled")
