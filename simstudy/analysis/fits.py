"""The table of a study's fits: one line for each scenario, method and replication.

Nothing else in the analysis reads the store.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from simstudy.records import Floats, Integers, Mask
from simstudy.records.batch import OK, Batch
from simstudy.store.store import Mark, Store

MISSING = -1
"""The status of a fit that is not stored."""


class StoredValues(NamedTuple):
    """The lines to which a stored measure applies, and the rows and statuses of its values there."""

    lines: Integers
    rows: Integers
    status: Any


class FitTable:
    """The fits of a store, as lines in the order of scenario, method and replication.

    A column is an array with an entry for each line. It ends in one more entry, which is blank, so that the
    line -1 can stand for a fit that is not there.

    Attributes:
        lengths: For each scenario, the highest replication that any of its methods has stored.
        scenario: Each line's scenario, by its number.
        method: Each line's method, by its place in the study.
        replication: Each line's replication, from 1.
        status: What happened in each line's fit.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._current = store.current
        self._current.check_same_data()
        cells = np.array(store.cells.of_fits)
        self._method_count = cells.shape[1]
        self.lengths = self._current.lengths[cells].max(axis=1)
        lines_per_cell = np.repeat(self.lengths, self._method_count)
        self._first_lines = (lines_per_cell.cumsum() - lines_per_cell).reshape(cells.shape)
        place = np.repeat(np.arange(cells.size, dtype=np.int32), lines_per_cell)
        self.scenario, self.method = np.divmod(place, self._method_count)
        self.replication = (np.arange(len(place)) - self._first_lines.ravel()[place] + 1).astype(np.int32)
        self._rows = self._current.at(cells.ravel()[place], self.replication)
        self.status = self.field("status", MISSING)

    def column(self, blank: Any, dtype: Any = None) -> Any:
        """A new column, with this entry in every line."""
        return np.full(len(self._rows) + 1, blank, dtype)

    def field(self, name: str, blank: Any) -> Any:
        """A column of the store's index, such as `status` or `digest_x`."""
        index = self._store.index[name]
        column = self.column(blank, index.dtype)
        stored = np.flatnonzero(self._rows >= 0)
        column[stored] = index[self._rows[stored]]
        return column

    @cached_property
    def digests(self) -> Floats:
        """The two columns that together identify each line's data set."""
        return np.array([self.field("digest_x", np.nan), self.field("digest_y", np.nan)])

    def lines(self, scenarios: Any, methods: Any, count: int) -> Integers:
        """The lines of the first `count` replications, along a last axis. Those not stored yet are -1.

        Args:
            scenarios: A scenario's number, or an array of them.
            methods: A method's place, or an array of them.
            count: The number of replications.
        """
        offsets = np.arange(count)
        first = self._first_lines[scenarios, methods][..., None]
        length = np.asarray(self.lengths[scenarios])[..., None]
        return np.where(offsets < length, first + offsets, -1)

    def count(self, flags: Mask, planned: Sequence[int]) -> Integers:
        """How many of the planned replications are flagged, by scenario and method."""
        flagged = np.flatnonzero(flags)
        ends = self._first_lines + np.minimum(planned, self.lengths)[:, None]
        return flagged.searchsorted(ends) - flagged.searchsorted(self._first_lines)

    def batches(self, lines: Integers) -> Iterator[tuple[Integers, Batch]]:
        """The stored values of these lines, a file at a time: their places among `lines`, and the values."""
        return self._store.batches(self._rows[lines])

    def stored_values(self, source: str) -> StoredValues:
        """Where the values of a stored measure are. A value that is not there has the status `MISSING`."""
        lines = np.flatnonzero(self.status == OK)
        cells = np.array(self._store.cells.of_measures[source])[self.scenario[lines], self.method[lines]]
        applies = cells >= 0
        lines = lines[applies]
        rows = self._current.at(cells[applies], self.replication[lines])
        return StoredValues(lines, rows, np.where(rows >= 0, self._store.index["status"][rows], MISSING))

    def stored_batches(self, stored: StoredValues, wanted: Mask) -> Iterator[tuple[Integers, Batch]]:
        """Some of a stored measure's values, a file at a time: their fits' lines, and the values."""
        lines = stored.lines[wanted]
        for places, batch in self._store.batches(stored.rows[wanted]):
            yield lines[places], batch

    def unrepeatable(self) -> Mask:
        """Which fits are of a method that gave another fit when it was called again."""
        return self.field("marks", 0) & Mark.UNREPEATABLE != 0

    def dependencies(self, lines: Integers) -> list[dict[str, str]]:
        """What the code behind these lines depended on."""
        return self._store.dependencies(self._rows[lines])
