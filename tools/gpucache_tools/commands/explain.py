from typing import Any

import click

import gpucache
from gpucache_tools import options, output

NEXT_STEPS = {"rebuild": "build new binaries from the stored source", "compile": "compile the model", "miss": "fail"}


@click.command()
@options.model
@options.target
@options.json
def command(as_json: bool, **arguments: Any) -> None:
    """Say whether loading a model would hit, and why not. Nothing is compiled or stored."""
    report = gpucache.explain(**arguments)
    if as_json:
        output.print_json(report)
        return
    facts = {"result": "hit" if report.hit else "miss", "reason": report.reason, "device": report.device}
    if report.hit:
        facts |= {"found in": report.origin, "entry": report.entry, "tune": report.tune}
        facts["to better it"] = report.reason and "run `gpucache precompile` on the .tflite file"
    else:
        facts["a load would"] = NEXT_STEPS[report.action]
    output.fields({name: value for name, value in facts.items() if value})
