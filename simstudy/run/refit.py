"""Computes stored rows again, and says how each differs. The checks, `verify` and `archive` all use this."""

from collections.abc import Collection, Iterator, Sequence
from time import monotonic
from typing import NamedTuple

import numpy as np

from simstudy.plugins.dependencies import Dependencies
from simstudy.records import Integers
from simstudy.records.batch import MACHINE, OK, STATUSES, TIMEOUT, Batch, Values, close, decode_extras
from simstudy.records.digests import same_data
from simstudy.run.plan import Plan, by_cell
from simstudy.run.schedule import perform
from simstudy.store.store import Store
from simstudy.study.kinds import find_kind
from simstudy.workers.executor import Executor
from simstudy.workers.work import Produced, Work

OTHER_DATA = "the data set is not the same"
OTHER_EXTRAS = "the extras differ"

_CUT_SHORT = (TIMEOUT, MACHINE)
_GROWTH = 8  # of one round over the last, whose pace it relies on
_LARGEST_ROUND = 50_000
_GOLDEN_RATIO = 0x9E3779B1  # as a fraction of 2**32. Its multiples spread evenly


class Refit(NamedTuple):
    """One stored row, computed again.

    Attributes:
        row: Its number in the store.
        is_identical: Whether the two results are the same to the last bit.
        difference: The first thing that differs by more than rounding, or nothing.
        dependencies: What the new result was seen to depend on.
        has_ended: False if it timed out or the machine prevented it, so that there was nothing to compare.
    """

    row: int
    is_identical: bool
    difference: str
    dependencies: Dependencies
    has_ended: bool


def comparable(store: Store, rows: Integers) -> Integers:
    """Without imported fits, and without timeouts and failures of the machine, which need not recur."""
    if store.study.is_imported:
        rows = rows[store.index["cell"][rows] >= store.cells.fit_count]
    return rows[~np.isin(store.index["status"][rows], _CUT_SHORT)]


def in_turns(store: Store, rows: Integers, seed: int) -> tuple[Integers, Integers]:
    """Order rows so that the cells take turns, and any first few are spread over the scenarios.

    Args:
        store: Where the rows are.
        rows: The rows.
        seed: Shuffles the scenarios and the replications. All methods get the same order, and so share draws.

    Returns:
        The rows in that order, and the turn of each, from 0.
    """
    cell = store.index["cell"][rows].astype(np.int64)
    shuffled = (store.index["replication"][rows].astype(np.int64) + seed % 2**30) * _GOLDEN_RATIO % 2**32
    by_cells = np.argsort(cell * 2**32 + shuffled)
    cell = cell[by_cells]
    turn = np.arange(len(rows)) - np.searchsorted(cell, cell)
    scenario_places = np.random.default_rng(seed).permutation(len(store.study.scenarios))
    place_of_cell = scenario_places[[each.scenario.number for each in store.cells.all]]
    order = np.argsort(turn * len(scenario_places) + place_of_cell[cell], kind="stable")
    return rows[by_cells][order], turn[order]


