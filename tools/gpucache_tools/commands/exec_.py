import json
import os
import sys
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from gpucache_tools import options

STARTUP = Path(__file__).parents[1] / "startup"


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("-m", "is_module", is_flag=True, help="PROGRAM is a module, as for `python -m`.")
@click.option("--verbose", "-v", is_flag=True, help="Report each model's device, hit or miss on standard error.")
@options.cache
@options.device
@options.precision
@options.storage
@options.fallback
@options.tune("off")
@options.may_compile
@click.argument("program")
@click.argument("arguments", metavar="[ARGUMENT]...", nargs=-1, type=click.UNPROCESSED)
def command(
    is_module: bool, cache: str | None, device: str | None, program: str, arguments: tuple[str, ...], **settings: Any
) -> None:
    """Run a Python program as it is, with gpucache's Interpreter in the place of LiteRT's.

    That holds for ai_edge_litert, tflite_runtime and tf.lite, installed or not, and for the Python processes that the
    program starts. The program takes this process over, so its exit status and its signals are its own.
    """
    source_of = click.get_current_context().get_parameter_source
    given = {name: value for name, value in settings.items() if source_of(name) is not ParameterSource.DEFAULT}
    paths = os.pathsep.join(filter(None, [str(STARTUP), os.environ.get("PYTHONPATH")]))
    # A device that is named here, and not as an option, is not opened before a server has forked.
    variables = {"GPUCACHE_DEVICE": device, "GPUCACHE_PATH": cache and os.path.abspath(os.path.expanduser(cache))}
    variables |= {"PYTHONPATH": paths, "GPUCACHE_EXEC": json.dumps(given)}
    environment = os.environ | {name: value for name, value in variables.items() if value}
    os.execve(sys.executable, [sys.executable, "-m" if is_module else "--", program, *arguments], environment)
