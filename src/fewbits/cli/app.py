"""The entry point: gathers the commands, and turns a user's mistake into one line and status 2."""

import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from fewbits.cli import commands
from fewbits.cli.output import printable

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"fewbits {version('fewbits')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Learn binary and ternary codes from labelled data, then search and classify with them."""


for _module in pkgutil.iter_modules(commands.__path__):
    app.command()(getattr(import_module(f"{commands.__name__}.{_module.name}"), _module.name))


def main(arguments: list[str] | None = None) -> None:
    """Run the command line, and exit with its status."""
    try:
        app(arguments, prog_name="fewbits")
    except (ValueError, OSError, ImportError) as error:
        print(f"Error: {printable(' '.join(str(error).splitlines()))}", file=sys.stderr)
        sys.exit(2)
