"""A study as one zip file, for a journal or a co-author."""

import logging
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import chdir
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
import yaml

from simstudy.analysis.summary import Summary
from simstudy.errors import InputError
from simstudy.plugins.dependencies import ABSENT, path_of, relative
from simstudy.records.measure import OwnStatistic
from simstudy.reporting.outputs import Outputs
from simstudy.run.instructions import write_instructions
from simstudy.run.nearby import ARCHIVE_COMMENT
from simstudy.run.refit import OTHER_EXTRAS, Refitter, comparable, in_turns
from simstudy.run.run import Run, open_run
from simstudy.run.staleness import explain_stale
from simstudy.store.compact import rewrite, with_all_replications
from simstudy.store.files import write_atomically
from simstudy.store.folder import Folder, outdated, pickle_name
from simstudy.store.index import Mark
from simstudy.store.manifest import Manifest
from simstudy.store.store import STORE, Store
from simstudy.study.model import Study

log = logging.getLogger("simstudy")

# The folders of an absolute path, of either platform.
_FOLDERS_IN_A_MESSAGE = re.compile(r"""(?<![\w/.:)\]])(?:/|[A-Za-z]:[\\/]+)(?:[^\s\\/'":]+[\\/]+)+""")
_FARTHEST_UP = 3
_SECONDS_OF_TRIAL = 3.0


def write_archive(
    path: Path, target: Path, home: Path | None = None, more: Sequence[Path] = (), checks: bool = True
) -> list[str]:
    """Pack a study, and return the names of the files in the archive.

    Args:
        path: Its results folder.
        target: The zip file to write.
        home: The study file's folder, if it has moved.
        more: Further files and folders, which the study's code reads unobserved.
        checks: Whether to unpack the archive and try it, before it is written to `target`.
    """
    folder = Folder(path)
    store = folder.store(home)
    study = store.study
    changes = outdated(store)
    if changes:
        raise InputError(f"{path} is out of date, since {'; '.join(changes)}. Run the study first.")
    _check_target(target)
    _refuse_absolute_paths(study)
    store = with_all_replications(store)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        root = Path(scratch, "packed").resolve()
        packed = _copy_study(folder, study, _sources(store, more), root)
        _copy_results(folder, store, packed, root)
        names = sorted(file.relative_to(root).as_posix() for file in root.rglob("*") if file.is_file())
        content = _zipped(root, names, study.folder)
        if checks:
            _try(content, packed, root)
    write_atomically(target, content)
    return names


def _check_target(target: Path) -> None:
    if target.exists() and not (target.is_file() and target.read_bytes().endswith(ARCHIVE_COMMENT)):
        raise InputError(f"{target} exists and is no archive of simstudy's, so it was left as it is.")


def _refuse_absolute_paths(study: Study) -> None:
    files = (options["file"] for section in study.sections for options in section.files.values())
    for named in [*study.uses, *files]:
        if named.startswith(("/", "~")) or Path(named).is_absolute():
            raise InputError(
                f"the study names {named}, which no other machine has. Make the path relative to the study "
                "file, and run again."
            )


def _sources(store: Store, more: Sequence[Path]) -> list[str]:
    """The study file, and every file of the user's that its stored rows depend on."""
    study = store.study
    names = [study.file] if study.file else []
    for dependencies in [*store.dependencies(store.current.counted), study.inputs]:
        names += filter(None, (path_of(name) for name, digest in dependencies.items() if digest != ABSENT))
    names += [relative(file, study.folder) for given in more for file in _files_in(given)]
    farthest = min(_FARTHEST_UP, len(Path(study.folder).parts) - 2)
    near = []
    for name in dict.fromkeys(names):
        path = Path(study.folder, name)
        if not path.is_file():
            raise InputError(
                f"the study needs {path}, which is gone. If its folder has moved, give --plugins DIR."
            )
        if Path(name).is_absolute() or _levels_up(name) > max(farthest, 0):
            log.warning(f"Left out {path.resolve()}, which lies far from the study.")
        else:
            near.append(name)
    return near


def _files_in(given: Path) -> list[str]:
    if not given.is_dir():
        return [str(given)]
    walk = os.walk(given, followlinks=True)
    return sorted(str(Path(folder, name)) for folder, _, names in walk for name in names)


def _levels_up(name: str) -> int:
    return Path(name).parts.count("..")


