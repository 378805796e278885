"""The stored fits of one study: which rows of which files count, and their values.

Files are only ever added. Where two hold the same replication, the later run's counts, so runs can share a
folder without locks, and folders can be copied into each other.
"""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntFlag
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from simstudy.errors import InputError
from simstudy.plugins.dependencies import Dependencies, changed
from simstudy.records import Integers, Mask
from simstudy.records.batch import OK, TIMEOUT, Batch, Values, inputs_digest
from simstudy.records.digests import differ
from simstudy.store.cells import Cells
from simstudy.store.files import Damaged, checksum, from_parquet, read_checked, to_parquet, write_atomically
from simstudy.study.model import Study

log = logging.getLogger("simstudy")

FILE_NAME = re.compile(r"([0-9a-f]{16})-(\d+)-[0-9a-f]{8}\.parquet")

_INDEX = np.dtype(
    [
        *[(name, np.int32) for name in ("cell", "replication", "origin", "file")],
        *[(name, np.int8) for name in ("status", "retry", "marks")],
        *[(name, np.float64) for name in ("seconds", "digest_x", "digest_y")],
        *[(name, np.int64) for name in ("fingerprint", "basis")],
    ]
)


class Mark(IntFlag):
    """What a later run found out about some rows."""

    DISCARDED = 1
    DIFFERS = 2  # the code no longer gives these values, though it may again
    UNREPEATABLE = 4
    EXTRAS_VARY = 8


@dataclass(frozen=True)
class StoreFile:
    """Its rows are numbered from `start` among those of all files. `keys` are those of its cells."""

    name: str
    run: int
    start: int
    length: int
    keys: list[str]
    versions: dict[str, str]


@dataclass(frozen=True)
class Block:
    """Rows of one cell, with what the code that computed them depended on."""

    key: str
    batch: Batch
    dependencies: Dependencies


