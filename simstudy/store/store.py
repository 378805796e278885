"""The stored fits of one study, as one table whose rows lie in many files.

Files are only ever added. Where two hold the same replication, the later run's counts, so runs can share a
folder without locks, and folders can be copied into each other.
"""

import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from simstudy.errors import InputError
from simstudy.plugins.dependencies import Dependencies, changed
from simstudy.records import Integers, Mask
from simstudy.records.batch import Batch, Values
from simstudy.records.keys import content_key
from simstudy.store.cells import Cells
from simstudy.store.current import CurrentRows
from simstudy.store.files import Directory, delete, move
from simstudy.store.index import INDEX, Mark, distinct, groups
from simstudy.store.parquet import FileName, Note, checksum, file_names, from_parquet, to_parquet
from simstudy.study.model import Study

log = logging.getLogger("simstudy")

STORE = "store"
MARKS = "store/marks"
SURROUNDINGS = "store/surroundings"
UNUSED = "store/unused"
"""A folder for files that nothing reads any more. Compacting deletes it."""

_INDEXED = set(INDEX.names or ()) - {"file", "marks", "surroundings"}
"""The fields of the index that are columns of the files."""


@dataclass(frozen=True)
class Block:
    """Rows of the cell with this `key`, and what the code that computed them depended on."""

    key: str
    batch: Batch
    dependencies: Dependencies


@dataclass(frozen=True)
class StoreFile:
    """One file of rows.

    Attributes:
        name: Its name, which has the stamp of its run.
        start: The number of its first row, among those of all files.
        length: How many rows it has.
        keys: The keys of its cells.
        versions: Those of the libraries that computed its rows.
    """

    name: FileName
    start: int
    length: int
    keys: list[str]
    versions: dict[str, str]


@dataclass(frozen=True)
class Marking:
    """A mark on some rows.

    Attributes:
        mark: What was found out.
        rows: The rows of which it holds.
        witnesses: Those of them that showed it, and so can show that it no longer holds.
    """

    mark: Mark
    rows: Integers
    witnesses: Integers


