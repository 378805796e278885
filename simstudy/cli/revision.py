"""`simstudy archive`, `simstudy diff` and `simstudy compact`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from simstudy.cli.options import FolderArgument, PluginsOption
from simstudy.cli.printing import tell
from simstudy.errors import counted

DiffFormat = StrEnum("DiffFormat", ["text", "markdown", "csv"])


def archive(
    folder: FolderArgument,
    file: Annotated[Path, typer.Argument(metavar="FILE.zip", help="The archive to write.")],
    include: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Also take this, which the study reads unobserved. Repeatable."),
    ] = None,
    plugins: PluginsOption = None,
    checks: Annotated[bool, typer.Option(help="Unpack the archive and try it, before writing it.")] = True,
) -> None:
    """Pack a study with its code, data, stored fits and outputs, and list what was taken."""
    from simstudy.run.archive import write_archive

    names = write_archive(folder, file, plugins, include or (), checks)
    print(*names, sep="\n")
    tried = " It was unpacked and tried." if checks else ""
    tell(f"Wrote {file}, with these {len(names):,} files.{tried}")


def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="A results folder or an archive.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="Another.")],
    format: Annotated[DiffFormat, typer.Option(help="Default: text.", show_default=False)] = DiffFormat.text,
) -> None:
    """List each number that changed, with its Monte Carlo error and cause. The status is 1 if any did."""
    from simstudy.reporting.diff import compare_studies
    from simstudy.run.unpacking import opened

    with opened(old) as before, opened(new) as after:
        found = compare_studies(before, after)
    print(found.render(format.value), end="")
    if format is DiffFormat.csv:  # which has no room for them
        for note in found.notes:
            tell(note)
    raise typer.Exit(int(bool(found.changes)))


def compact(
    folder: FolderArgument,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before deleting.")] = False,
) -> None:
    """Delete the stored fits that no longer belong to the study, and put the rest into few files."""
    from simstudy.store import compact as compacting
    from simstudy.store.folder import Folder

    found = Folder(folder)
    store = compacting.with_all_replications(found.store())
    plan = compacting.plan_compaction(store, compacting.as_on_disk(store))
    size = sum(path.stat().st_size for path in (folder / "store").rglob("*") if path.is_file())
    files = counted(len(store.files), "file")
    print(f"{folder} has {files} of fits, with {size / 1e6:,.1f} MB. Compacting will:")
    print(f"- keep {len(plan.kept):,} fits and values of measures, in fewer files")
    for reason, count in plan.dropped.items():
        print(f"- delete {count:,} {reason}")
    print("- delete any files that are damaged or no longer read", flush=True)
    if not yes and not (sys.stdin and sys.stdin.isatty() and typer.confirm("Go on?", err=True)):
        tell("Nothing was deleted. To go on without being asked, add --yes.")
        return
    found.save()
    compacting.compact(store, plan)
    tell(f"Compacted {folder}.")
