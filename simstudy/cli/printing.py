"""Messages for people, which go to standard error, and results, which go to standard output."""

import errno
import logging
import os
import re
import sys
from pathlib import Path

from simstudy.errors import shell_command

_CLOSED_PIPE = (errno.EPIPE, errno.EINVAL)  # the second is how Windows says it
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def tell(text: str) -> None:
    """Print a message. A closed pipe stops no run."""
    # A plug-in's message may hold anything, and must not drive the terminal.
    harmless = _CONTROL.sub(lambda match: ascii(match[0]).strip("'"), text)
    try:
        print(harmless, file=sys.stderr, flush=True)
    except OSError:
        silence(2)


def show(text: str) -> None:
    """Print a result on standard output, whose reader may have stopped reading, as `head` does."""
    try:
        print(text, end="", flush=True)
    except OSError as error:
        if error.errno not in _CLOSED_PIPE:
            raise
        silence(1)


def silence(descriptor: int) -> None:
    """Discard all further output to this file descriptor."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


class Notices(logging.Handler):
    """Shows the package's log as plain messages."""

    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


def where_options(levels: dict[str, str]) -> list[str]:
    """The words of a command that name the scenario with these levels."""
    return [word for factor, level in levels.items() for word in ("--where", f"{factor}={level}")]


def replay_command(folder: Path, levels: dict[str, str], method: str, replication: int) -> str:
    """The command that makes one fit again, quoted for the user's shell.

    Args:
        folder: The results folder.
        levels: The scenario's label of each factor.
        method: The method's label.
        replication: The replication's number.
    """
    options = ["--method", method, *where_options(levels), "--replication", replication]
    return shell_command(["simstudy", "replay", folder, *options])
