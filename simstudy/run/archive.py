"""A study as one zip file, for a journal or a co-author."""

import logging
import os
import re
import shlex
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
import yaml

from simstudy.analysis.summary import Summary
from simstudy.errors import InputError
from simstudy.plugins.dependencies import ABSENT, path_of, relative
from simstudy.plugins.describe import OBJECTS
from simstudy.reporting.outputs import Outputs
from simstudy.store.compact import rewrite, with_all_replications
from simstudy.store.files import write_atomically
from simstudy.store.folder import Folder, outdated
from simstudy.store.manifest import MANIFEST, Manifest, library_versions
from simstudy.store.store import Store
from simstudy.study.document import read_document
from simstudy.study.model import Study

log = logging.getLogger("simstudy")

_COMMENT = b"simstudy archive"
_ABSOLUTE_PATH = re.compile(r"(?<![\w/.:)\]])/(?:[^\s/'\":]+/)+")
_FARTHEST_UP = 3
_README = """\
# {name}

A Monte Carlo study, packed by simstudy {version}. Its tables are in `{results}`.

To check it, install simstudy {version} under Python {python}, and then:

```sh
pip install -r {requirements}
{change_folder}simstudy table {out}    # prints the table from the stored fits
simstudy report {out}   # draws the figures
simstudy verify {out}   # makes some fits again, and compares
simstudy run {arguments}   # fits only what is missing
```

`verify` and `run` run the study's own code, and the others do not. With other versions of the libraries
that this code uses, `run` fits it again.{r_packages}

## Files

{files}
"""


def write_archive(path: Path, target: Path, home: Path | None = None, more: Sequence[Path] = ()) -> list[str]:
    """Returns the names of the files in it. `more` are files that the study's code reads unobserved."""
    folder = Folder(path)
    store = folder.store(home)
    study = store.study
    if changes := outdated(store):
        raise InputError(f"{path} is out of date, since {'; '.join(changes)}. Run the study first.")
    _check_target(target)
    _refuse_absolute_paths(study)
    whole = with_all_replications(store)
    sources = _sources(whole, more)
    depth = max((Path(name).parts.count("..") for name in sources), default=0)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        there = root.joinpath(*Path(study.folder).parts[len(Path(study.folder).parts) - depth :])
        for name in sources:
            _copy(Path(study.folder, name), there / name)
        for use, pickled in folder.plugins(study).objects.items():
            write_atomically(there / OBJECTS / f"{use.rpartition('@')[2]}.pickle", pickled)
        packed = replace(study, folder=str(there), file=study.file or "study.yaml")
        if not study.file:
            write_atomically(there / packed.file, _as_yaml(study.content).encode())
        results = there / "results" / study.name
        rewrite(whole, np.sort(whole.current.counted), results, lambda text: _ABSOLUTE_PATH.sub("", text))
        Manifest(packed, store.state, 0, finished=True).write(results)
        outputs, summary = Outputs(Folder(results)), Summary(Folder(results).store())
        outputs.write(summary)
        if Outputs(folder).has_report:
            outputs.write_report(summary)
        _describe(root, summary.store)
        names = sorted(file.relative_to(root).as_posix() for file in root.rglob("*") if file.is_file())
        _pack(root, names, target, study.folder)
    return names


def _check_target(target: Path) -> None:
    if target.exists():
        if not zipfile.is_zipfile(target):
            raise InputError(f"{target} exists and is no archive of simstudy's, so it was left as it is.")
        with zipfile.ZipFile(target) as existing:
            if existing.comment != _COMMENT:
                raise InputError(f"{target} exists and is no archive of simstudy's, so it was left as it is.")


def _refuse_absolute_paths(study: Study) -> None:
    files = (options["file"] for section in study.sections for options in section.files.values())
    for named in [*study.defaults, *study.asks, *files]:
        if named.startswith(("/", "~")):
            raise InputError(
                f"the study names {named}, which no other machine has. Make the path relative to the study "
                "file, and run again."
            )


def _sources(store: Store, more: Sequence[Path]) -> list[str]:
    """The study file, and every file of the user's that its stored rows depend on."""
    study, names = store.study, dict.fromkeys(filter(None, [store.study.file]))
    for origin in [*store.dependencies(store.current.counted), study.inputs]:
        names |= {
            path: None for name, digest in origin.items() if digest != ABSENT and (path := path_of(name))
        }
    for given in more:
        files = sorted(file for file in given.rglob("*") if file.is_file()) if given.is_dir() else [given]
        names |= {relative(str(file), study.folder): None for file in files}
    for name in names:
        if not Path(study.folder, name).is_file():
            raise InputError(
                f"the study needs {Path(study.folder, name)}, which is gone. If its folder has moved, give "
                "--plugins DIR."
            )
    far = [
        name
        for name in names
        if Path(name).parts.count("..") > min(_FARTHEST_UP, len(Path(study.folder).parts) - 2)
    ]
    for name in far:
        log.warning(
            f"Left out {Path(study.folder, name).resolve()}, which lies far from the study. Without it, a "
            "run fits again."
        )
    return [name for name in names if name not in far]


