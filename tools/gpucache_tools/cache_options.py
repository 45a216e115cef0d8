"""What the cache's commands share: their options, and the table of entries."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from gpucache_tools import options, output

if TYPE_CHECKING:
    from gpucache.cache.admin.info import EntryInfo

SHORT_ID = 12

selectors = click.argument("selectors", metavar="[ENTRY]...", nargs=-1)
remote = click.option(
    "--remote", metavar="ADDRESS", help="s3://bucket/prefix, a folder or an HTTP address. Default: $GPUCACHE_REMOTE."
)
key = click.option("--key", metavar="FILE", help="The private key to sign with. Default: $GPUCACHE_SIGNING_KEY.")
allow_unsigned = click.option(
    "--allow-unsigned", is_flag=True, default=None, help="Do without signatures. Entries are native code."
)
trust = options.combine(
    click.option(
        "--trust",
        "trusted_keys",
        metavar="KEY",
        multiple=True,
        callback=lambda context, parameter, keys: keys or None,
        help="A public key, or a file of them, whose entries are accepted. Default: $GPUCACHE_TRUSTED_KEYS.",
    ),
    allow_unsigned,
)


def show(entries: Sequence["EntryInfo"], as_json: bool, done: str = "") -> None:
    """The entries, and under them how many were `done`."""
    if as_json:
        output.print_json(entries)
        return
    if entries:
        columns = ["id", "model", "inputs", "options", "device", "driver", ">size", ">hits", "last used", "notes"]
        output.table(columns, map(_row, entries))
    if not done and not all(entry.current for entry in entries):
        output.line("Another version of gpucache made some of these. `gpucache precompile` renews them.")
    if done or not entries:
        output.line(f"{len(entries) or 'No'} {'entry' if len(entries) == 1 else 'entries'} {done or 'cached'}.")


def _row(entry: "EntryInfo") -> list[object]:
    chosen = [entry.precision, "" if entry.storage == "auto" else entry.storage, entry.signature, f"tune={entry.tune}"]
    age = {"withdrawn": True} if entry.withdrawn else {"other compiler": not entry.current}
    notes = {"pinned": entry.pinned, **age, "layer": entry.layer}
    return [
        entry.id[:SHORT_ID],
        ", ".join(entry.names) or entry.file or entry.model[:SHORT_ID],
        " ".join("x".join(map(str, shape)) or "scalar" for shape in entry.shapes.values()),
        " ".join(filter(None, chosen)),
        entry.device,
        entry.driver,
        output.size(entry.size),
        entry.hits,
        time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.last_used)),
        ", ".join(note for note, holds in notes.items() if holds),
    ]