class Store:
    """Every row of a results folder, by its number in `index`. Files that other runs add later are not read.

    Args:
        folder: The results folder.
        study: The study whose cells the rows are assigned to.
        state: The digest that each dependency must have, for a row to count. It may be replaced at any time.
        unsaved: Further files of the folder that exist only in memory, as in `Directory`.

    Attributes:
        dependency_sets: What rows depended on. The index has each row's place in this list.
        surroundings_keys: Likewise, the keys of the surroundings in which rows were made or last confirmed.
        markings: The marks, by the names of their files.
        damaged: The files that failed their checksums.
    """

    def __init__(
        self, folder: Path, study: Study, state: Dependencies, unsaved: dict[str, bytes] | None = None
    ) -> None:
        self.folder = folder
        self.study = study
        self.state = state
        self.cells = Cells(study)
        self.directory = Directory(folder, {} if unsaved is None else unsaved)
        self.files: list[StoreFile] = []
        self.dependency_sets: list[Dependencies] = []
        self.surroundings_keys: list[str] = []
        self.markings: dict[FileName, Marking] = {}
        self.damaged: list[Path] = []
        self._pieces = [np.zeros(0, INDEX)]
        self._ignored = 0
        self._latest: tuple[object, CurrentRows] | None = None
        self._read = lru_cache(maxsize=4)(self._read_whole)
        for name, content in self._intact_files(STORE):
            self._enter(name, *from_parquet(content, lambda column: column in _INDEXED))
        for name, content in self._intact_files(MARKS):
            self._enter_marking(name, *from_parquet(content))

    @property
    def index(self) -> Any:
        """A record for each row, with the fields of `INDEX`."""
        if len(self._pieces) > 1:
            self._pieces = [np.concatenate(self._pieces)]
        return self._pieces[0]

    @property
    def current(self) -> CurrentRows:
        """The rows that count now. They are worked out again whenever anything that decides them changes."""
        deciding = (len(self.files), list(self.markings), self._ignored, dict(self.state))
        if self._latest is None or self._latest[0] != deciding:
            self._latest = deciding, CurrentRows(self.index, self.is_up_to_date(), self.study, self.cells)
        return self._latest[1]

    @property
    def latest_run(self) -> int:
        names = [*(file.name for file in self.files), *self.markings]
        return max((name.run for name in names), default=0)

    def is_up_to_date(self) -> Mask:
        """For each row, whether all that it depended on is as `state` has it."""
        is_unchanged = np.array([not changed(each, self.state) for each in self.dependency_sets], bool)
        return is_unchanged[self.index["dependencies"]]

    def runs(self, rows: Integers) -> Integers:
        """The stamp of the run that computed each of these rows."""
        return np.array([file.name.run for file in self.files], np.int64)[self.index["file"][rows]]

    def versions(self, rows: Integers) -> dict[str, str]:
        """The libraries that computed these rows. Where there were several versions of one, all of them."""
        found: dict[str, set[str]] = {}
        for number in distinct(self.index["file"][rows]):
            for name, version in self.files[number].versions.items():
                found.setdefault(name, set()).add(version)
        return {name: ", ".join(sorted(each)) for name, each in found.items()}

    def dependencies(self, rows: Integers) -> list[Dependencies]:
        """The distinct sets of things that these rows depended on."""
        of_files = (self.dependency_sets[number] for number in distinct(self.index["dependencies"][rows]))
        return list({frozenset(each.items()): each for each in of_files}.values())

    def surroundings(self, number: int) -> dict[str, str] | None:
        """The surroundings that have this number in the index, or None if they were not recorded."""
        key = self.surroundings_keys[number]
        try:
            found = json.loads(self.directory.read(f"{SURROUNDINGS}/{key}.json") or b"")
        except ValueError:
            return None
        return found if content_key(found) == key else None

    def batches(self, rows: Integers) -> Iterator[tuple[Integers, Batch]]:
        """The rows, a file at a time: their places among `rows`, and their values."""
        numbers = self.index["file"][rows]
        for places in groups(numbers):
            file = self.files[numbers[places[0]]]
            yield places, self._read(file.name).take(rows[places] - file.start)

    def batch(self, rows: Integers) -> Batch:
        """The values of one or more rows, in the order given."""
        places, batches = zip(*self.batches(rows), strict=True)
        return Batch.join(batches).take(np.argsort(np.concatenate(places)))

    def values(self, rows: Integers) -> list[Values]:
        """The same, as a dict for each row."""
        if not len(rows):
            return []
        return self.batch(rows).rows()

    def save_surroundings(self, surroundings: dict[str, str]) -> str:
        """Keep a record of some surroundings, and return the key by which rows can name them."""
        key = content_key(surroundings)
        name = f"{SURROUNDINGS}/{key}.json"
        content = json.dumps(surroundings).encode()
        if self.directory.read(name) != content:
            self.directory.write(name, content)
        return key

    def add(
        self, blocks: Sequence[Block], run: int, versions: dict[str, str], surroundings: str = ""
    ) -> None:
        """Store rows in a new file.

        Args:
            blocks: The rows.
            run: The stamp of the run that computed them.
            versions: Those of the libraries that computed them.
            surroundings: The key of the surroundings in which they were computed.
        """
        batch, note = rows_file(blocks, versions, surroundings)
        name = write_file(self.directory, STORE, run, len(self.files), to_parquet(batch, note))
        self._enter(name, batch, note)

    def mark(
        self, rows: Integers, mark: Mark, run: int, witnesses: Sequence[int] = (), surroundings: str = ""
    ) -> None:
        """Store a mark on some rows.

        Args:
            rows: The rows.
            mark: What was found out about them.
            run: The stamp of the run that found it.
            witnesses: The rows that showed it.
            surroundings: For `CONFIRMED`, the key of the surroundings in which the rows still hold.
        """
        if not len(rows):
            return
        file_numbers = self.index["file"][rows]
        marked_files = distinct(file_numbers)
        starts = np.array([file.start for file in self.files])
        places = np.searchsorted(marked_files, file_numbers)
        names = [self.files[number].name for number in marked_files]
        batch, note = marks_file(mark, names, places, rows - starts[file_numbers], np.isin(rows, witnesses))
        note["surroundings"] = surroundings
        number = 1 + max((name.number for name in self.markings), default=0)
        name = write_file(self.directory, MARKS, run, number, to_parquet(batch, note))
        self._enter_marking(name, batch, note)

    def unmark(self, name: FileName) -> None:
        """Delete one of the `markings`."""
        delete(self.folder / MARKS / str(name))
        del self.markings[name]
        self.index["marks"] = 0
        for marking in self.markings.values():
            self.index["marks"][marking.rows] |= marking.mark

    def confirm(self, rows: Integers, run: int, surroundings: dict[str, str]) -> None:
        """Store that these rows hold in these surroundings, in place of earlier such marks."""
        superseded = [
            name
            for name, marking in self.markings.items()
            if marking.mark == Mark.CONFIRMED and np.isin(marking.rows, rows).all()
        ]
        self.mark(rows, Mark.CONFIRMED, run, surroundings=self.save_surroundings(surroundings))
        for name in superseded:
            self.unmark(name)

    def discard(self, rows: Integers, run: int) -> None:
        """Mark rows as discarded, and delete the files that hold no others."""
        self.mark(rows, Mark.DISCARDED, run)
        is_kept = self.index["marks"] & Mark.DISCARDED == 0
        for number in set(distinct(self.index["file"][rows])) - set(distinct(self.index["file"][is_kept])):
            delete(self.folder / STORE / str(self.files[number].name))

    def ignore(self, rows: Integers | Mask) -> None:
        """Take these rows for missing, in this process only."""
        self.index["cell"][rows] = -1
        self._ignored += 1

    def set_aside_damaged(self) -> None:
        """Rename the damaged files, so that they are named only once."""
        for path in self.damaged:
            move(path, path.with_suffix(".damaged"))
        self.damaged.clear()

    def _intact_files(self, subfolder: str) -> Iterator[tuple[FileName, bytes]]:
        for name in file_names(self.directory.names(subfolder)).values():
            content = self.directory.read(f"{subfolder}/{name}")
            if content is None:  # a run with --fresh has just deleted it
                continue
            if checksum(content) == name.checksum:
                yield name, content
            else:
                self.damaged.append(self.folder / subfolder / str(name))
                warn_of_damage(self.damaged[-1])

    def _read_whole(self, name: FileName) -> Batch:
        content = self.directory.read(f"{STORE}/{name}")
        if content is None or checksum(content) != name.checksum:
            path = self.folder / STORE / str(name)
            raise InputError(f"another command changed {path} meanwhile. Run this one again.")
        return from_parquet(content)[0]

    def _enter(self, name: FileName, batch: Batch, note: Note) -> None:
        piece = np.zeros(len(batch), INDEX)
        for column in _INDEXED:
            piece[column] = batch.numbers(column)
        cell_numbers = np.array([self.cells.numbers.get(key, -1) for key in note["cells"]])
        piece["cell"] = cell_numbers[piece["cell"]]
        piece["dependencies"] += len(self.dependency_sets)
        piece["surroundings"] = self._number_of_surroundings(note["surroundings"])
        piece["file"] = len(self.files)
        start = self.files[-1].start + self.files[-1].length if self.files else 0
        self.files.append(StoreFile(name, start, len(batch), note["cells"], note["versions"]))
        self.dependency_sets += note["dependencies"]
        self._pieces.append(piece)

    def _enter_marking(self, name: FileName, batch: Batch, note: Note) -> None:
        known = {str(file.name): file.start for file in self.files}
        starts = np.array([known.get(file, -1) for file in note["files"]])[batch.numbers("file")]
        exists = starts >= 0
        rows = (starts + batch.numbers("row"))[exists]
        is_witness = batch.numbers("witness")[exists] > 0
        mark = Mark[note["mark"]]
        self.markings[name] = Marking(mark, rows, rows[is_witness])
        self.index["marks"][rows] |= mark
        if mark == Mark.CONFIRMED:
            self.index["surroundings"][rows] = self._number_of_surroundings(note["surroundings"])

    def _number_of_surroundings(self, key: str) -> int:
        if key not in self.surroundings_keys:
            self.surroundings_keys.append(key)
        return self.surroundings_keys.index(key)


