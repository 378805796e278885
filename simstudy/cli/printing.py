"""Messages for people, which go to standard error."""

import logging
import re
import shlex
import sys
from pathlib import Path

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def tell(text: str) -> None:
    """A plug-in's message may hold anything, and must not drive the terminal."""
    print(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], text), file=sys.stderr)


class Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def replay_command(folder: Path, levels: dict[str, str], method: str, replication: int) -> str:
    where = [word for factor, level in levels.items() for word in ("--where", f"{factor}={level}")]
    return shlex.join(
        ["simstudy", "replay", str(folder), "--method", method, *where, "--replication", str(replication)]
    )
