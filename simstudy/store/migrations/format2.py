"""Converts format 2, which release 0.2.0 wrote. Its files have the same layout as ours, with other names."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from simstudy.plugins.dependencies import ESTIMATORS, Dependencies, changed, digest_now
from simstudy.plugins.syntax import digest_r_source
from simstudy.records.batch import Batch
from simstudy.records.keys import canonical_text, digest_bytes
from simstudy.store.cells import Cells
from simstudy.store.files import Damaged, Directory
from simstudy.store.index import distinct
from simstudy.store.ledger import LEDGER, Ledger
from simstudy.store.manifest import FORMAT, MANIFEST, Manifest
from simstudy.store.parquet import FileName, Note, checksum, file_names, from_parquet, to_parquet
from simstudy.store.store import MARKS, STORE, warn_of_damage
from simstudy.study.model import TEST

_FILE_NAME = re.compile(r"([0-9a-f]{16})-(\d+)-([0-9a-f]{8})\.parquet")
_RENAMED_COLUMNS = {"origin": "dependencies", "basis": "inputs_digest"}
_PREDICTION_ERRORS = "simstudy.regression.prediction:prediction_errors"

# Format 2 knew a built-in method by a digest of its source. These are the sources of each one's version 1.
_VERSION_1 = {
    "esl_lasso": "09274f3a16672fdd1aed518e90c3bf67",
    "forward_stepwise": "366b5e5610d2dab4e7a48c81745adae4",
    "huber_lasso": "6687cd4566eb3ec7444809ef3760e31f",
    "lad_lasso": "72b051fd54a7d9fad1af709df399c15f",
    "ls_lasso": "0bc614111ee19c64a542804d9f2c3c28",
    "m": "590ba20598a6e2141aabf17ee00a0aa6",
    "mm": "a5a083a5d9152e645758d67a90d7ccb6",
    "mte": "303b99ccf5d74673ffc9172e8ccaa247",
    "oracle": "0368ff066a96845159c66f09d73616ed",
    "relaxed_lasso": "632bc1fa507317121bb090f9df119c0c",
    "sparse_lts": "b9c1173da2da860000bf4cd9448835a5",
}
_ALL_AT_VERSION_1 = "d3b13b71818948cc872c90519e649c1e"

# Format 2 listed whatever the worker had loaded, including simstudy's own libraries and R's base. An upgrade
# of simstudy may upgrade these, which must not lose the fits. The next run checks them instead.
_LOADED_BY_SIMSTUDY = """
    annotated-types cloudpickle joblib llvmlite MarkupSafe narwhals numba numpy pandas psutil pyarrow pydantic
    pydantic_core python-dateutil PyYAML rich scikit-learn scipy six threadpoolctl typing-inspection
    typing_extensions