class Refitter:
    """Makes fits again without storing them.

    Args:
        plan: The study with its code as that is now.
        executor: Makes the fits.
    """

    def __init__(self, plan: Plan, executor: Executor) -> None:
        self._plan = plan
        self._store = plan.store
        self._executor = executor

    def computed(self, works: Sequence[Work]) -> Iterator[Produced]:
        """The rows that some works give."""
        if not self._executor.is_remote:
            self._plan.compile_for(works)
        for done in perform(works, self._store, self._executor):
            yield from done.produced

    def refit(self, rows: Integers, only_draw: Collection[int] = ()) -> list[Refit]:
        """Compute rows again, each cell's in the order given.

        Args:
            rows: No two of them may be of the same cell and replication.
            only_draw: Cells of which only the data sets are drawn and compared.
        """
        cells = self._store.index["cell"][rows]
        replications = self._store.index["replication"][rows]
        is_drawn = np.isin(cells, list(only_draw))
        works = self._plan.works(by_cell(cells, replications, ~is_drawn))
        works += self._plan.works(by_cell(cells, replications, is_drawn), only_draw=True)
        produced = list(self.computed(works))
        if not produced:
            return []

        asked = zip(cells.tolist(), replications.tolist(), strict=True)
        row_at = dict(zip(asked, rows.tolist(), strict=True))
        sources = [each for each in produced for _ in range(len(each.batch))]
        new = Batch.join([each.batch for each in produced])
        places = zip(sources, new.numbers("replication").tolist(), strict=True)
        rows = np.array([row_at[source.cell, replication] for source, replication in places])
        is_identical = new.fingerprints() == self._store.index["fingerprint"][rows]

        differences = {}
        unlike = np.flatnonzero(~is_identical)
        pairs = zip(self._store.values(rows[unlike]), new.take(unlike).rows(), strict=True)
        for place, (old, values) in zip(unlike.tolist(), pairs, strict=True):
            cell = sources[place].cell
            if cell not in only_draw or not same_data(old, values):
                differences[place] = disagreement(self._plan, cell, old, values)
                is_identical[place] = _is_same_result(old, values)
        has_ended = ~np.isin(new.numbers("status"), _CUT_SHORT)
        refits = []
        for place, row in enumerate(rows.tolist()):
            difference = differences.get(place, "")
            dependencies = sources[place].dependencies
            refits.append(
                Refit(row, bool(is_identical[place]), difference, dependencies, bool(has_ended[place]))
            )
        return refits

    def refit_for(
        self, seconds: float, required: Integers, further: Integers, only_draw: Collection[int] = ()
    ) -> list[Refit]:
        """Refit some rows, and further ones until time is up or their method has been found to differ.

        Args:
            seconds: The time for all of them, besides that of starting the workers.
            required: Rows to refit however long that takes.
            further: Rows to refit in this order, as far as the time goes.
            only_draw: As for `refit`.
        """
        index = self._store.index
        owners = np.unique([cell.owner for cell in self._plan.cells], return_inverse=True)[1]

        def fitting_seconds(rows: Integers) -> np.ndarray:
            return np.nan_to_num(index["seconds"][rows]) * ~np.isin(index["cell"][rows], list(only_draw))

        refits = self.refit(required, only_draw)
        latest = refits
        deadline = monotonic() + seconds - fitting_seconds(required).sum()
        costs = fitting_seconds(further)
        size = 1
        overhead = 0.0  # for each row: the store knows the time of a fit, but not that of its draw
        while True:
            start = monotonic()
            differing = [each.row for each in latest if each.difference not in ("", OTHER_EXTRAS)]
            is_open = ~np.isin(owners[index["cell"][further]], owners[index["cell"][differing]])
            is_open &= costs < deadline - start
            further = further[is_open]
            costs = costs[is_open]
            count = int(np.searchsorted((costs[:size] + overhead).cumsum(), deadline - start))
            if not count:
                return refits
            latest = self.refit(further[:count], only_draw)
            refits = refits + latest
            overhead = max(monotonic() - start - costs[:count].sum(), 0) / count
            size = min(_GROWTH * count, _LARGEST_ROUND)
            further = further[count:]
            costs = costs[count:]


def disagreement(plan: Plan, cell: int, old: Values, new: Values) -> str:
    """The first thing in which two rows of a cell differ by more than rounding. Timeouts do not count."""
    if not same_data(old, new):
        return OTHER_DATA
    old_status = old.get("status", OK)
    new_status = new.get("status", OK)
    if old_status in _CUT_SHORT or new_status in _CUT_SHORT:
        return ""
    if old_status != new_status:
        message = new.get("message") or old.get("message")
        return f"the status was '{STATUSES[old_status]}' and is now '{STATUSES[new_status]}' ({message})"
    if old_status != OK:
        return ""
    measure = plan.cells[cell].measure
    if measure:
        return _disagreement_of_values(measure.name, old, new)
    difference = find_kind(plan.study.kind).disagreement(old, new)
    if difference:
        return difference
    if old.get("converged") != new.get("converged"):
        return "it converged on one occasion only"
    if not _same_numbers(decode_extras(old.get("extras", "")), decode_extras(new.get("extras", ""))):
        return OTHER_EXTRAS
    return ""


def _disagreement_of_values(measure: str, old: Values, new: Values) -> str:
    names = sorted(name for name in old | new if name.startswith(("value", "residuals")))
    before = np.hstack([0.0, *(old.get(name, np.nan) for name in names)])
    after = np.hstack([0.0, *(new.get(name, np.nan) for name in names)])
    if close(before, after):
        return ""
    if len(before) != len(after):
        return f"the measure {measure} has another number of values"
    first = np.argmin(np.isclose(before, after, rtol=0, atol=0, equal_nan=True))
    return f"the measure {measure} was {before[first]:g} and is now {after[first]:g}"


def _same_numbers(old: object, new: object) -> bool:
    """Text is passed over, since a repr may hold an address."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_same_numbers(old[key], new[key]) for key in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_same_numbers, old, new))
    if not _is_numeric(old):
        return True
    return _is_numeric(new) and close(old, new)


def _is_numeric(value: object) -> bool:
    return not isinstance(value, list) and np.asarray(value).dtype.kind in "fiub"


def _is_same_result(old: Values, new: Values) -> bool:
    """To the last bit, apart from extras, which may hold timings, and what only one release stores."""
    names = (old.keys() & new.keys()) - {"extras"}
    first, second = Batch.of([{name: values[name] for name in names} for values in (old, new)]).fingerprints()
    return first == second
