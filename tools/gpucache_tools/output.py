"""What commands print. Names from models and caches are shown as text, never as escape codes or markup."""

import dataclasses
import enum
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import click


def plain(value: object) -> str:
    """Text in which control characters, other than the line break, are spelled out."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(value))


def explain(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or type(error).__name__


def line(text: object = "") -> None:
    click.echo(plain(text))


def note(text: object) -> None:
    """A line on standard error, which keeps standard output for the result."""
    click.echo(plain(text), err=True)


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, one line a row and nothing cut off. A heading that starts with ">" aligns right."""
    from rich.cells import cell_len

    headings = [[column.removeprefix(">") for column in columns]] if any(columns) else []
    cells = headings + [[plain(cell).replace("\n", "\\n") for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        padded = []
        for column, cell, width in zip(columns, row, widths, strict=True):
            padding = " " * (width - cell_len(cell))
            padded.append(padding + cell if column.startswith(">") else cell + padding)
        click.secho("  ".join(padded).rstrip(), bold=number < len(headings) or None)


def fields(values: Mapping[str, object]) -> None:
    """Names and their values, one pair a line."""
    table(["", ""], values.items())


def print_json(value: object) -> None:
    """Dataclasses become objects; paths, devices and the numbers that JSON lacks become their text."""
    click.echo(json.dumps(json.loads(json.dumps(value, default=_json_value), parse_constant=str), indent=2))


def _json_value(value: Any) -> object:
    if dataclasses.is_dataclass(value):
        members = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {name: m.name.lower() if isinstance(m, enum.Enum) else m for name, m in members.items()}
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


def few(names: Sequence[str], most: int = 4) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def size(count: float) -> str:
    for unit, factor in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= factor:
            return f"{count / factor:.1f} {unit}"
    return f"{count:.0f} B"


def duration(seconds: float) -> str:
    if abs(seconds) >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.2f} ms" if abs(seconds) >= 1e-3 else f"{seconds * 1e6:.1f} us"


@contextmanager
def progress(title: str) -> Iterator[Callable[[str, int, int], None] | None]:
    """A callback for `progress=`, which draws a bar on standard error once it is called. None without a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", visible=False)

        def advance(what: str, done: int, total: int) -> None:
            bar.update(task, description=plain(f"{title}: {what}"), completed=done, total=total, visible=True)

        yield advance
