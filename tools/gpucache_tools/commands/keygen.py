import click

import gpucache
from gpucache_tools import output


@click.command()
@click.argument("file")
def command(file: str) -> None:
    """Write a signing key to FILE and its public key to FILE.pub, and print the public key."""
    output.line(gpucache.keygen(file))