def _copy_study(folder: Folder, study: Study, sources: list[str], root: Path) -> Study:
    """Copy its files, below as many folders as they reach up. Returns the study in its new place."""
    parts = Path(study.folder).parts
    there = root.joinpath(*parts[len(parts) - max(map(_levels_up, sources), default=0) :])
    for name in sources:
        copy = Path(os.path.normpath(there / name))
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(Path(study.folder, name), copy)
    for use, pickled in folder.plugins(study).objects.items():
        write_atomically(there / pickle_name(use), pickled)
    packed = replace(study, folder=str(there), file=study.file or "study.yaml")
    if not study.file:
        write_atomically(there / packed.file, _as_yaml(study.content).encode())
    return packed


def _as_yaml(content: object) -> str:
    """All text is quoted, since the study file's reader differs from PyYAML's in what a bare word means."""

    class Dumper(yaml.SafeDumper):
        pass

    def quoted(dumper: Dumper, text: str) -> yaml.Node:
        return dumper.represent_scalar("tag:yaml.org,2002:str", text, style='"')

    Dumper.add_representer(str, quoted)
    return yaml.dump(content, Dumper=Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None)


def _copy_results(folder: Folder, store: Store, packed: Study, root: Path) -> None:
    """The rows that count, and outputs made from those. Their surroundings would name private files."""
    results = Path(packed.folder, "results", packed.name)
    rewrite(store, np.sort(store.current.counted), results, lambda text: _FOLDERS_IN_A_MESSAGE.sub("", text))
    for path in (folder.path / STORE).glob("*.json"):
        write_atomically(results / STORE / path.name, path.read_bytes())
    Manifest(packed, store.state, 0, finished=True).write(results)
    copy = Folder(results)
    summary = Summary(copy.store())
    outputs = Outputs(copy)
    outputs.write(summary)
    if Outputs(folder).has_report:
        outputs.write_report(summary)
    write_instructions(root, summary.store)


def _zipped(root: Path, names: list[str], home: str) -> bytes:
    private = [Path(home), Path.home()]
    spellings = {f"{each.as_posix()}/" for each in private} | {f"{each}{os.sep}" for each in private}
    content = BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.comment = ARCHIVE_COMMENT
        for name in names:
            archive.write(root / name, name)
            text = (root / name).read_bytes()
            if any(os.fsencode(spelling) in text for spelling in spellings - {"//"}):
                log.warning(f"{name} mentions a folder of this machine.")
    return content.getvalue()


def _try(content: bytes, packed: Study, root: Path) -> None:
    """Unpack the archive elsewhere and do as its README says. Raises `InputError` unless that works."""
    unpacked = root.with_name("unpacked")
    with zipfile.ZipFile(BytesIO(content)) as archive:
        for member in archive.infolist():
            Path(archive.extract(member, unpacked)).chmod(member.external_attr >> 16)  # as unzip does
    there = unpacked / Path(packed.folder).relative_to(root)
    replications = None if packed.replications.mcse or packed.is_imported else packed.replications.max
    try:
        with chdir(there), open_run(packed.file, Path("results", packed.name), None, replications) as run:
            fault = next(_faults(run, unpacked), None)
    except InputError as error:
        fault = str(error).rstrip(".")
    if fault:
        raise InputError(
            f"the archive does not work when it is unpacked, so it was not written: {fault}. If the study "
            "reads a file that is not in it, add --include PATH. To write it as it is, add --no-checks."
        )


def _faults(run: Run, unpacked: Path) -> Iterator[str]:
    """What would keep a run of the unpacked archive from reusing and reproducing its fits."""
    store = run.store
    yield from explain_stale(run.plan, run.folder.study)
    rows = comparable(store, store.current.counted)
    rows, turns = in_turns(store, rows, run.plan.run)
    refitter = Refitter(run.plan, run.executor)
    for refit in refitter.refit_for(_SECONDS_OF_TRIAL, rows[turns == 0], rows[turns > 0]):
        fields = store.index[refit.row]
        cell = run.plan.cells[fields["cell"]]
        if refit.difference not in ("", OTHER_EXTRAS) and not fields["marks"] & Mark.UNREPEATABLE:
            yield f"for {cell.owner} in {cell.scenario.title}, {refit.difference}"
        for name in filter(None, map(path_of, refit.dependencies)):
            path = Path(os.path.normpath(Path(run.study.folder, name)))
            if not path.is_relative_to(unpacked) and path.exists():
                yield f"{cell.owner} reads {path}, which is outside it"
    if any(isinstance(measure.statistic, OwnStatistic) for measure in run.study.measures):
        # This calls them, and raises if one lacks a file.
        list(Summary(store, own_statistics=run.own_statistics).rows())
