"""`simstudy init`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from simstudy.cli.printing import tell
from simstudy.errors import InputError, shell_command

Start = StrEnum("Start", ["regression", "python", "r"])


def init(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The study file to create.")],
    kind: Annotated[
        Start,
        typer.Option(help="A regression, or any estimator with its code in Python or in R."),
    ] = Start.regression,
) -> None:
    """Write a short, commented study to start from."""
    from simstudy.study.template import starting_files

    if file.is_dir():
        raise InputError(f"{file} is a folder. Name a file in it, such as {file / 'study.yaml'}.")
    files = starting_files(file, kind)
    for path, _ in files:
        if path.exists():
            raise InputError(f"{path} exists already, so nothing was written.")
    for path, text in files:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None
    written = " and ".join(str(path) for path, _ in files)
    tell(f"Wrote {written}. Next: {shell_command(['simstudy', 'run', file])}")