"""
_BASE_OF_R = (
    "base compiler datasets graphics grDevices grid methods parallel splines stats stats4 tools utils"
)
_NO_LONGER_DEPENDENCIES = {
    f"builtin {_PREDICTION_ERRORS}",
    *(f"package {name}" for name in _LOADED_BY_SIMSTUDY.split()),
    *(f"R {name}" for name in _BASE_OF_R.split()),
}
_NO_LONGER_KINDS = ("program ", "folder ", "variable ")

_NOTICE = b"Out of date: the study is being run again, or that run did not finish."
_LEFT_BY_AN_UNFINISHED_RUN = ("OUT-OF-DATE.txt", "summary.out-of-date.csv")


def convert(directory: Directory, content: dict[str, Any] | None) -> tuple[list[Path], list[Path]]:
    """Add the converted files to the directory's unsaved ones.

    Args:
        directory: The results folder.
        content: The JSON of its manifest, whatever its format, or None if it is missing or damaged.

    Returns:
        The files that were converted, and those that are damaged.
    """
    is_old = content is not None and content["simstudy_format"] == 2
    if not is_old and not file_names(directory.names(STORE), _FILE_NAME):
        return [], []
    if content and is_old:
        with suppress(KeyError, TypeError, AttributeError):  # it is damaged, as its reader will say
            _add_new_fields(content["study"])
        directory.unsaved[MANIFEST] = json.dumps(content).encode()
    manifest = _readable_manifest(directory)
    converter = _Converter(directory, manifest)
    converter.convert_files()
    if content and is_old and manifest:
        converter.convert_manifest(content)
        _adopt_marked_outputs(directory)
    return converter.replaced, converter.damaged


def _add_new_fields(study: dict[str, Any]) -> None:
    study["discard"] = ""
    for section in study["data"]:
        section["pass_length"] = section["spec"].get("folds", 1)
    for method in study["methods"]:
        method["gives"] = None
        method["terms"] = {}


def _readable_manifest(directory: Directory) -> Manifest | None:
    try:
        return Manifest.read(directory)
    except Damaged:
        return None


class _Converter:
    """Without a manifest, only the values of prediction errors are lost, and a run computes those again."""

    def __init__(self, directory: Directory, manifest: Manifest | None) -> None:
        self.replaced: list[Path] = []
        self.damaged: list[Path] = []
        self._directory = directory
        self._state = manifest.state if manifest else {}
        cells = Cells(manifest.study) if manifest else None
        self._new_keys = _keys_of_prediction_errors(cells) if cells else {}
        self._calling_no_estimator = {*self._new_keys, *_keys_of_sklearn(cells)} if cells else set()
        self._digests = NewDigests(manifest.study.folder if manifest else None)

    def convert_manifest(self, content: dict[str, Any]) -> None:
        content["simstudy_format"] = FORMAT
        content["state"] = self._dependencies(content["state"])
        content["study"]["inputs"] = self._dependencies(content["study"]["inputs"])
        self._directory.unsaved[MANIFEST] = json.dumps(content).encode()

    def convert_files(self) -> None:
        contents = dict(self._intact_files(STORE))
        with_p = {pair for content in contents.values() for pair in self._own_p_values(content)}
        new_names = {}
        for name in list(contents):
            new_name = self._add(STORE, name, *self._converted(contents.pop(name), with_p))
            new_names[f"{name.run:016x}-{name.number}-{name.checksum}.parquet"] = new_name
        for name, content in self._intact_files(MARKS):
            batch, note = from_parquet(content)
            zeros = np.zeros(len(batch), np.int64)  # compacting left these columns out
            batch = Batch(len(batch), {"file": zeros, "witness": zeros} | batch.columns)
            files = [new_names.get(file, file) for file in note["files"]]
            self._add(MARKS, name, batch, note | {"files": files})

    def _intact_files(self, subfolder: str) -> Iterator[tuple[FileName, bytes]]:
        for spelling, name in file_names(self._directory.names(subfolder), _FILE_NAME).items():
            path = self._directory.path / subfolder / spelling
            content = self._directory.read(f"{subfolder}/{spelling}")
            if content is None:  # another run has just saved its conversion
                continue
            if checksum(content) == name.checksum:
                self.replaced.append(path)
                yield name, content
            else:
                self.damaged.append(path)
                warn_of_damage(path)

    def _add(self, subfolder: str, old_name: FileName, batch: Batch, note: Note) -> str:
        content = to_parquet(batch, note)
        name = str(FileName.of(old_name.run, old_name.number, content))
        self._directory.unsaved[f"{subfolder}/{name}"] = content
        return name

    def _converted(self, content: bytes, with_p: set[tuple[str, str]]) -> tuple[Batch, Note]:
        batch, note = from_parquet(content)
        columns = {_RENAMED_COLUMNS.get(name, name): column for name, column in batch.columns.items()}
        methods, method_of_row = self._methods(batch, note)
        for column in sorted({column for _, column in with_p}):
            has_p = np.array([(method, column) in with_p for method in methods])[method_of_row]
            if has_p.any():
                columns[f"has_{column}"] = np.where(has_p, 1.0, np.nan)
        dependency_sets = [self._dependencies(each) for each in note["dependencies"]]
        for number, dependencies in enumerate(dependency_sets):
            # Format 2 also listed the estimators for what merely shared a process with them.
            places = distinct(columns["cell"][columns["dependencies"] == number])
            if all(note["cells"][place] in self._calling_no_estimator for place in places):
                dependencies.pop(f"builtin {ESTIMATORS}", None)
        changes = {
            "cells": [self._new_keys.get(key, key) for key in note["cells"]],
            "dependencies": dependency_sets,
            "surroundings": "",
        }
        return Batch(len(batch), columns), note | changes

    def _own_p_values(self, content: bytes) -> Iterator[tuple[str, str]]:
        """Methods, each with a column of p-values that it filled. Format 2 stored NaN like no p-value."""
        batch, note = from_parquet(content, lambda name: name in ("cell", "origin") or name.startswith("p["))
        methods, method_of_row = self._methods(batch, note)
        for column in batch.columns.keys() - {"cell", "origin"}:
            for number in distinct(method_of_row[~np.isnan(batch.numbers(column))]):
                yield methods[number], column

    def _methods(self, batch: Batch, note: Note) -> tuple[list[str], Any]:
        """A name for each cell with each version of its code, and each row's place among those names."""
        count = len(note["dependencies"])
        pair_of_row = batch.numbers("cell") * count + batch.numbers("origin")
        pairs, places = np.unique(pair_of_row, return_inverse=True)
        versions = [[each[name] for name in changed(each, self._state)] for each in note["dependencies"]]
        return [f"{note['cells'][pair // count]} {versions[pair % count]}" for pair in pairs], places

    def _dependencies(self, old: Dependencies) -> Dependencies:
        return {
            name: self._digests.of(name, digest)
            for name, digest in old.items()
            if name not in _NO_LONGER_DEPENDENCIES and not name.startswith(_NO_LONGER_KINDS)
        }


