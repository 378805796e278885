"""Makes stored fits again before they are reused, to catch changes that no known input shows.

If their surroundings have changed, as many are made again as twenty seconds allow, and at least 60 of each
method. Otherwise about a second is spread over the scenarios.
"""

import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simstudy.errors import InputError, counted
from simstudy.records import Integers
from simstudy.records.batch import OK
from simstudy.run.plan import Plan
from simstudy.run.refit import OTHER_DATA, OTHER_EXTRAS, Refit, Refitter, comparable, disagreement, in_turns
from simstudy.run.surroundings import Surroundings
from simstudy.store.index import Mark, distinct, groups
from simstudy.workers.executor import Executor

log = logging.getLogger("simstudy")

SECONDS_AFTER_A_CHANGE = 20.0
LEAST_AFTER_A_CHANGE = 60
SECONDS_WITHOUT_A_CHANGE = 1.0

_LEAST_OF_EACH_SCENARIO = 2
_SHARE_OF_NEW_FITS = 0.02  # of their time, for the check at the end of a run
_MOST_BUILT_IN_DRAWS = 50
_MOST_CHANGES_NAMED = 4
_NO_ROWS = np.zeros(0, np.int64)


class Verdict(NamedTuple):
    """A mark to put on some rows, and the `witnesses` among them that showed it."""

    rows: Integers
    mark: Mark
    witnesses: Integers = _NO_ROWS


class _Doubt(NamedTuple):
    """Rows of one method or measure, and the changes that may or may not matter to them."""

    rows: Integers
    changes: list[str]


