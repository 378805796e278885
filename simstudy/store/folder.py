"""A results folder, which belongs to one study. Opening it runs none of the study's code."""

from dataclasses import replace
from pathlib import Path

from simstudy.errors import InputError
from simstudy.plugins.dependencies import ABSENT, Dependencies, changed, describe_change, digest_now, path_of
from simstudy.plugins.describe import OBJECTS, Plugins
from simstudy.plugins.objects import OBJECT
from simstudy.records.keys import content_key
from simstudy.store.files import Damaged
from simstudy.store.manifest import MANIFEST, Manifest, read_manifest_json, study_json
from simstudy.store.migrations import convert
from simstudy.store.store import STORE, Store
from simstudy.study.document import read_document
from simstudy.study.load import STUDY_FILE, digest_content
from simstudy.study.model import Study


class Folder:
    """A results folder, which need not exist yet.

    Attributes:
        path: Where it is.
        directory: Its files, as the present format has them.
        manifest: None if that file is absent or damaged.
    """

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file, so it cannot hold results.{_likely_folder(path)}")
        self.path = path
        self._conversion = convert(path)
        self.directory = self._conversion.directory
        self._is_damaged = False
        try:
            self.manifest = Manifest.read(self.directory)
        except Damaged:
            self.manifest = None
            self._is_damaged = True

    @property
    def study(self) -> Study | None:
        """The study as it was last run."""
        return self.manifest.study if self.manifest else None

    def store(self, home: Path | None = None) -> Store:
        """The fits as the last run left them. `home` replaces the study file's folder."""
        if self._is_damaged:
            raise InputError(
                f"{self.path / MANIFEST} is damaged. `simstudy run` writes it again, and loses no fit."
            )
        if self.manifest is None:
            advice = _likely_folder(self.path) or " `simstudy run` makes one."
            raise InputError(f"{self.path} is not a results folder: it has no {MANIFEST}.{advice}")
        study = self.manifest.study
        if home:
            study = replace(study, folder=str(home.resolve()))
        return self._open(study, dict(self.manifest.state))

    def store_for(self, study: Study) -> Store:
        """The fits that can serve this study, which is refused if the folder belongs to another."""
        before = self.study
        if before and not _is_same(before, study):
            whose = Path(before.folder, before.file) if before.file else f"the study '{before.name}'"
            raise InputError(
                f"{self.path} holds the results of {whose}. Give this study a `name` of its own, or another "
                "folder with --out. If it replaces that one, delete the manifest.json there, which loses no "
                "fit."
            )
        return self._open(study, {})

    def _open(self, study: Study, state: Dependencies) -> Store:
        store = Store(self.path, study, state, self.directory.unsaved)
        store.damaged += self._conversion.damaged
        return store

    def was_last_run_as(self, store: Store) -> bool:
        """Whether the last run had the study, the replications and the known inputs that this store has."""
        if self.manifest is None:
            return False
        before = self.manifest.study
        return (
            before.inputs == store.study.inputs
            and before.replications == store.study.replications
            and not changed(self.manifest.state, store.state)
        )

    def plugins(self, study: Study) -> Plugins:
        """For commands that run the study's code. Functions given as objects are loaded from the store."""
        pickles = {use: self.directory.read(f"{STORE}/{pickle_name(use)}") for use in _objects(study)}
        return Plugins(study.folder, {use: pickled for use, pickled in pickles.items() if pickled})

    def save(self) -> None:
        """Write what `directory` holds only in memory. This comes before any other change to the store."""
        self._conversion.save()

    def claim(self, store: Store, run: int, objects: dict[str, bytes]) -> None:
        """Make the folder this run's.

        Args:
            store: The folder's fits, for the study that is run.
            run: The run's stamp.
            objects: The pickles of the functions that the study was given as objects, by `use`.
        """
        self.save()
        store.set_aside_damaged()
        for use in _objects(store.study):
            name = f"{STORE}/{pickle_name(use)}"
            if not (self.path / name).exists():
                self.directory.write(name, objects[use])
        Manifest(store.study, store.state, run).write(self.path)

    def claim_outputs(self, store: Store, run: int) -> bool:
        """Whether this run should write the outputs. Raises if a later run of other code has taken over."""
        try:
            latest = read_manifest_json(self.directory)
        except Damaged:
            latest = None
        if latest is None or latest.get("run", 0) <= run:
            Manifest(store.study, store.state, run, finished=True).write(self.path)
            return True
        is_same_study = content_key(latest["study"]) == content_key(study_json(store.study))
        if not is_same_study or changed(latest["state"], store.state):
            raise InputError(f"a later run has taken over {self.path}, so this one leaves the outputs to it.")
        return not latest.get("finished")


def pickle_name(use: str) -> str:
    """The file of a function that was given as an object: in a store, or beside an archive's study file."""
    return f"{OBJECTS}/{use.rpartition('@')[2]}.pickle"


def _objects(study: Study) -> list[str]:
    return [use for use in study.uses if OBJECT.fullmatch(use)]


def _is_same(before: Study, study: Study) -> bool:
    """A study file that is gone may have been renamed, and a copy of one is as good as itself."""
    if not (before.file and study.file):
        return before.name == study.name
    path = Path(before.folder, before.file)
    if not path.is_file() or path.samefile(Path(study.folder, study.file)):
        return True
    says_the_same = before.inputs.get(STUDY_FILE) == study.inputs[STUDY_FILE]
    return says_the_same and (before.folder == study.folder or not _reads_files(before))


def _reads_files(study: Study) -> bool:
    has_data_files = len(study.inputs) > 1
    return has_data_files or any(":" in use and not use.startswith("simstudy.") for use in study.uses)


def outdated(store: Store) -> list[str]:
    """What has changed since the stored numbers were computed, as far as the files at hand tell.

    Libraries do not count, since a reader's need not be the author's. Nor does a file that is gone.
    """
    study = store.study
    changes = _changed_inputs([*store.dependencies(store.current.counted), study.inputs], study.folder)
    if has_study_file_changed(study):
        changes.append(f"{study.file} changed")
    contested, _ = store.current.contested()
    if len(contested):
        changes.append("two runs got different fits for one replication")
    return list(dict.fromkeys(changes))


def _changed_inputs(dependency_sets: list[Dependencies], folder: str) -> list[str]:
    recorded = dict.fromkeys(pair for each in dependency_sets for pair in each.items())
    names = {name for name, _ in recorded if path_of(name) or name.startswith("builtin ")}
    now = {name: digest_now(name, folder, {}) for name in names}
    return [
        describe_change(name, digest, now[name])
        for name, digest in recorded
        if name in now and now[name] not in (digest, ABSENT)
    ]


def has_study_file_changed(study: Study) -> bool:
    """Whether the study's file is at hand, and has changed in a part that decides its numbers."""
    path = Path(study.folder, study.file)
    if not path.is_file():
        return False
    try:
        return digest_content(read_document(path).content) != study.inputs.get(STUDY_FILE)
    except InputError:
        return True


def _likely_folder(typed: Path) -> str:
    """For a study's file or name, or the parent of its folder: a sentence that names the folder."""
    manifests = [Path("results", typed.stem, MANIFEST), *sorted(typed.glob(f"*/{MANIFEST}"))]
    folders = [manifest.parent for manifest in manifests if manifest.is_file()]
    return f" Did you mean '{folders[0]}'?" if folders else ""
