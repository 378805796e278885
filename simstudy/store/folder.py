"""A results folder, which belongs to one study. Opening it runs none of the study's code."""

from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from simstudy.errors import InputError
from simstudy.plugins.dependencies import ABSENT, Dependencies, changed, describe_change, digest_now, path_of
from simstudy.plugins.describe import OBJECTS, Plugins
from simstudy.plugins.objects import OBJECT
from simstudy.records.keys import content_key
from simstudy.store.files import Damaged, write_atomically
from simstudy.store.manifest import MANIFEST, Manifest, read_manifest_json, study_json
from simstudy.store.store import Store
from simstudy.study.document import read_document
from simstudy.study.load import STUDY_FILE, digest_content
from simstudy.study.model import Study


class Folder:
    """`manifest` is None if that file is absent or damaged. Format 1 is converted in memory."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file, so it cannot hold results.")
        self.path, self.is_damaged = path, False
        self.manifest: Manifest | None = None
        self.converted: dict[str, bytes] | None = None
        try:
            content = read_manifest_json(path)
            if content and content["simstudy_format"] == 1:
                convert = resolve_name("simstudy.kinds.regression.format1:convert")
                self.manifest, self.converted = convert(content, path)
            elif content:
                self.manifest = Manifest.of(content, path)
        except (Damaged, KeyError, TypeError):
            self.is_damaged = True

    @property
    def study(self) -> Study | None:
        return self.manifest.study if self.manifest else None

    def store(self, home: Path | None = None) -> Store:
        """The fits as the last run left them. `home` replaces the study file's folder."""
        if self.is_damaged:
            raise InputError(
                f"{self.path / MANIFEST} is damaged. `simstudy run` writes it again, and loses no fit."
            )
        if self.manifest is None:
            raise InputError(
                f"{self.path} is not a results folder: it has no {MANIFEST}. `simstudy run` makes one."
            )
        study = replace(self.manifest.study, folder=str(home.resolve())) if home else self.manifest.study
        return Store(self.path, study, dict(self.manifest.state), self.converted)

    def plugins(self, study: Study) -> Plugins:
        """For commands that run the study's code. Functions given as objects are loaded from the store."""
        return Plugins(
            study.folder,
            {use: path.read_bytes() for use in _objects(study) if (path := self._pickle(use)).is_file()},
        )

    def store_for(self, study: Study) -> Store:
        """The fits that can serve this study, which is refused if the folder belongs to another."""
        if (before := self.study) and not _is_same(before, study):
            whose = Path(before.folder, before.file) if before.file else f"the study '{before.name}'"
            raise InputError(
                f"{self.path} holds the results of {whose}. Give this study a `name` of its own, or another "
                "folder with --out. If it replaces that one, delete the manifest.json there, which loses no "
                "fit."
            )
        return Store(self.path, study, {}, self.converted)

    def claim(self, store: Store, run: int, objects: dict[str, bytes]) -> None:
        store.save_converted()
        store.set_aside_damaged()
        for use in _objects(store.study):
            if not self._pickle(use).exists():
                write_atomically(self._pickle(use), objects[use])
        Manifest(store.study, store.state, run).write(self.path)

    def claim_outputs(self, store: Store, run: int) -> bool:
        """Whether this run should write the outputs. Raises if a later run of other code has taken over."""
        try:
            content = read_manifest_json(self.path)
        except Damaged:
            content = None
        if content is None or content.get("run", 0) <= run:
            Manifest(store.study, store.state, run, finished=True).write(self.path)
            return True
        is_same = content_key(content["study"]) == content_key(study_json(store.study))
        if (
            not is_same
            or changed(content["state"], store.state)
            or changed(content["state"], store.state, hints=True)
        ):
            raise InputError(f"a later run has taken over {self.path}, so this one leaves the outputs to it.")
        return not content.get("finished")

    def _pickle(self, use: str) -> Path:
        return self.path / "store" / OBJECTS / f"{use.rpartition('@')[2]}.pickle"


def _objects(study: Study) -> list[str]:
    return [use for use in [*study.defaults, *study.asks] if OBJECT.fullmatch(use)]


def _is_same(before: Study, study: Study) -> bool:
    """A study file that is gone may have been renamed, and a copy of one is as good as itself."""
    if not (before.file and study.file):
        return before.name == study.name
    path = Path(before.folder, before.file)
    is_copy = before.inputs.get(STUDY_FILE) == study.inputs[STUDY_FILE] and (
        before.folder == study.folder or not _reads_files(before)
    )
    return is_copy or not path.is_file() or path.samefile(Path(study.folder, study.file))


def _reads_files(study: Study) -> bool:
    return len(study.inputs) > 1 or any(
        ":" in use and not use.startswith("simstudy.") for use in [*study.defaults, *study.asks]
    )


def outdated(store: Store) -> list[str]:
    """What has changed since the stored numbers were computed, as far as the files at hand tell.

    Libraries do not count, since a reader's need not be the author's. Nor does a file that is gone.
    """
    study = store.study
    origins: list[Dependencies] = [*store.dependencies(store.slots.counted), study.inputs]
    then = {
        (name, digest): None
        for origin in origins
        for name, digest in origin.items()
        if path_of(name) or name.startswith("builtin ")
    }
    now = {name: digest_now(name, study.folder, {}) for name in {name for name, _ in then}}
    changes = [
        describe_change(name, digest, now[name])
        for name, digest in then
        if now[name] not in (digest, ABSENT) and not name.startswith("builtin simstudy.")
    ]
    if (
        study.file
        and (path := Path(study.folder, study.file)).is_file()
        and _digest_study(path) != study.inputs.get(STUDY_FILE)
    ):
        changes.append(f"{study.file} changed")
    if np.size(store.slots.contested()[0]):
        changes.append("two runs got different fits for one replication")
    return list(dict.fromkeys(changes))


def _digest_study(path: Path) -> str:
    try:
        return digest_content(read_document(path).content)
    except InputError:
        return ABSENT
