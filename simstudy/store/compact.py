"""Writes the rows that belong to a study into few files, so that the rest can go."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np

from simstudy.plugins.dependencies import changed
from simstudy.records import Integers
from simstudy.records.batch import Batch, Ragged
from simstudy.store.files import to_parquet, write_atomically
from simstudy.store.store import Block, Mark, Store, file_name, file_of
from simstudy.study import limits

_BYTES_PER_FILE = 2**25
_FORMAT_1 = re.compile(r"[0-9a-f]{32}")


def with_all_replications(store: Store) -> Store:
    """Replications beyond the study's present number belong to it too."""
    study = replace(store.study, replications=replace(store.study.replications, max=limits.REPLICATIONS))
    return Store(store.folder, study, store.state, store.unsaved)


@dataclass(frozen=True)
class Compaction:
    """`dropped` counts rows by reason. `files` are deleted once the `kept` rows are written again."""

    kept: int
    dropped: dict[str, int]
    files: list[Path]


def plan_compaction(store: Store) -> Compaction:
    index, kept = store.index, np.zeros(len(store.index), bool)
    kept[store.slots.counted] = True
    is_current = np.array([not changed(origin, store.state) for origin in store.origins], bool)[
        index["origin"]
    ]
    reasons = {
        "of designs, methods or measures that the study no longer has": index["cell"] < 0,
        "of earlier code or input files": ~is_current | (index["marks"] & Mark.DIFFERS != 0),
        "that a later run replaced, or that were measured of such": np.ones(len(index), bool),
    }
    dropped, left = {}, ~kept
    for reason, flags in reasons.items():
        dropped[reason] = int((left & flags).sum())
        left &= ~flags
    root = store.folder / "store"
    files = [
        *(root / file.name for file in store.files),
        *store.marked,
        *store.damaged,
        *root.glob("**/*.damaged"),
    ]
    files += [path for old in root.glob("*") if _FORMAT_1.fullmatch(old.name) for path in old.rglob("*")]
    return Compaction(
        int(kept.sum()),
        {reason: count for reason, count in dropped.items() if count},
        [path for path in dict.fromkeys(files) if path.is_file()],
    )


def rewrite(store: Store, folder: Path, edit: Callable[[str], str] = str) -> set[Path]:
    """Write the rows that count, and their marks, into a results folder. `edit` rewrites messages."""
    rows, written = np.sort(store.slots.counted), set[Path]()
    number = max((int(file.name.split("-")[1]) for file in store.files), default=0)
    for (run, _), group in groupby(_blocks(store, rows, edit), key=lambda each: each[0]):
        for blocks, versions, marks in _filled(group):
            content = to_parquet(*file_of(blocks, versions))
            name = file_name(run, number := number + 1, content)
            files = {folder / "store" / name: content}
            for mark in (Mark.UNREPEATABLE, Mark.EXTRAS_VARY):
                if len(marked := np.flatnonzero(marks & mark)):
                    note = to_parquet(
                        Batch(len(marked), {"row": marked}), {"mark": mark.name, "files": [name]}
                    )
                    files = {folder / "store/marks" / file_name(run, number, note): note} | files
            for path, bytes_ in files.items():
                write_atomically(path, bytes_)
            written |= files.keys()
    return written


def _blocks(
    store: Store, rows: Integers, edit: Callable[[str], str]
) -> Iterator[tuple[tuple[int, str], dict[str, str], Block, Integers]]:
    for places, batch in store.batches(rows):
        index = store.index[rows[places]]
        file = store.files[index["file"][0]]
        for name in ("message", "warnings"):
            if batch.has(name).any():
                batch = Batch(
                    len(batch),
                    batch.columns | Batch.of([{name: edit(text)} for text in batch.texts(name)]).columns,
                )
        cuts = np.flatnonzero(np.diff(batch.numbers("cell")) | np.diff(index["origin"])) + 1
        for own in np.split(np.arange(len(batch)), cuts):
            block = Block(
                file.keys[batch.numbers("cell")[own[0]]],
                batch.take(own),
                store.origins[index["origin"][own[0]]],
            )
            yield (file.run, repr(file.versions)), file.versions, block, index["marks"][own]


def _filled(
    group: Iterator[tuple[object, dict[str, str], Block, Integers]],
) -> Iterator[tuple[list[Block], dict[str, str], Integers]]:
    """One run's blocks, a file's worth at a time."""
    blocks, marks, size = [], [], 0
    for _, versions, block, own in group:
        blocks.append(block)
        marks.append(own)
        size += sum(
            len(each.content) if isinstance(each, Ragged) else each.nbytes
            for each in block.batch.columns.values()
        )
        if size > _BYTES_PER_FILE:
            yield blocks, versions, np.concatenate(marks)
            blocks, marks, size = [], [], 0
    if blocks:
        yield blocks, versions, np.concatenate(marks)


def compact(store: Store, compaction: Compaction) -> None:
    """New files are written first and marks deleted last, so that an interruption changes no result."""
    written = rewrite(store, store.folder)
    for path in sorted(set(compaction.files) - written, key=lambda path: path.parent.name == "marks"):
        path.unlink(missing_ok=True)
    for path in sorted((store.folder / "store").rglob("*"), reverse=True):
        if path.is_dir() and not any(path.iterdir()):
            path.rmdir()