def rows_file(
    blocks: Sequence[Block], versions: dict[str, str], surroundings: str = ""
) -> tuple[Batch, Note]:
    """The rows of a file and its note. A row's `cell` and `dependencies` are places in the note's lists."""
    keys: dict[str, int] = {}
    sets: dict[tuple[tuple[str, str], ...], int] = {}
    key_places = [keys.setdefault(block.key, len(keys)) for block in blocks]
    set_places = [sets.setdefault(tuple(block.dependencies.items()), len(sets)) for block in blocks]
    lengths = [len(block.batch) for block in blocks]
    batch = Batch.join([block.batch for block in blocks])
    batch.columns["cell"] = np.repeat(key_places, lengths)
    batch.columns["dependencies"] = np.repeat(set_places, lengths)
    if "fingerprint" not in batch.columns:  # rows that are written again keep theirs, since measures cite it
        batch.columns["fingerprint"] = batch.fingerprints()
    note = {
        "cells": list(keys),
        "dependencies": [dict(each) for each in sets],
        "versions": versions,
        "surroundings": surroundings,
    }
    return batch, note


def marks_file(
    mark: Mark, files: list[FileName], places: Integers, rows: Integers, is_witness: Mask
) -> tuple[Batch, Note]:
    """The content of a file of marks, and its note.

    Args:
        mark: The mark.
        files: The files whose rows are marked.
        places: For each marked row, the place of its file among those.
        rows: Its number within that file.
        is_witness: Whether it is one of the marking's witnesses.
    """
    batch = Batch(len(rows), {"file": places, "row": rows, "witness": is_witness.astype(np.int64)})
    return batch, {"mark": mark.name, "files": list(map(str, files))}


def write_file(directory: Directory, subfolder: str, run: int, number: int, content: bytes) -> FileName:
    """Write a file of rows or of marks, and return its name."""
    name = FileName.of(run, number, content)
    directory.write(f"{subfolder}/{name}", content)
    return name


def warn_of_damage(path: Path) -> None:
    """Name a file that failed its checksum."""
    log.warning(f"{path} is damaged; what it held counts as missing until a run computes it again.")