class Store:
    """Rows are known by their numbers in `index`. Those of other designs or other code stay unseen.

    `state` has the digest that each dependency must have. `unsaved` holds files converted from an earlier
    format, by name. Files that other runs add later are not read.
    """

    def __init__(
        self, folder: Path, study: Study, state: Dependencies, unsaved: Mapping[str, bytes] | None = None
    ) -> None:
        self.folder, self.study, self.state, self.cells = folder, study, state, Cells(study)
        self.unsaved = dict(unsaved or {})
        self.files: list[StoreFile] = []
        self.origins: list[Dependencies] = []
        self.damaged: list[Path] = []
        self.marked: dict[Path, tuple[Mark, Integers, Integers]] = {}
        self._pieces = [np.zeros(0, _INDEX)]
        self._read = lru_cache(maxsize=4)(self._read_whole)
        for name in _in_order([*self._names("."), *self.unsaved]):
            if content := self.unsaved.get(name) or self._content(self.folder / "store" / name):
                self._enter(name, *from_parquet(content, _INDEX.names))
        for name in self._names("marks"):
            if content := self._content(path := self.folder / "store/marks" / name):
                self._enter_marks(path, *from_parquet(content))

    @property
    def index(self) -> Any:
        """A record for each row. Its `cell` is -1 where it is none of this study's."""
        if len(self._pieces) > 1:
            self._pieces = [np.concatenate(self._pieces)]
        return self._pieces[0]

    @cached_property
    def slots(self) -> "Slots":
        return Slots(self)

    @property
    def latest_run(self) -> int:
        return max((file.run for file in self.files), default=0)

    def runs(self, rows: Integers) -> Integers:
        return np.array([file.run for file in self.files], np.int64)[self.index["file"][rows]]

    def versions(self, rows: Integers) -> dict[str, str]:
        """The libraries that computed these rows. Where there were several versions of one, all of them."""
        found: dict[str, set[str]] = {}
        for number in distinct(self.index["file"][rows]):
            for name, version in self.files[number].versions.items():
                found.setdefault(name, set()).add(version)
        return {name: ", ".join(sorted(each)) for name, each in found.items()}

    def dependencies(self, rows: Integers) -> list[Dependencies]:
        return [self.origins[number] for number in distinct(self.index["origin"][rows])]

    def batches(self, rows: Integers) -> Iterator[tuple[Integers, Batch]]:
        """The rows, a file at a time: their places among `rows`, and their values."""
        files = self.index["file"][rows]
        order = np.argsort(files, kind="stable")
        for places in np.split(order, np.flatnonzero(np.diff(files[order])) + 1) if len(rows) else ():
            file = self.files[files[places[0]]]
            yield places, self._read(file.name).take(rows[places] - file.start)

    def batch(self, rows: Integers) -> Batch:
        places, batches = zip(*self.batches(rows), strict=True)
        return Batch.join(batches).take(np.argsort(np.concatenate(places)))

    def values(self, rows: Integers) -> list[Values]:
        return self.batch(rows).rows() if len(rows) else []

    def add(self, blocks: Sequence[Block], run: int, versions: dict[str, str]) -> None:
        batch, note = file_of(blocks, versions)
        content = to_parquet(batch, note)
        name = file_name(run, len(self.files), content)
        write_atomically(self.folder / "store" / name, content)
        self._enter(name, batch, note)

    def mark(self, rows: Integers, mark: Mark, run: int, witnesses: Sequence[int] = ()) -> None:
        """`witnesses` are rows that showed it, and so can show that it no longer holds."""
        if not len(rows):
            return
        files, starts = self.index["file"][rows], np.array([file.start for file in self.files])
        numbers = distinct(files)
        columns = {"file": np.searchsorted(numbers, files), "row": rows - starts[files]}
        batch = Batch(len(rows), columns | {"witness": np.isin(rows, witnesses).astype(np.int64)})
        note = {"mark": mark.name, "files": [self.files[number].name for number in numbers]}
        content = to_parquet(batch, note)
        path = self.folder / "store/marks" / file_name(run, len(self.marked), content)
        write_atomically(path, content)
        self._enter_marks(path, batch, note)

    def unmark(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        del self.marked[path]
        self.index["marks"] = 0
        for mark, rows, _ in self.marked.values():
            self.index["marks"][rows] |= mark
        self.reconsider()

    def discard(self, rows: Integers, run: int) -> None:
        """A mark does it, since a file may hold rows that must stay. Files with no such rows are deleted."""
        self.mark(rows, Mark.DISCARDED, run)
        kept = self.index["file"][self.index["marks"] & Mark.DISCARDED == 0]
        for number in set(distinct(self.index["file"][rows])) - set(distinct(kept)):
            (self.folder / "store" / self.files[number].name).unlink(missing_ok=True)

    def ignore(self, rows: Integers | Mask) -> None:
        """Take these rows for missing, in this process only."""
        self.index["cell"][rows] = -1
        self.reconsider()

    def reconsider(self) -> None:
        """To be called when `state` has changed."""
        vars(self).pop("slots", None)

    def save_converted(self) -> None:
        while self.unsaved:
            name, content = self.unsaved.popitem()
            write_atomically(self.folder / "store" / name, content)

    def set_aside_damaged(self) -> None:
        """Rename the damaged files, so that they are named only once."""
        while self.damaged:
            with suppress(FileNotFoundError):  # another run was quicker
                (path := self.damaged.pop()).replace(path.with_suffix(".damaged"))

    def _names(self, below: str) -> list[str]:
        folder = self.folder / "store" / below
        return (
            [path.name for path in folder.iterdir() if FILE_NAME.fullmatch(path.name)]
            if folder.is_dir()
            else []
        )

    def _content(self, path: Path) -> bytes | None:
        try:
            return read_checked(path)
        except Damaged:
            log.warning(f"{path} is damaged; what it held counts as missing until a run computes it again.")
            self.damaged.append(path)
        except FileNotFoundError:  # a run with --fresh has just deleted it
            pass
        return None

    def _read_whole(self, name: str) -> Batch:
        path = self.folder / "store" / name
        try:
            return from_parquet(self.unsaved.get(name) or read_checked(path))[0]
        except (Damaged, FileNotFoundError):
            raise InputError(f"another command changed {path} meanwhile. Run this one again.") from None

    def _enter(self, name: str, batch: Batch, note: dict[str, Any]) -> None:
        piece = np.empty(len(batch), _INDEX)
        for column in _INDEX.names or ():
            piece[column] = 0 if column == "marks" else batch.numbers(column)
        piece["cell"] = np.array([self.cells.numbers.get(key, -1) for key in note["cells"]])[piece["cell"]]
        piece["origin"] += len(self.origins)
        piece["file"] = len(self.files)
        start = self.files[-1].start + self.files[-1].length if self.files else 0
        self.files.append(
            StoreFile(name, int(name[:16], 16), start, len(batch), note["cells"], note["versions"])
        )
        self.origins += note["dependencies"]
        self._pieces.append(piece)
        self.reconsider()

    def _enter_marks(self, path: Path, batch: Batch, note: dict[str, Any]) -> None:
        known = {file.name: file.start for file in self.files}
        starts = np.array([known.get(name, -1) for name in note["files"]])[batch.numbers("file")]
        rows = (starts + batch.numbers("row"))[starts >= 0]
        self.marked[path] = Mark[note["mark"]], rows, rows[batch.numbers("witness")[starts >= 0] > 0]
        self.index["marks"][rows] |= Mark[note["mark"]]
        self.reconsider()


class Slots:
    """The row that counts for each replication of each cell, or -1.

    Replication r of cell c is at `rows[starts[c] + r - 1]`, for r up to `lengths[c]`. `shadowed` rows would
    count too, but for a later run's.
    """

    def __init__(self, store: Store) -> None:
        index, cells, study = store.index, store.cells, store.study
        current = np.array([not changed(origin, store.state) for origin in store.origins], bool)
        usable = (index["cell"] >= 0) & (index["replication"] <= study.replications.max)
        usable &= current[index["origin"]] & (index["marks"] & (Mark.DISCARDED | Mark.DIFFERS) == 0)
        # A timeout counts only while the limit is no longer than the one that it ran into.
        usable &= (index["status"] != TIMEOUT) | (index["seconds"] >= (study.timeout or np.inf))
        rows = np.flatnonzero(usable)
        cell, replication = index["cell"][rows], index["replication"][rows]
        self._store, self._index = store, index
        self.lengths = np.zeros(len(cells.all), np.int64)
        np.maximum.at(self.lengths, cell, replication.astype(np.int64))
        self.starts = np.append(0, self.lengths.cumsum())
        self.rows = np.full(self.starts[-1], -1)
        slots, is_fit = self.starts[cell] + replication - 1, cell < cells.fit_count
        np.maximum.at(self.rows, slots[is_fit], rows[is_fit])
        is_measured = ~is_fit
        is_measured[~is_fit] = index["basis"][rows[~is_fit]] == self.basis(
            cell[~is_fit], replication[~is_fit]
        )
        np.maximum.at(self.rows, slots[is_measured], rows[is_measured])
        self.shadowed = rows[(is_fit | is_measured) & (self.rows[slots] != rows)]

    @property
    def counted(self) -> Integers:
        return self.rows[self.rows >= 0]

    @property
    def fit_rows(self) -> Integers:
        """The part of `rows` that holds fits."""
        return self.rows[: self.starts[self._store.cells.fit_count]]

    def of(self, cell: int) -> Integers:
        return self.rows[self.starts[cell] : self.starts[cell + 1]]

    def at(self, cells: Any, replications: Any) -> Integers:
        """The rows at these places, which broadcast."""
        cells, replications = np.broadcast_arrays(cells, replications)
        inside, rows = replications <= self.lengths[cells], np.full(cells.shape, -1)
        rows[inside] = self.rows[(self.starts[cells] + replications - 1)[inside]]
        return rows

    def succeeded(self, rows: Integers) -> Mask:
        found = rows >= 0
        found[found] = self._index["status"][rows[found]] == OK
        return found

    def basis(self, cells: Integers, replications: Integers) -> Integers:
        """For each of a measure's values, a hash of the fits that it must have been computed from."""
        fits = self._store.cells.fit_table[cells]
        rows = np.where(fits >= 0, self.at(np.maximum(fits, 0), replications[..., None]), -1)
        hashes = np.zeros(rows.shape, np.int64)
        hashes[rows >= 0] = self._index["fingerprint"][rows[rows >= 0]]
        return inputs_digest(hashes)

    def contested(self) -> tuple[Integers, Integers]:
        """Rows that count, and the rows that they shadow, where two runs got different fits."""
        index, losers = self._index, self.shadowed
        winners = self.at(index["cell"][losers], index["replication"][losers])
        one, other = index[winners], index[losers]
        differs = (
            (one["fingerprint"] != other["fingerprint"]) & (one["status"] == OK) & (other["status"] == OK)
        )
        differs &= (one["marks"] | other["marks"]) & (Mark.UNREPEATABLE | Mark.EXTRAS_VARY) == 0
        return winners[differs], losers[differs]

    def check_same_data(self) -> None:
        """Refuse to go on if two methods saw different data under one replication number."""
        cells, numbers = self._store.cells.all, dict[str, int]()
        section = np.array([numbers.setdefault(cell.scenario.data.key, len(numbers)) for cell in cells])
        if len(numbers) == self._store.cells.fit_count:
            return
        lengths = np.zeros(len(numbers), np.int64)
        np.maximum.at(lengths, section, self.lengths)
        rows = self.fit_rows[self.fit_rows >= 0]
        cell, replication = self._index["cell"][rows], self._index["replication"][rows]
        places = (lengths.cumsum() - lengths)[section[cell]] + replication - 1
        for name in ("digest_x", "digest_y"):
            digests, seen = self._index[name][rows], np.full(lengths.sum(), np.nan)
            np.fmax.at(seen, places, digests)
            for first in np.flatnonzero(differ(seen[places], digests))[:1]:
                raise InputError(
                    f"in {cells[cell[first]].scenario.title}, the methods did not all see the same data in "
                    f"replication {replication[first]}: a library, or something that the generator reads, "
                    "has "
                    "changed. Old and new draws are never mixed: run with --fresh, or with another --out."
                )


def distinct(numbers: Integers) -> list[int]:
    """Of numbers from 0 that are few."""
    return np.flatnonzero(np.bincount(numbers)).tolist()


def file_name(run: int, number: int, content: bytes) -> str:
    return f"{run:016x}-{number}-{checksum(content)}.parquet"


def file_of(blocks: Sequence[Block], versions: dict[str, str]) -> tuple[Batch, dict[str, Any]]:
    """A file's rows, whose `cell` and `origin` are places in the lists of its note, and that note."""
    cells: dict[str, int] = {}
    origins: dict[tuple[tuple[str, str], ...], int] = {}
    cell = [cells.setdefault(block.key, len(cells)) for block in blocks]
    origin = [origins.setdefault(tuple(block.dependencies.items()), len(origins)) for block in blocks]
    batch, lengths = Batch.join([block.batch for block in blocks]), [len(block.batch) for block in blocks]
    batch.columns |= {"cell": np.repeat(cell, lengths), "origin": np.repeat(origin, lengths)}
    batch.columns["fingerprint"] = batch.fingerprints()
    return batch, {"cells": list(cells), "dependencies": list(map(dict, origins)), "versions": versions}


def _in_order(names: Sequence[str]) -> list[str]:
    return sorted(set(names), key=lambda name: (name[:16], int(name.split("-")[1]), name))
