import click

import gpucache
from gpucache_tools import cache_options, options, output


@click.command()
@click.option("--fix", is_flag=True, help="Remove what is damaged, and keep the rest.")
@options.cache
@options.json
def command(fix: bool, cache: str | None, as_json: bool) -> None:
    """Check every byte of the cache and its layers. Exits with 1 if damage remains."""
    problems = gpucache.Cache(cache).check(fix=fix)
    if as_json:
        output.print_json(problems)
    elif problems:
        rows = ([p.path, p.entry[: cache_options.SHORT_ID], p.fault, "yes" if p.fixed else "no"] for p in problems)
        output.table(["file", "entry", "fault", "fixed"], rows)
    else:
        output.line("No damage found.")
    if not all(problem.fixed for problem in problems):
        raise click.exceptions.Exit(1)
