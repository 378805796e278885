"""`simstudy init`."""

from pathlib import Path
from typing import Annotated

import typer

from simstudy.cli.printing import tell
from simstudy.errors import InputError, shell_command


def init(file: Annotated[Path, typer.Argument(metavar="FILE", help="The study file to create.")]) -> None:
    """Write a short, commented study to start from."""
    from simstudy.study.template import TEMPLATE

    if file.exists():
        raise InputError(f"{file} exists already, and was left as it is.")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(TEMPLATE, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from None
    tell(f"Wrote {file}. Next: {shell_command(['simstudy', 'run', file])}")
