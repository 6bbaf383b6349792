"""The entry point: gathers the commands, and turns a user's mistake into one line and status 2."""

import atexit
import gc
import re
import signal
import sys
from typing import Annotated, Any

import typer

from fewbits.cli.commands import (
    add,
    classify,
    cluster,
    delete,
    demo,
    describe,
    evaluate,
    search,
    sweep,
    upkeep,
)
from fewbits.cli.output import print_note

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)

# Typer exports this subclass of its parser's usage error, but not the class itself.
_UsageError: Any = typer.BadParameter.__base__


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


def _register(group: typer.Typer, *commands: Any) -> None:
    for command in commands:
        # The first sentence in full, which the list of commands would otherwise cut short.
        group.command(short_help=re.split(r"(?<=\.)\s", command.__doc__)[0])(command)


_register(
    app, demo.demo, add.add, search.search, classify.classify, delete.delete, describe.info, describe.audit
)
_register(app, upkeep.refresh, upkeep.verify, upkeep.compact, upkeep.backup, upkeep.export)
_register(app, evaluate.evaluate, sweep.sweep)
_cluster = typer.Typer(help="Fit, encode, search and score on a Dask cluster.", rich_markup_mode=None)
_register(_cluster, cluster.fit, cluster.encode, cluster.search, cluster.classify, cluster.score)
app.add_typer(_cluster, name="cluster")


def main(arguments: list[str] | None = None) -> None:
    """Run the command line, and exit with its status."""
    if arguments is None:  # The process is ours. Collecting the imports' objects took a quarter of a search.
        gc.set_threshold(20_000)
        atexit.register(gc.freeze)
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")  # A label must not fail to print in a narrow locale.
    # Told to stop, clear up as after Ctrl-C.
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        words = sys.argv[1:] if arguments is None else arguments
        sys.exit(app(words or ["--help"], prog_name="fewbits", standalone_mode=False) or 0)
    except _UsageError as error:
        command = error.ctx.command_path if error.ctx else "fewbits"
        _fail(f"{error.format_message()} (see `{command} --help`)")
    except (ValueError, OSError, ImportError) as error:
        _fail(str(error))
    except MemoryError as error:
        _fail(f"out of memory. {error}")
    except SystemError as error:  # Ctrl-C becomes this if it strikes as a compiled loop returns.
        cause: BaseException | None = error
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        if not isinstance(cause, KeyboardInterrupt):
            raise
        sys.exit(130)
    finally:
        signal.signal(signal.SIGTERM, earlier)


def _fail(message: str) -> None:
    print_note(f"Error: {' '.join(message.splitlines())}")
    sys.exit(2)
