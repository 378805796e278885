"""Arguments that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simstudy.cli.printing import tell

if TYPE_CHECKING:
    from simstudy.run.plan import Plan

StudyArgument = Annotated[
    str, typer.Argument(metavar="STUDY", help="A study file, or the name of a bundled study such as table1.")
]
FolderArgument = Annotated[
    Path, typer.Argument(metavar="DIR", help="The folder of a study that has been run.")
]
OutOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Where results go. Default: results/<name>.")
]
JobsOption = Annotated[
    int | None,
    typer.Option("--jobs", "-j", metavar="N", help="Worker processes. Default: one for each core."),
]
ReplicationsOption = Annotated[int | None, typer.Option(metavar="R", help="Replaces what the study says.")]
PluginsOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The study file's folder, if it or the results have moved.")
]


def stored_plan(path: Path, plugins: Path | None) -> "Plan":
    """A folder's fits as they are, with the study's code as it is now. Says what has changed in between.

    Args:
        path: The results folder.
        plugins: The study file's folder, if it has moved.
    """
    from simstudy.run.plan import Plan
    from simstudy.store.folder import Folder, outdated

    folder = Folder(path)
    store = folder.store(plugins)
    for change in outdated(store):
        tell(f"Since the run, {change}.")
    return Plan(store, folder.plugins(store.study))