def _copy(source: Path, target: Path) -> None:
    target = Path(os.path.normpath(target))
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def _as_yaml(content: object) -> str:
    """All text is quoted, since the study file's reader differs from PyYAML's in what a bare word means."""

    class Dumper(yaml.SafeDumper):
        pass

    Dumper.add_representer(
        str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, style='"')
    )
    return yaml.dump(content, Dumper=Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None)


def _describe(root: Path, store: Store) -> None:
    study, rows = store.study, store.current.counted
    needs = {name: digest for origin in store.dependencies(rows) for name, digest in origin.items()}
    versions = {
        name: found.rpartition(", ")[2]
        for name, found in (store.versions(rows) or library_versions()).items()
    }
    versions |= {
        name.removeprefix("package "): version
        for name, version in needs.items()
        if name.startswith("package ")
    }
    python, version = versions.pop("python"), versions.pop("simstudy")
    # The user's own files of these names, if the study reads any, come first.
    readme, requirements = (
        name if not (root / name).exists() else f"simstudy-{name}"
        for name in ("README.md", "requirements.txt")
    )
    (root / requirements).write_text(
        "".join(f"{name}=={each}\n" for name, each in sorted(versions.items()) if each != "unknown")
    )
    in_r = [f"{name[2:]} {each}" for name, each in sorted(needs.items()) if name.startswith("R ")]
    typed = read_document(Path(study.folder, study.file)).content.get("replications")
    count = (
        ""
        if study.replications.mcse or typed == study.replications.max
        else f" --replications {study.replications.max}"
    )
    inside = Path(study.folder).relative_to(root)
    files = sorted(
        file.relative_to(root).as_posix()
        for file in root.rglob("*")
        if file.is_file() and store.folder / "store" not in file.parents
    )
    text = _README.format(
        name=study.name,
        version=version,
        python=python,
        results=store.folder.relative_to(root).as_posix(),
        requirements=requirements,
        change_folder=f"cd {shlex.quote(inside.as_posix())}\n" if inside.parts else "",
        out=shlex.quote(f"results/{study.name}"),
        arguments=shlex.quote(study.file) + count,
        r_packages=f" It needs R with these packages: {', '.join(in_r)}." if in_r else "",
        files="\n".join(
            [
                *(f"- `{name}`" for name in files),
                f"- the stored fits, under `{(store.folder / 'store').relative_to(root).as_posix()}`",
            ]
        ),
    )
    (root / readme).write_text(text, encoding="utf-8")


def _pack(root: Path, names: list[str], target: Path, home: str) -> None:
    content = BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.comment = _COMMENT
        for name in names:
            archive.write(root / name, name)
            if any(
                f"{place}/".encode() in (root / name).read_bytes()
                for place in {home, str(Path.home())} - {"/"}
            ):
                log.warning(f"{name} mentions a folder of this machine.")
    write_atomically(target, content.getvalue())


@contextmanager
def opened(path: Path) -> Iterator[Summary]:
    """A results folder, or an archive's. Only the manifest and the store are unpacked, and nothing is run."""
    if not path.is_file():
        store = Folder(path).store()
        yield Summary(store, outdated(store))
        return
    with tempfile.TemporaryDirectory() as scratch:
        try:
            _unpack(path, Path(scratch))
        except (zipfile.BadZipFile, OSError, RuntimeError, NotImplementedError, EOFError) as error:
            raise InputError(f"{path} cannot be read as an archive: {error}") from None
        yield Summary(Folder(Path(scratch)).store())


def _unpack(path: Path, folder: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        manifests = sorted(
            (name for name in archive.namelist() if Path(name).name == MANIFEST),
            key=lambda name: "results/" not in name,
        )
        if not manifests:
            raise InputError(f"{path} is no archive of a study: it has no {MANIFEST}.")
        prefix = manifests[0].removesuffix(MANIFEST)
        wanted = re.compile(re.escape(prefix) + rf"({re.escape(MANIFEST)}|store(?:/\w[\w.-]*)+)")
        members = {
            match[1]: each for each in archive.infolist() if (match := wanted.fullmatch(each.filename))
        }
        if sum(each.file_size for each in members.values()) > shutil.disk_usage(folder).free / 2:
            raise InputError(f"{path} is too large to unpack in {folder.parent}.")
        for name, member in members.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with archive.open(member) as source, (folder / name).open("wb") as copy:
                shutil.copyfileobj(source, copy)
