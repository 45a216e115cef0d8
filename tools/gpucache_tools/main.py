"""The entry point: finds the commands, and turns errors and warnings into plain lines."""

import importlib
import pkgutil
import sys
import warnings
from typing import Any

import click

import gpucache
from gpucache_schema import Error
from gpucache_tools import commands, output


class Commands(click.Group):
    """Imports only the command that runs, so that each starts as quickly as it can."""

    modules = {module.name.rstrip("_"): module.name for module in pkgutil.iter_modules(commands.__path__)}  # noqa: RUF012

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self.modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.modules:
            return None
        command = importlib.import_module(f"{commands.__name__}.{self.modules[cmd_name]}").command
        command.name = cmd_name
        return command

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: output.note(f"Warning: {message}")
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise  # click ends quietly, as `gpucache list | head` should.
            except (Error, OSError, MemoryError) as error:
                raise click.ClickException(output.plain(output.explain(error))) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(gpucache.__version__, message="gpucache %(version)s")
def main() -> None:
    """Compile a .tflite model for a GPU once, then start from a cache with nothing compiled."""
    # A label that the terminal's encoding lacks is spelled out.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
