"""The command line. It parses and prints; each command imports what it needs only when it runs."""

import gc
import io
import logging
import os
import sys
from typing import Annotated

import typer

from simstudy.cli.advice import advice
from simstudy.cli.check import check
from simstudy.cli.fit import fit
from simstudy.cli.init import init
from simstudy.cli.printing import Notices, silence, tell
from simstudy.cli.replay import replay
from simstudy.cli.report import report
from simstudy.cli.revision import archive, compact, diff
from simstudy.cli.run import run
from simstudy.cli.table import table
from simstudy.cli.verify import verify
from simstudy.errors import InputError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS = (run, check, init, table, report, replay, verify, archive, diff, compact, fit)
for command in _COMMANDS:
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from simstudy.store.manifest import library_versions

        print(f"simstudy {library_versions()['simstudy']}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Monte Carlo studies of statistical methods, and robust sparse regression.

    To begin: simstudy run table1
    """


def main() -> None:
    """Run the command in `sys.argv`. Bad input ends with a message and status 2."""
    if sys.stderr is None:  # It is closed, and the next file to be opened would take its descriptor.
        silence(2)
        sys.stderr = open(2, "w", closefd=False)  # noqa: SIM115
    if sys.stdout is None:
        tell(f"Error: standard output is closed. To discard it, add > {os.devnull}.")
        sys.exit(2)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Results are UTF-8 whatever the locale, as the files are.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    gc.set_threshold(100_000)  # a large grid makes millions of objects, and next to no cycles
    log = logging.getLogger("simstudy")
    log.handlers = [Notices()]
    log.propagate = False
    log.setLevel(logging.INFO)
    try:
        # Given no arguments, Typer would expand * and ~ in them on Windows, though a level may hold either.
        app(sys.argv[1:], prog_name="simstudy")
    except InputError as error:
        tell(f"Error: {error}")
        sys.exit(2)
    except SystemExit as ending:
        if ending.code == 2:  # The parser has refused the words.
            sentences = advice(sys.argv[1:], typer.main.get_group(app).commands, _COMMANDS)
            if sentences:
                tell(sentences)
        raise
