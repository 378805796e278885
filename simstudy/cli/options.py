"""Arguments that several commands share."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from simstudy.store.reading import Store

StudyName = Annotated[
    str, typer.Argument(metavar="STUDY", help="A study file, or the name of a bundled study such as table1.")
]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a study that has been run.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Where results go. Default: results/<name>.")]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", metavar="N", help="Worker processes. Default: one for each core."),
]
Replications = Annotated[int | None, typer.Option(metavar="R", help="Replaces what the study says.")]
Plugins = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The study file's folder, if it or the results have moved.")
]


def open_with_plugins(folder: Path, plugins: Path | None) -> "Store":
    from simstudy.store.reading import Store, open_store

    store = open_store(folder)
    if plugins is None:
        return store
    return Store(folder, replace(store.manifest, study=replace(store.study, folder=str(plugins.absolute()))))