class Checks:
    """Finds the rows that the code no longer gives, and the methods that do not repeat.

    Args:
        plan: The study with its code as that is now.
        surroundings: What lies near that code now.
        executor: Makes the fits.
    """

    def __init__(self, plan: Plan, surroundings: Surroundings, executor: Executor) -> None:
        self._plan = plan
        self._store = plan.store
        self._surroundings = surroundings
        self._executor = executor
        self._refitter = Refitter(plan, executor)
        numbers: dict[str, int] = {}
        self._owner_of_cell = np.array([numbers.setdefault(cell.owner, len(numbers)) for cell in plan.cells])
        self._is_built_in = np.array([plan.plugin(cell).is_builtin for cell in range(len(plan.cells))])
        self._has_generator = np.array([bool(cell.scenario.data.generator) for cell in plan.cells])
        self._changed_during_run: set[str] = set()

    def before_reuse(self, rows: Integers) -> list[Verdict]:
        """What to mark among the rows that a run means to build on."""
        rows = self._checkable(rows)
        doubts = self._doubts(rows)
        winners, losers = self._store.current.contested()
        is_disputed = np.isin(winners, rows)
        for own in self._by_owner(np.unique(winners[is_disputed])):
            doubts.append(_Doubt(own, ["two runs got different fits"]))
        verdicts = self._settle(doubts)
        rest = self._unsettled(rows, doubts, verdicts)
        # A new process repeats the last fit, which exposes a method that remembers its earlier calls.
        last = [own[-1] for own in self._by_owner(rest)]
        refits = self._sample(rest, last, SECONDS_WITHOUT_A_CHANGE)
        verdicts += self._judge(refits, "something that it depends on has changed")
        overruled = self._unsettled(losers[is_disputed], [], verdicts)
        return [*verdicts, Verdict(overruled, Mark.DISCARDED)]

    def after_fitting(self, rows: Integers) -> list[Verdict]:
        """The same at the end of a run, for what changed meanwhile and for the run's own fits."""
        rows = self._checkable(rows)
        self._surroundings.look()
        doubts = self._doubts(rows)
        if doubts:
            self._plan.renew_workers()  # the present ones may remember what they read
        verdicts = self._settle(doubts, is_at_end=True)
        rest = self._unsettled(rows, doubts, verdicts)
        cells = self._store.index["cell"][rest]
        runs_own_code = ~self._is_built_in[cells] | self._has_generator[cells]
        new = rest[runs_own_code & (self._store.runs(rest) == self._plan.run)]
        # An old process repeats the first fit, for the same reason.
        first = [own[0] for own in self._by_owner(new)]
        fitting_seconds = np.nansum(self._store.index["seconds"][new])
        seconds = min(_SHARE_OF_NEW_FITS * fitting_seconds, SECONDS_WITHOUT_A_CHANGE)
        refits = self._sample(new, first, seconds)
        verdicts += self._judge(refits, "something that it reads changed during the run", is_at_end=True)
        return verdicts

    def restore(self) -> bool:
        """Take back fits that were set aside, if they are missing and the code gives them again.

        Returns:
            Whether there were any.
        """
        store = self._store
        is_restored = False
        for name, marking in list(store.markings.items()):
            if marking.mark != Mark.DIFFERS or name.run == self._plan.run or not len(marking.witnesses):
                continue
            witness = store.index[marking.witnesses[0]]
            is_fit = 0 <= witness["cell"] < store.cells.fit_count
            if is_fit and store.current.at(witness["cell"], witness["replication"]) < 0:
                [refit] = self._refitter.refit(marking.witnesses[:1])
                if not refit.difference:
                    store.unmark(name)
                    is_restored = True
        return is_restored

    def _checkable(self, rows: Integers) -> Integers:
        """In the order in which they were stored, and without those that are known not to repeat."""
        rows = comparable(self._store, rows)
        return np.sort(rows[self._store.index["marks"][rows] & Mark.UNREPEATABLE == 0])

    def _owners(self, rows: Integers) -> Integers:
        """For each row, a number that stands for its method or measure."""
        return self._owner_of_cell[self._store.index["cell"][rows]]

    def _by_owner(self, rows: Integers) -> list[Integers]:
        return [rows[places] for places in groups(self._owners(rows))]

    def _owner(self, row: int) -> str:
        return self._plan.cells[self._store.index["cell"][row]].owner

    def _place(self, row: int) -> str:
        fields = self._store.index[row]
        return f"replication {fields['replication']} of {self._plan.cells[fields['cell']].scenario.title}"

    def _doubts(self, rows: Integers) -> list[_Doubt]:
        """The rows whose surroundings have changed since they were made or last confirmed."""
        index = self._store.index
        doubts = []
        for places in groups(index["surroundings"][rows]):
            then = self._store.surroundings(index["surroundings"][rows[places[0]]])
            if then == self._surroundings.now:
                continue
            for own in self._by_owner(rows[places]):
                changes = self._surroundings.changes(then, distinct(index["cell"][own]))
                if changes:
                    doubts.append(_Doubt(own, changes))
        return doubts

    def _unsettled(self, rows: Integers, doubts: list[_Doubt], verdicts: list[Verdict]) -> Integers:
        """Without the rows that were in doubt, and those that were found to differ or not to repeat."""
        is_settled = np.zeros(len(self._store.index), bool)
        for doubt in doubts:
            is_settled[doubt.rows] = True
        for verdict in verdicts:
            is_settled[verdict.rows] |= verdict.mark in (Mark.DIFFERS, Mark.UNREPEATABLE)
        return rows[~is_settled[rows]]

    def _settle(self, doubts: list[_Doubt], is_at_end: bool = False) -> list[Verdict]:
        """Find out whether some changes matter."""
        if not doubts:
            return []
        cause = _listed([change for doubt in doubts for change in doubt.changes])
        owners = ", ".join(dict.fromkeys(self._owner(doubt.rows[0]) for doubt in doubts))
        log.info(f"Checking {owners}, because {cause}.")
        rows = np.unique(np.concatenate([doubt.rows for doubt in doubts]))
        rows, turns = in_turns(self._store, rows, self._plan.run)
        is_required = turns < _LEAST_OF_EACH_SCENARIO
        for places in groups(self._owners(rows)):
            is_required[places[:LEAST_AFTER_A_CHANGE]] = True
        refits = self._refitter.refit_for(SECONDS_AFTER_A_CHANGE, rows[is_required], rows[~is_required])
        verdicts = self._judge(refits, cause, is_at_end)
        confirmed = self._unsettled(np.sort(rows), [], verdicts)
        if len(confirmed):
            count = np.isin([refit.row for refit in refits if refit.has_ended], confirmed).sum()
            log.info(
                f"Made {count:,} of {counted(len(confirmed), 'result')} again, and they agree with the store."
            )
        return [*verdicts, Verdict(confirmed, Mark.CONFIRMED)]

    def _sample(self, rows: Integers, required: list[int], seconds: float) -> list[Refit]:
        """Refit a sample. A built-in method is trusted, so only its data sets are drawn again."""
        if not len(rows):
            return []
        only_draw = set(np.flatnonzero(self._is_built_in[: self._store.cells.fit_count]).tolist())
        further, _ = in_turns(self._store, rows[~np.isin(rows, required)], self._plan.run)
        cells = self._store.index["cell"][further]
        is_all_ours = self._is_built_in[cells] & ~self._has_generator[cells]
        further = further[~is_all_ours | (is_all_ours.cumsum() <= _MOST_BUILT_IN_DRAWS)]
        return self._refitter.refit_for(seconds, np.array(required), further, only_draw)

    def _judge(self, refits: list[Refit], cause: str, is_at_end: bool = False) -> list[Verdict]:
        """A verdict on each method or measure with a row that differs. Raises if a data set does."""
        marks = self._store.index["marks"]
        witnesses: dict[str, Refit] = {}
        differing = (refit for refit in refits if refit.difference)
        for refit in sorted(differing, key=lambda refit: (refit.difference == OTHER_EXTRAS, refit.row)):
            if refit.difference == OTHER_DATA:
                raise InputError(
                    f"{self._place(refit.row)} no longer draws the data that the stored fits saw, since "
                    f"{cause}. Old and new draws are never mixed. Nothing was deleted: restore what differs, "
                    "or start again with --fresh or with another --out."
                )
            if refit.difference != OTHER_EXTRAS or not marks[refit.row] & Mark.EXTRAS_VARY:
                witnesses.setdefault(self._owner(refit.row), refit)
        return [self._verdict(witness, cause, is_at_end) for witness in witnesses.values()]

    def _verdict(self, witness: Refit, cause: str, is_at_end: bool) -> Verdict:
        """Tell a method that has changed from one that gives another result at each call."""
        owner = self._owner(witness.row)
        held = self._held_with(witness.row)
        variations = self._variations(witness.row, held)
        variation = min(variations, key=lambda each: each == OTHER_EXTRAS, default="")  # extras come last
        if not variation and is_at_end and owner in self._changed_during_run:  # twice is no accident
            variation = witness.difference
        if variation == witness.difference == OTHER_EXTRAS:
            return Verdict(held, Mark.EXTRAS_VARY)
        if variation not in ("", OTHER_EXTRAS):
            log.warning(f"{owner} is not reproducible: given the same data and seeds again, {variation}.")
            return Verdict(held, Mark.UNREPEATABLE)
        where = self._place(witness.row)
        log.warning(
            f"Stale: {owner}, because {cause}: in {where}, {witness.difference}. It is computed again."
        )
        if is_at_end:
            self._changed_during_run.add(owner)
        return Verdict(held, Mark.DIFFERS, np.array([witness.row]))

    def _held_with(self, row: int) -> Integers:
        """All rows of this row's method or measure that could ever count as things stand."""
        index = self._store.index
        is_in_use = (index["cell"] >= 0) & (index["marks"] & (Mark.DISCARDED | Mark.DIFFERS) == 0)
        rows = np.flatnonzero(is_in_use & self._store.is_up_to_date())
        return rows[self._owners(rows) == self._owners(np.array(row))]

    def _variations(self, row: int, held: Integers) -> Iterator[str]:
        """How one fit differs between repeated calls, both in a new process and after another fit."""
        index = self._store.index
        cell = int(index["cell"][row])
        own = index["replication"][row]
        siblings = index[held[index["cell"][held] == cell]]
        others = siblings["replication"][(siblings["replication"] != own) & (siblings["status"] == OK)]
        alone = Refitter(self._plan, replace(self._executor, count_jobs=lambda: 1))
        results = []
        for order in ([own, own], [*others[:1], own, own]):
            self._plan.renew_workers()
            for produced in alone.computed(self._plan.works({cell: np.array(order, np.int64)})):
                results += [values for values in produced.batch.rows() if values["replication"] == own]
        self._plan.renew_workers()
        return filter(None, [disagreement(self._plan, cell, results[0], each) for each in results[1:]])


def _listed(changes: list[str]) -> str:
    changes = list(dict.fromkeys(changes))
    more = len(changes) - _MOST_CHANGES_NAMED
    if more > 0:
        changes = [*changes[:_MOST_CHANGES_NAMED], f"{counted(more, 'other thing')} changed"]
    return " and ".join(changes)
