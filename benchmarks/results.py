"""Print the JSON files of compare.py as Markdown tables, and draw their ratios as an SVG chart."""

import json
import math
from html import escape
from pathlib import Path
from typing import Any

import click

from gpucache_tools import output

COLUMNS = ["Work", "Against", ">Ours", ">Theirs", ">Result", ">At most", "Met", ">Floor"]
LEFT, PER_DOUBLING, LINE = 470, 70, 24
DOUBLINGS = range(-3, 4)


def cells(row: dict[str, Any]) -> list[str]:
    unit = output.size if row["in_bytes"] else output.duration
    scored = "{:.2f}".format if row["is_ratio"] else output.duration
    sides = row["ours"], row["peer"]
    failures = [side["failure"].splitlines()[-1][:120] for side in sides if "failure" in side]
    met = "" if failures or not row["target"] else "yes" if row["score"] <= row["target"] else "no"
    return [
        row["title"],
        row["against"],
        *(unit(side["value"]) if "value" in side else "" for side in sides),
        scored(row["score"]) if "score" in row else "",
        scored(row["target"]) if row["target"] else "",
        "; ".join(failures) or met,
        output.duration(row["floor"]) if "floor" in row else "",
    ]


def markdown(run: dict[str, Any]) -> str:
    rule = ["---:" if column.startswith(">") else "---" for column in COLUMNS]
    table = [[column.removeprefix(">") for column in COLUMNS], rule, *map(cells, run["rows"])]
    return "\n".join([run["device"], "", *(f"| {' | '.join(row)} |" for row in table), ""])


def chart(runs: list[dict[str, Any]]) -> str:
    """Bars grow from 1 on a logarithmic axis: to the left where gpucache wins. A tick marks the target."""

    def x(ratio: float) -> float:
        return round(LEFT + PER_DOUBLING * (min(max(math.log2(ratio), DOUBLINGS[0]), DOUBLINGS[-1]) - DOUBLINGS[0]), 1)

    def text(left: float, top: float, words: str, more: str = "") -> str:
        return f'<text x="{left}" y="{top}" {more}>{escape(words)}</text>'

    parts, y = [], 2 * LINE
    for run in runs:
        y += LINE
        parts.append(text(10, y, run["device"], 'font-weight="bold"'))
        for row in (row for row in run["rows"] if row["is_ratio"] and row["target"] and "score" in row):
            y += LINE
            start, end = sorted([x(1), x(row["score"])])
            colour = "#2a7ab0" if row["score"] <= row["target"] else "#d9822b"
            parts += [
                text(20, y, f"{row['title']} / {row['against']}"),
                f'<rect x="{start}" y="{y - 12}" width="{end - start:.1f}" height="15" fill="{colour}"/>',
                f'<path d="M{x(row["target"])} {y - 15}v21" stroke="black" stroke-width="2"/>',
                text(x(math.inf) + 15, y, f"{row['score']:.2f}"),
            ]
    width, height = x(math.inf) + 65, y + LINE
    axis = [text(10, LINE, "gpucache over the peer: less is better. A tick is the target; orange misses it.")]
    for ratio in (2.0**power for power in DOUBLINGS):
        axis.append(f'<path d="M{x(ratio)} {2 * LINE + 6}V{height - 10}" stroke="#{"555" if ratio == 1 else "ddd"}"/>')
        axis.append(text(x(ratio), 2 * LINE, f"{ratio:g}", 'text-anchor="middle"'))
    font = 'font-family="sans-serif" font-size="13"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" {font}>'
    return "\n".join([opening, '<rect width="100%" height="100%" fill="white"/>', *axis, *parts, "</svg>\n"])


@click.command(help=__doc__)
@click.argument("files", nargs=-1, required=True, type=click.File())
@click.option("--chart", "destination", type=click.Path(path_type=Path), help="The SVG file to write.")
def main(files: tuple[Any, ...], destination: Path | None) -> None:
    runs = [json.load(file) for file in files]
    output.line("\n".join(map(markdown, runs)))
    if destination:
        destination.write_text(chart(runs), encoding="utf-8")


if __name__ == "__main__":
    main()