class NewDigests:
    """Turns the digests of formats 1 and 2 into ours. `folder` is the study file's, if it is known."""

    def __init__(self, folder: str | None) -> None:
        self._folder = folder
        self._known = {(f"builtin {name}", digest): "1" for name, digest in _VERSION_1.items()}
        self._known[f"builtin {ESTIMATORS}", _ALL_AT_VERSION_1] = " ".join(f"{name}=1" for name in _VERSION_1)

    def of(self, name: str, digest: str) -> str:
        if (name, digest) not in self._known:
            self._known[name, digest] = self._without_line_endings(name, digest)
        return self._known[name, digest]

    def _without_line_endings(self, name: str, digest: str) -> str:
        """Line endings used to count. A file that is still as it was then gets the digest that it has now."""
        kind, _, path = name.partition(" ")
        is_r = kind == "code" and path.endswith((".R", ".r"))
        if self._folder is None or not (kind == "file" or is_r):
            return digest
        try:
            content = Path(self._folder, path).read_bytes()
        except OSError:
            return digest
        old_digest = digest_r_source if is_r else digest_bytes
        if old_digest(content) != digest:
            return digest
        return digest_now(name, self._folder, {})


def _keys_of_sklearn(cells: Cells) -> set[str]:
    """Those of the fits of scikit-learn's estimators."""
    own = (cell for cell in cells.all[: cells.fit_count] if cell.method.call.use.startswith("sklearn."))
    return {key for cell in own for key in (cell.key, cell.test_key)}


def _keys_of_prediction_errors(cells: Cells) -> dict[str, str]:
    """Their present keys by their old ones, which named a module."""
    keys = {}
    for cell in cells.all[cells.fit_count :]:
        if cell.measure and cell.measure.source.startswith("prediction_errors "):
            parameters = cell.measure.parameters
            words = [
                cells.all[cell.fits[0]].test_key,
                _PREDICTION_ERRORS,
                canonical_text(parameters),
                repr(parameters),
                cell.scenario.data.parts[TEST],
            ]
            keys[digest_bytes(" ".join(words).encode())] = cell.key
    return keys


def _adopt_marked_outputs(directory: Directory) -> None:
    """An unfinished run put notices into the outputs, and files beside them. A run may replace all these."""
    ledger = Ledger.read(directory)
    before = ledger.to_json()
    for name in list(ledger.files):
        content = directory.read(name) or b""
        first_line, _, rest = content.replace(b"\r\n", b"\n").partition(b"\n")
        if _NOTICE in first_line and ledger.lists(name, rest.removeprefix(b"\n")):
            ledger.add(name, content)
            ledger.report = ""
    for name in _LEFT_BY_AN_UNFINISHED_RUN:
        if leftover := directory.read(name):
            ledger.add(name, leftover)
    if ledger.to_json() != before:
        directory.unsaved[LEDGER] = ledger.to_json()
