"""Writes the rows that belong to a study into few files, so that the rest can go."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from simstudy.records import Integers
from simstudy.records.batch import Batch
from simstudy.store.files import Directory, delete, delete_empty_folders
from simstudy.store.index import Mark, distinct, groups
from simstudy.store.parquet import to_parquet
from simstudy.store.store import MARKS, STORE, SURROUNDINGS, UNUSED, Block, Store, rows_file, write_file
from simstudy.study import limits
from simstudy.study.model import Study

_BYTES_PER_FILE = 2**25
_LASTING_MARKS = (Mark.UNREPEATABLE, Mark.EXTRAS_VARY)


def with_all_replications(store: Store, study: Study | None = None) -> Store:
    """The same folder for its own study or another, with the replications beyond the study's number too."""
    study = study or store.study
    study = replace(study, replications=replace(study.replications, max=limits.REPLICATIONS))
    return Store(store.folder, study, store.state, store.directory.unsaved)


@dataclass(frozen=True)
class Compaction:
    """The rows that are `kept`, and a count of those that are `dropped`, by reason."""

    kept: Integers
    dropped: dict[str, int]


def plan_compaction(store: Store, also_kept: Sequence[int] = ()) -> Compaction:
    """Keep the rows that count, and any that are `also_kept`."""
    index = store.index
    kept = np.union1d(store.current.counted, np.array(also_kept, np.int64))
    reasons = {
        "of designs, methods or measures that the study no longer has": index["cell"] < 0,
        "of other code or input files": ~store.is_up_to_date() | (index["marks"] & Mark.DIFFERS != 0),
        "that a later run replaced, or that were measured of such": np.ones(len(index), bool),
    }
    unexplained = np.ones(len(index), bool)
    unexplained[kept] = False
    dropped = {}
    for reason, applies in reasons.items():
        count = int((unexplained & applies).sum())
        if count:
            dropped[reason] = count
        unexplained &= ~applies
    return Compaction(kept, dropped)


def compact(store: Store, compaction: Compaction) -> None:
    """New files are written first and marks deleted last, so that an interruption changes no result."""
    folder = store.folder
    in_use = {
        store.surroundings_keys[each] for each in distinct(store.index["surroundings"][compaction.kept])
    }
    old = [
        *(folder / STORE / str(file.name) for file in store.files),
        *store.damaged,
        *(folder / STORE).glob("**/*.damaged"),
        *(path for path in (folder / UNUSED).rglob("*") if path.is_file()),
        *(folder / MARKS / str(name) for name in store.markings),
        *(folder / SURROUNDINGS / f"{key}.json" for key in store.surroundings_keys if key not in in_use),
    ]
    rewrite(store, compaction.kept, folder)
    for path in old:
        delete(path)
    delete_empty_folders(folder / STORE)


def rewrite(store: Store, rows: Integers, folder: Path, edit: Callable[[str], str] = str) -> None:
    """Write rows and their marks into new files, each row under the stamp of the run that computed it.

    Args:
        store: Where the rows are.
        rows: The rows, in order.
        folder: The results folder to write to, which may be the store's own.
        edit: A function that rewrites their messages and warnings.
    """
    directory = Directory(folder)
    number = max((file.name.number for file in store.files), default=0)
    for alike in _alike(store, rows):
        first = store.index[alike[0]]
        source = store.files[first["file"]]
        surroundings = store.surroundings_keys[first["surroundings"]]
        for own_rows, blocks in _in_files(store, alike, edit):
            number += 1
            content = to_parquet(*rows_file(blocks, source.versions, surroundings))
            name = write_file(directory, STORE, source.name.run, number, content)
            for mark in _LASTING_MARKS:
                marked = np.flatnonzero(store.index["marks"][own_rows] & mark)
                if len(marked):
                    zeros = np.zeros_like(marked)
                    batch = Batch(len(marked), {"file": zeros, "row": marked, "witness": zeros})
                    note = {"mark": mark.name, "files": [str(name)]}
                    write_file(directory, MARKS, name.run, number, to_parquet(batch, note))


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
