"""Rewrites the tables that end the page of ops: `python -m gpucache.frontends.tflite.manual docs/ops.md`."""

import sys
from itertools import groupby
from pathlib import Path

from gpucache.frontends.tflite.file.options import OP_NAMES
from gpucache.frontends.tflite.lowering.registry import RULES

_HEADING = "## Supported ops"
_NOT_OPS = {"CUSTOM", "DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES"}


def tables() -> str:
    rows = sorted(
        (entry.rule.__module__.rpartition(".")[2], entry.note, f"`{name}` (custom)" if entry.custom else f"`{name}`")
        for name, entry in RULES.items()
    )
    lines = [_HEADING, "", "| Family | Ops | Note |", "|---|---|---|"]
    for (family, note), group in groupby(rows, lambda row: row[:2]):
        lines.append(f"| {family} | {', '.join(row[2] for row in group)} | {note} |")
    missing = sorted(name for name in set(OP_NAMES.values()) - RULES.keys() - _NOT_OPS if "STABLEHLO" not in name)
    others = ", ".join(f"`{name}`" for name in missing)
    lines += ["", "## Other builtin ops", "", f"The raw StableHLO ops, and {others}."]
    return "\n".join(lines) + "\n"


def with_current_tables(page: str) -> str:
    return page.partition(_HEADING)[0] + tables()


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_current_tables(path.read_text("utf-8")), "utf-8")
