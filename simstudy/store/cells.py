"""The fits of one method in one scenario: a folder of files that are only ever added.

A file's name starts with the stamp of the run that wrote it. Where two hold the same replication the later
one counts, so folders can be written at once, or copied together, with no locks.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from simstudy.data.design import Design
from simstudy.errors import InputError
from simstudy.records import Floats, Mask
from simstudy.store.batches import Batch, Integers
from simstudy.store.files import Damaged, read_table, write_atomically, write_table
from simstudy.store.fits import FIT_COLUMNS, MEASURE_COLUMNS, to_batches
from simstudy.store.rows import OK, TIMEOUT, Row

_FITS = re.compile(r"([0-9a-f]{16})-\d+-[0-9a-f]{8}\.parquet")
_VOID = re.compile(r"([0-9a-f]{16})-(\d+)-(\d+)-(\d+)\.void")
_VALUES = re.compile(r"(.+)-[0-9a-f]{8}\.parquet")
_VALUES_PER_BATCH = 2**20
_FITS_PER_BATCH = 2**13


@dataclass(frozen=True, eq=False)
class Part:
    """What planning needs to know of one file. `limit` is the timeout that a fit ran into, or infinity."""

    path: Path
    stamp: int
    versions: dict[str, str]
    replication: Integers
    limit: Floats
    digests: Floats
    size: Integers
    failed: Mask

    @classmethod
    def read(cls, path: Path) -> "Part":
        columns, versions = read_table(
            path, ["replication", "status", "seconds", "digest_x", "digest_y", "n", "d"]
        )
        limit = np.where(columns["status"] == TIMEOUT, columns["seconds"], np.inf)
        digests = np.column_stack([columns["digest_x"], columns["digest_y"]])
        size = np.maximum(columns["n"], columns["d"])
        stamp, failed = int(path.name[:16], 16), columns["status"] != OK
        return cls(path, stamp, versions, columns["replication"], limit, digests, size, failed)

    def take(self, rows: Mask) -> "Part":
        if rows.all():
            return self
        arrays = ("replication", "limit", "digests", "size", "failed")
        return replace(self, **{name: getattr(self, name)[rows] for name in arrays})


def among(replications: Integers, chosen: range) -> Mask:
    offset = replications - chosen.start
    return (offset >= 0) & (replications < chosen.stop) & (offset % chosen.step == 0)


class Cell:
    """A fit that timed out counts only while `timeout` is no longer than the limit that it ran into."""

    def __init__(self, folder: Path, timeout: float | None) -> None:
        self.folder = folder
        self.timeout = timeout
        self.damaged: set[Path] = set()
        self._files: dict[Path, Part] = {}

    @cached_property
    def parts(self) -> list[Part]:
        """Each file, cut down to the rows that count."""
        files = self._unvoided()
        taken = np.zeros(
            max((int(part.replication.max()) for part in files if part.size.size), default=0) + 1, bool
        )
        parts = []
        for part in reversed(files):
            counts = ~taken[part.replication] & (part.limit >= (self.timeout or np.inf))
            taken[part.replication[counts]] = True
            if counts.any():
                parts.append(part.take(counts))
        return parts

    def reload(self) -> None:
        vars(self).pop("parts", None)

    def missing(self, replications: range, or_failed: bool = False) -> Integers:
        stored = np.zeros(replications.stop, bool)
        for part in self.parts:
            stored[part.replication[(part.replication < replications.stop) & ~(part.failed & or_failed)]] = (
                True
            )
        wanted = np.arange(replications.start, replications.stop, replications.step)
        return wanted[~stored[wanted]]

    def latest_stamp(self) -> int:
        names = (*self._names(self.folder, _FITS), *self._names(self.folder, _VOID))
        return max((int(name[1], 16) for name in names), default=0)

    def timed_out_sooner(self, replications: Integers) -> int:
        """How many of these missing fits were tried under a shorter timeout."""
        tried = [part.replication[np.isfinite(part.limit)] for part in self._unvoided()]
        return int(np.isin(replications, np.concatenate(tried)).sum()) if any(map(len, tried)) else 0

    def add(self, rows: Sequence[Row], stamp: int, versions: dict[str, str]) -> None:
        write_table(self.folder, f"{stamp:016x}-{rows[0][0]}", FIT_COLUMNS, rows, versions)
        self.reload()

    def void(self, replications: range, stamp: int) -> None:
        """Discard these replications. A marker does it, since a file may hold others that must stay."""
        if not any(among(part.replication, replications).any() for part in self._unvoided()):
            return
        name = f"{stamp:016x}-{replications.start}-{replications.stop}-{replications.step}.void"
        write_atomically(self.folder / name, b"")
        for part in self._unvoided():
            if not len(part.replication):
                for path in (*self.folder.glob(f"*/{part.path.stem}-*"), part.path):
                    path.unlink(missing_ok=True)
        self.reload()

    def set_aside_damaged(self) -> None:
        for path in self.damaged:
            with suppress(FileNotFoundError):  # another run was quicker
                path.replace(path.with_suffix(".damaged"))
        self.damaged.clear()

    def measured(self, measure: str) -> dict[str, Path]:
        """The sound files of a measure's values, by the stem of the file of fits that each belongs to."""
        found = {}
        for name in self._names(self.folder / measure, _VALUES):
            path = self.folder / measure / name[0]
            try:
                read_table(path, [])
                found[name[1]] = path
            except Damaged:
                self.damaged.add(path)
        return found

    def add_values(self, measure: str, part: Part, values: Sequence[tuple[int, float, str]]) -> None:
        write_table(self.folder / measure, part.path.stem, MEASURE_COLUMNS, values, {})

    def batches(self, count: int, design: Design | None, measures: dict[str, str]) -> Iterator[Batch]:
        """Replications 1 to `count`, cut at places that do not depend on how they were split into files."""
        parts = [part.take(part.replication <= count) for part in self.parts]
        waiting = sorted((part for part in parts if part.size.size), key=lambda part: -part.replication.min())
        size = max((int(part.size.max()) for part in waiting), default=0)
        step = min(max(_VALUES_PER_BATCH // max(size, 1), 1), _FITS_PER_BATCH)
        values = {name: self.measured(key) for name, key in measures.items()}
        open_batches: list[Batch] = []
        stop = 1
        while waiting or open_batches:
            stop += step
            while waiting and waiting[-1].replication.min() < stop:
                open_batches += _load(waiting.pop(), design, values)
            cuts = [(batch, int(np.searchsorted(batch.replication, stop))) for batch in open_batches]
            open_batches = [batch.take(slice(cut, None)) for batch, cut in cuts if cut < len(batch)]
            yield from _merge([batch.take(slice(cut)) for batch, cut in cuts if cut])

    def _unvoided(self) -> list[Part]:
        """Every sound file from the oldest on, less the rows that a later `void` discarded."""
        voids = [
            (int(name[1], 16), range(*map(int, name.groups()[1:])))
            for name in self._names(self.folder, _VOID)
        ]
        parts = []
        for name in self._names(self.folder, _FITS):
            if part := self._read(self.folder / name[0]):
                for stamp, replications in voids:
                    if stamp > part.stamp:
                        part = part.take(~among(part.replication, replications))
                parts.append(part)
        return parts

    def _read(self, path: Path) -> Part | None:
        if path not in self._files:
            try:
                self._files[path] = Part.read(path)
            except Damaged:
                self.damaged.add(path)
        return self._files.get(path)

    @staticmethod
    def _names(folder: Path, pattern: re.Pattern[str]) -> list[re.Match[str]]:
        names = sorted(path.name for path in folder.iterdir()) if folder.is_dir() else []
        return [match for name in names if (match := pattern.fullmatch(name))]


def read_fits(path: Path, design: Design | None) -> list[Batch]:
    """All that one file holds."""
    try:
        return list(to_batches(read_table(path)[0], design))
    except Damaged:
        raise InputError(f"{path} changed while it was being read. Run the command again.") from None


def _load(part: Part, design: Design | None, values: dict[str, dict[str, Path]]) -> Iterator[Batch]:
    for batch in read_fits(part.path, design):
        for name, files in values.items():
            batch.measures[name] = np.full(len(batch), np.nan)
            batch.measure_messages[name] = np.full(len(batch), "", object)
            if path := files.get(part.path.stem):
                columns, _ = read_table(path)
                _, here, there = np.intersect1d(
                    batch.replication, columns["replication"], return_indices=True
                )
                batch.measures[name][here] = columns["value"][there]
                batch.measure_messages[name][here] = columns["message"][there]
        counts = np.isin(batch.replication, part.replication)
        if counts.any():
            yield batch if counts.all() else batch.take(counts)


def _merge(pieces: list[Batch]) -> Iterator[Batch]:
    for d in sorted({piece.coef.shape[1] for piece in pieces}):
        batch = Batch.join([piece for piece in pieces if piece.coef.shape[1] == d])
        in_order = (np.diff(batch.replication) > 0).all()
        yield batch if in_order else batch.take(np.argsort(batch.replication))
