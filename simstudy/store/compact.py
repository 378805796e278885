"""Writes the rows that belong to a study into few files, so that the rest can go."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np

from simstudy.errors import InputError
from simstudy.plugins.dependencies import digests_now
from simstudy.records import Integers
from simstudy.records.batch import Batch
from simstudy.store.files import Directory, delete, delete_empty_folders
from simstudy.store.folder import outdated
from simstudy.store.index import Mark, distinct, groups
from simstudy.store.parquet import FileName, to_parquet
from simstudy.store.store import (
    MARKS,
    STORE,
    SURROUNDINGS,
    UNUSED,
    Block,
    Store,
    marks_file,
    rows_file,
    write_file,
)
from simstudy.study import limits
from simstudy.study.load import load_study
from simstudy.study.model import Study

_BYTES_PER_FILE = 2**25
_LASTING_MARKS = (Mark.DIFFERS, Mark.UNREPEATABLE, Mark.EXTRAS_VARY)


def with_all_replications(store: Store, study: Study | None = None) -> Store:
    """The same folder for its own study or another, with the replications beyond the study's number too."""
    study = study or store.study
    study = replace(study, replications=replace(study.replications, max=limits.REPLICATIONS))
    return Store(store.folder, study, store.state, store.directory.unsaved)


def as_on_disk(store: Store) -> Store:
    """The same rows for the study file and the code as they are now, which may differ from the last run's."""
    study = store.study
    path = Path(study.folder, study.file)
    if path.is_file() and outdated(store):
        study = load_study(path)
    on_disk = with_all_replications(store, study)
    if on_disk.files != store.files:
        raise InputError(f"another command changed {store.folder} meanwhile. Run this one again.")
    names = {name for each in store.dependency_sets for name in each if not name.startswith("R ")}
    on_disk.state = digests_now(names, study.folder, {})
    return on_disk


@dataclass(frozen=True)
class Compaction:
    """The rows that are `kept`, and a count of those that are `dropped`, by reason."""

    kept: Integers
    dropped: dict[str, int]


def plan_compaction(store: Store, on_disk: Store | None = None) -> Compaction:
    """Decide which rows to keep.

    Args:
        store: The fits as the last run left them. Those that count are kept.
        on_disk: The same files, for the study and its code as they are now. Those that count are kept too.
    """
    index = store.index
    is_kept = np.zeros(len(index), bool)
    for each in filter(None, (store, on_disk)):
        is_kept[each.current.counted] = True
        # A check set these aside for a change that nobody saw, which may have been undone since.
        is_set_aside = each.index["marks"] & (Mark.DIFFERS | Mark.DISCARDED) == Mark.DIFFERS
        is_kept |= is_set_aside & (each.index["cell"] >= 0) & each.is_up_to_date()
    reasons = {
        "of designs, methods or measures that the study no longer has": index["cell"] < 0,
        "of other code or input files": ~store.is_up_to_date(),
        "that a later run replaced, or that were measured of such": np.ones(len(index), bool),
    }
    unexplained = ~is_kept
    dropped = {}
    for reason, applies in reasons.items():
        if (unexplained & applies).any():
            dropped[reason] = int((unexplained & applies).sum())
        unexplained &= ~applies
    return Compaction(np.flatnonzero(is_kept), dropped)


def compact(store: Store, compaction: Compaction) -> None:
    """New files are written first and marks deleted last, so that an interruption changes no result."""
    root = store.folder
    rewrite(store, compaction.kept, root)
    for file in store.files:
        delete(root / STORE / str(file.name))
    for name in store.markings:
        delete(root / MARKS / str(name))
    in_use = distinct(store.index["surroundings"][compaction.kept])
    for number, key in enumerate(store.surroundings_keys):
        if number not in in_use:
            delete(root / SURROUNDINGS / f"{key}.json")
    unread = [*store.damaged, *(root / STORE).rglob("*.damaged"), *(root / UNUSED).rglob("*")]
    for path in filter(Path.is_file, unread):
        delete(path)
    delete_empty_folders(root / STORE)


def rewrite(store: Store, rows: Integers, folder: Path, edit: Callable[[str], str] = str) -> None:
    """Write rows and their marks into new files, each row under the stamp of the run that computed it.

    Args:
        store: Where the rows are.
        rows: The rows, in order.
        folder: The results folder to write to, which may be the store's own.
        edit: A function that rewrites their messages and warnings.
    """
    directory = Directory(folder)
    names = [*(file.name for file in store.files), *store.markings]
    numbers = count(1 + max((name.number for name in names), default=0))
    new_files: list[FileName] = []
    new_file_of = np.full(len(store.index), -1)
    new_row_of = np.full(len(store.index), -1)
    for alike in _alike(store, rows):
        first = store.index[alike[0]]
        source = store.files[first["file"]]
        surroundings = store.surroundings_keys[first["surroundings"]]
        for own, blocks in _in_files(store, alike, edit):
            content = to_parquet(*rows_file(blocks, source.versions, surroundings))
            new_file_of[own] = len(new_files)
            new_row_of[own] = np.arange(len(own))
            new_files.append(write_file(directory, STORE, source.name.run, next(numbers), content))
    for name, marking in store.markings.items():
        marked = marking.rows[new_file_of[marking.rows] >= 0]
        if marking.mark in _LASTING_MARKS and len(marked):
            is_witness = np.isin(marked, marking.witnesses)
            marks = marks_file(marking.mark, new_files, new_file_of[marked], new_row_of[marked], is_witness)
            write_file(directory, MARKS, name.run, next(numbers), to_parquet(*marks))


def _alike(store: Store, rows: Integers) -> Iterator[Integers]:
    """Groups of rows that can share a file: those of one run, with the same libraries and surroundings."""
    kinds: dict[tuple[int, str], int] = {}
    keys = ((file.name.run, repr(file.versions)) for file in store.files)
    kind = np.array([kinds.setdefault(key, len(kinds)) for key in keys], np.int64)
    index = store.index
    labels = kind[index["file"][rows]] * len(store.surroundings_keys) + index["surroundings"][rows]
    for places in groups(labels):
        yield rows[places]


def _in_files(
    store: Store, rows: Integers, edit: Callable[[str], str]
) -> Iterator[tuple[Integers, list[Block]]]:
    """A file's worth of the rows at a time, and the same as blocks."""
    blocks: list[Block] = []
    size = 0
    first = 0
    for places, batch in store.batches(rows):
        blocks += _blocks(store, rows[places], _edited(batch, edit))
        size += batch.nbytes
        stop = places[-1] + 1
        if size > _BYTES_PER_FILE or stop == len(rows):
            yield rows[first:stop], blocks
            blocks = []
            size = 0
            first = stop


def _blocks(store: Store, rows: Integers, batch: Batch) -> Iterator[Block]:
    """Some rows of one file, cut wherever their cell or their dependencies change."""
    keys = store.files[store.index["file"][rows[0]]].keys
    cell = batch.numbers("cell")
    dependencies = store.index["dependencies"][rows]
    cuts = np.flatnonzero(np.diff(cell) | np.diff(dependencies)) + 1
    for places in np.split(np.arange(len(rows)), cuts):
        first = places[0]
        yield Block(keys[cell[first]], batch.take(places), store.dependency_sets[dependencies[first]])


def _edited(batch: Batch, edit: Callable[[str], str]) -> Batch:
    for name in ("message", "warnings"):
        if batch.has(name).any():
            batch = batch.with_columns(Batch.of([{name: edit(text)} for text in batch.texts(name)]).columns)
    return batch
