"""Which of a store's rows count, for each replication of each cell."""

from typing import Any

import numpy as np

from simstudy.errors import InputError
from simstudy.records import Integers, Mask
from simstudy.records.batch import OK, TIMEOUT, inputs_digest
from simstudy.records.digests import differ
from simstudy.store.cells import Cells
from simstudy.store.index import Mark
from simstudy.study.model import Study


class CurrentRows:
    """The row that counts for each replication of each cell. Where several could, it is the latest.

    Args:
        index: The store's index.
        is_up_to_date: For each row, whether all that it depended on is unchanged.
        study: The study, whose replications and timeout also decide what counts.
        cells: Its cells.

    Attributes:
        lengths: Each cell's highest replication that has a row.
        starts: Where each cell begins in `rows`.
        rows: Replication r of cell c is at `starts[c] + r - 1`. It is -1 where no row counts.
        shadowed: The fits that would count, but for a later one.
    """

    def __init__(self, index: Any, is_up_to_date: Mask, study: Study, cells: Cells) -> None:
        self._index = index
        self._cells = cells
        usable = np.flatnonzero(is_up_to_date & _belongs(index, study))
        cell = index["cell"][usable]
        replication = index["replication"][usable]

        self.lengths = np.zeros(len(cells.all), np.int64)
        np.maximum.at(self.lengths, cell, replication.astype(np.int64))
        self.starts = np.append(0, self.lengths.cumsum())
        self.rows = np.full(self.starts[-1], -1)
        places = self.starts[cell] + replication - 1

        # The fits go first, because a measure's value counts only if it was computed from the fits that do.
        is_fit = cell < cells.fit_count
        np.maximum.at(self.rows, places[is_fit], usable[is_fit])
        expected = self.inputs_digest(cell[~is_fit], replication[~is_fit])
        is_value = ~is_fit
        is_value[~is_fit] = index["inputs_digest"][usable[~is_fit]] == expected
        np.maximum.at(self.rows, places[is_value], usable[is_value])
        self.shadowed = usable[is_fit & (self.rows[places] != usable)]

    @property
    def counted(self) -> Integers:
        """All the rows that count."""
        return self.rows[self.rows >= 0]

    @property
    def fit_rows(self) -> Integers:
        """The part of `rows` that holds fits."""
        return self.rows[: self.starts[self._cells.fit_count]]

    def of(self, cell: int) -> Integers:
        """The part of `rows` that is this cell's."""
        return self.rows[self.starts[cell] : self.starts[cell + 1]]

    def at(self, cells: Any, replications: Any) -> Integers:
        """The rows of these cells and replications, which broadcast, with -1 where there is none."""
        cells, replications = np.broadcast_arrays(cells, replications)
        inside = replications <= self.lengths[cells]
        rows = np.full(cells.shape, -1)
        rows[inside] = self.rows[(self.starts[cells] + replications - 1)[inside]]
        return rows

    def succeeded(self, rows: Integers) -> Mask:
        """Which of these rows exist and did not fail."""
        found = rows >= 0
        found[found] = self._index["status"][rows[found]] == OK
        return found

    def inputs_digest(self, cells: Integers, replications: Integers) -> Integers:
        """For these values of measures, a hash of the fits that they must have been computed from."""
        fit_cells = self._cells.fit_table[cells]
        rows = self.at(np.maximum(fit_cells, 0), replications[..., None])
        exists = (fit_cells >= 0) & (rows >= 0)
        fingerprints = np.zeros(rows.shape, np.int64)
        fingerprints[exists] = self._index["fingerprint"][rows[exists]]
        return inputs_digest(fingerprints)

    def contested(self) -> tuple[Integers, Integers]:
        """Fits that count, and the fits that they shadow, where two runs got different results."""
        earlier = self._index[self.shadowed]
        winners = self.at(earlier["cell"], earlier["replication"])
        later = self._index[winners]
        both_succeeded = (earlier["status"] == OK) & (later["status"] == OK)
        should_repeat = (earlier["marks"] | later["marks"]) & (Mark.UNREPEATABLE | Mark.EXTRAS_VARY) == 0
        differs = both_succeeded & should_repeat & (earlier["fingerprint"] != later["fingerprint"])
        return winners[differs], self.shadowed[differs]

    def check_same_data(self) -> None:
        """Raise `InputError` if two methods saw different data under one replication number."""
        cells = self._cells
        section_numbers: dict[str, int] = {}
        keys = (cell.scenario.data.key for cell in cells.all)
        section = np.array([section_numbers.setdefault(key, len(section_numbers)) for key in keys])
        if len(section_numbers) == cells.fit_count:  # no two methods share any data
            return
        lengths = np.zeros(len(section_numbers), np.int64)
        np.maximum.at(lengths, section, self.lengths)
        rows = self.fit_rows[self.fit_rows >= 0]
        cell = self._index["cell"][rows]
        replication = self._index["replication"][rows]
        data_set = (lengths.cumsum() - lengths)[section[cell]] + replication - 1
        for name in ("digest_x", "digest_y"):
            digests = self._index[name][rows]
            largest = np.full(lengths.sum(), np.nan)
            np.fmax.at(largest, data_set, digests)
            is_other = differ(largest[data_set], digests)
            if is_other.any():
                first = is_other.argmax()
                raise InputError(
                    f"in {cells.all[cell[first]].scenario.title}, the methods did not all see the same data "
                    f"in replication {replication[first]}: a library, or something that the generator reads, "
                    "has changed. Old and new draws are never mixed: run with --fresh, or with another --out."
                )


def _belongs(index: Any, study: Study) -> Mask:
    """Which rows are of the study as it is now, and have not been set aside."""
    is_wanted = (index["cell"] >= 0) & (index["replication"] <= study.replications.max)
    is_set_aside = index["marks"] & (Mark.DISCARDED | Mark.DIFFERS) != 0
    # A timeout counts only while the limit is no longer than the one that it ran into.
    has_more_time = (index["status"] == TIMEOUT) & (index["seconds"] < (study.timeout or np.inf))
    return is_wanted & ~is_set_aside & ~has_more_time
