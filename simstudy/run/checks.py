"""Catches by behaviour what cannot be observed: some stored fits are made again, and compared."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from simstudy.errors import InputError, counted
from simstudy.plugins.dependencies import changed, describe_change
from simstudy.records import Integers
from simstudy.records.batch import MACHINE, OK, STATUSES, TIMEOUT, Values, close, decode_extras
from simstudy.records.digests import same_data
from simstudy.run.plan import Plan, by_cell
from simstudy.run.schedule import perform
from simstudy.store.manifest import library_versions
from simstudy.store.store import Mark
from simstudy.study.kinds import find_kind
from simstudy.workers.executor import Executor
from simstudy.workers.work import Work

log = logging.getLogger("simstudy")

OTHER_DATA = "the data set is not the same"
OTHER_EXTRAS = "the extras differ"

Verdict = tuple[Integers, Mark, Integers]
"""Rows to mark, the mark, and its witnesses."""

_SHARE = 0.02  # of a method's stored fits, in number and in time
_MOST_FITS = 50
_MOST_SECONDS = 10
_SHARE_IN_DOUBT, _FITS_IN_DOUBT = 0.1, 30
_MOST_SECTIONS = 50
_REPEATS = 4
_HARMLESS = ("simstudy", "pyarrow")  # built-in methods are followed by their source, and pyarrow only stores


def disagreement(plan: Plan, cell: int, old: Values, new: Values) -> str:
    """The first thing that differs by more than rounding, or nothing. Timeouts do not count."""
    if not same_data(old, new):
        return OTHER_DATA
    statuses = old.get("status", OK), new.get("status", OK)
    if {TIMEOUT, MACHINE} & set(statuses):
        return ""
    if statuses[0] != statuses[1]:
        then, now = (STATUSES[status] for status in statuses)
        return f"the status was '{then}' and is now '{now}' ({new.get('message') or old.get('message')})"
    if statuses[0] != OK:
        return ""
    if measure := plan.cells[cell].measure:
        names = sorted(name for name in old | new if name.startswith("value"))
        before, after = ([values.get(name, np.nan) for name in names] for values in (old, new))
        shown = next(
            (f"was {a:g} and is now {b:g}" for a, b in zip(before, after, strict=True) if a != b), ""
        )
        return "" if close(before, after) else f"the measure {measure.name} {shown}"
    if what := find_kind(plan.study.kind).disagreement(old, new):
        return what
    if old.get("converged") != new.get("converged"):
        return "it converged on one occasion only"
    return (
        ""
        if _same_numbers(*(decode_extras(values.get("extras", "")) for values in (old, new)))
        else OTHER_EXTRAS
    )


def _same_numbers(old: object, new: object) -> bool:
    """Text is passed over, since a repr may hold an address."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_same_numbers(old[key], new[key]) for key in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_same_numbers, old, new))
    return np.asarray(old).dtype.kind not in "fiub" or (
        np.asarray(new).dtype.kind in "fiub" and close(old, new)
    )


def computed(plan: Plan, works: Iterable[Work], executor: Executor) -> Iterator[tuple[int, Values]]:
    """Each row with its cell. Nothing is stored."""
    if not executor.is_remote:
        plan.compile_for(works := list(works))
    for done in perform(works, plan.store, executor):
        for produced in done.produced:
            yield from ((produced.cell, values) for values in produced.batch.rows())


def spread(rows: Integers, count: int) -> Integers:
    """So many, evenly spaced, beginning with the first."""
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int)]


class Checks:
    """Sets aside rows that the code no longer gives, and marks those of a method that does not repeat."""

    def __init__(self, plan: Plan, executor: Executor) -> None:
        self.plan, self.store, self.executor = plan, plan.store, executor
        self._owners = {
            name: number for number, name in enumerate(dict.fromkeys(cell.owner for cell in plan.cells))
        }
        self._owner_of = np.array([self._owners[cell.owner] for cell in plan.cells])
        self._changed_during_run: set[str] = set()
        self._confirmed: set[str] = set()

    def earlier_runs(self, rows: Integers) -> Iterator[Verdict]:
        """What to mark among the rows that a run means to build on."""
        self._check_draws(rows)
        winners, losers = self.store.current.contested()
        for owner, own in self._by_owner(rows):
            disputed = np.isin(winners, own)
            doubts = self._doubts(own) + ["two runs got different fits"] * bool(disputed.any())
            if doubts or not self.plan.plugin(self._cell(own[0])).is_builtin:
                sample = np.union1d(
                    self._sample(own, from_last=True, in_doubt=bool(doubts)),
                    spread(winners[disputed], _FITS_IN_DOUBT),
                )
                verdicts = list(self._judge(owner, sample, doubts))
                self._confirmed |= set() if verdicts else {owner}
                yield from verdicts or [(losers[disputed], Mark.DISCARDED, sample[:0])]

    def this_run(self) -> Iterator[Verdict]:
        """The same for this run's rows, whose first fits are made again at its end.

        A plug-in that passed at the start is spared, unless that is cheap or it runs programs, which read
        files unobserved.
        """
        rows = self.store.current.counted
        rows = rows[self.store.runs(rows) == self.plan.run]
        generated = np.array([bool(cell.scenario.data.generator) for cell in self.plan.cells])
        self._check_draws(np.sort(rows[generated[self.store.index["cell"][rows]]])[:1])
        for owner, own in self._by_owner(rows):
            used = (name for origin in self.store.dependencies(own) for name in origin)
            runs_programs = any(name.startswith("program ") for name in used)
            is_spared = owner in self._confirmed and not runs_programs and _SHARE * len(own) < 1
            if not is_spared and not self.plan.plugin(self._cell(own[0])).is_builtin:
                sample = self._sample(own, from_last=False, in_doubt=False)
                yield from self._judge(
                    owner, sample, ["something that it reads changed during the run"], True
                )

    def restore(self) -> None:
        """Take back rows that were set aside, if the code gives them again and so many are missing."""
        index = self.store.index
        for path, marking in list(self.store.markings.items()):
            mark, witnesses = marking.mark, marking.witnesses
            witnesses = witnesses[index["cell"][witnesses] >= 0]
            if mark == Mark.DIFFERS and len(witnesses) and path.run != self.plan.run:
                cells, replications = index["cell"][witnesses], index["replication"][witnesses]
                is_fit = not self.plan.cells[cells[0]].measure
                if (
                    is_fit
                    and (self.store.current.at(cells, replications) < 0).all()
                    and not any(self._compare(witnesses, True).values())
                ):
                    self.store.unmark(path)

    def _cell(self, row: int) -> int:
        return int(self.store.index["cell"][row])

    def _by_owner(self, rows: Integers) -> Iterator[tuple[str, Integers]]:
        """Leaves out rows that are known not to repeat, timeouts, and failures of the machine."""
        index = self.store.index
        rows = rows[
            (index["marks"][rows] & Mark.UNREPEATABLE == 0)
            & ~np.isin(index["status"][rows], (TIMEOUT, MACHINE))
        ]
        owners = self._owner_of[index["cell"][rows]]
        for owner, number in self._owners.items():
            if len(own := np.sort(rows[owners == number])):
                yield owner, own

    def _doubts(self, rows: Integers) -> list[str]:
        """Changes that may or may not matter."""
        state, now = self.store.state, library_versions()
        hints = [
            describe_change(name, origin[name], state[name])
            for origin in self.store.dependencies(rows)
            for name in changed(origin, state, hints=True)
        ]
        versions = {} if self.executor.is_remote else self.store.versions(rows)
        upgrades = [
            f"{name} was {old} and is {now[name]}"
            for name, old in versions.items()
            if name not in _HARMLESS and now.get(name, old) != old
        ]
        return list(dict.fromkeys(hints + upgrades))

    def _sample(self, rows: Integers, from_last: bool, in_doubt: bool) -> Integers:
        """One successful fit of each run, and more while they are cheap beside all that is stored.

        A new process repeats late fits and an old one early fits, which exposes a method that remembers.
        """
        index, runs = self.store.index, self.store.runs(rows)
        seconds = np.nan_to_num(index["seconds"][rows])
        share = _SHARE_IN_DOUBT if in_doubt else _SHARE
        count = min(int(share * len(rows)), _MOST_FITS, int(_MOST_SECONDS / (seconds.mean() + 1e-9)))
        count, firsts = max(count, _FITS_IN_DOUBT * in_doubt), []
        for run in np.unique(runs):
            own = rows[runs == run][:: -1 if from_last else 1]
            firsts.append(own[np.argmax(index["status"][own] == OK)])
        more = (
            np.setdiff1d(spread(rows, max(count - len(firsts), 0) + 2)[1:-1], firsts)
            if len(rows) > count
            else rows
        )
        costs = np.nan_to_num(index["seconds"][np.append(firsts, more)]).cumsum()[len(firsts) :]
        return np.union1d(firsts, more if in_doubt else more[costs <= share * seconds.sum()])

    def _compare(self, rows: Integers, any_data: bool = False, only_draw: bool = False) -> dict[int, str]:
        """How each row differs when it is computed again."""
        index, found = self.store.index[rows], {}
        places = zip(index["cell"].tolist(), index["replication"].tolist(), strict=True)
        stored = dict(zip(places, zip(rows.tolist(), self.store.values(rows), strict=True), strict=True))
        for cell, values in computed(
            self.plan, self.plan.works(by_cell(index["cell"], index["replication"]), only_draw), self.executor
        ):
            row, old = stored[cell, values["replication"]]
            if not same_data(old, values) and not any_data:
                raise InputError(self._refusal(row))
            found[row] = "" if only_draw else disagreement(self.plan, cell, old, values)
            if found[row] == OTHER_EXTRAS and self.store.index["marks"][row] & Mark.EXTRAS_VARY:
                found[row] = ""
        return found

    def _check_draws(self, rows: Integers) -> None:
        """Draw one data set of each section and run again. A sample will do while no library has changed."""
        index = self.store.index
        rows = rows[~np.isnan(index["digest_x"][rows])]
        if len(rows):
            numbers: dict[str, int] = {}
            section = np.array(
                [numbers.setdefault(cell.scenario.data.key, len(numbers)) for cell in self.plan.cells]
            )
            runs = np.unique([file.name.run for file in self.store.files], return_inverse=True)[1]
            chosen = rows[
                np.unique(
                    runs[index["file"][rows]] * len(numbers) + section[index["cell"][rows]], return_index=True
                )[1]
            ]
            is_upgraded = any(
                library_versions().get(name) != old for name, old in self.store.versions(rows).items()
            )
            self._compare(chosen if is_upgraded else spread(chosen, _MOST_SECTIONS), only_draw=True)

    def _refusal(self, row: int) -> str:
        cause = (
            "; ".join(self._doubts(np.array([row])))
            or "a library, or something that the generator reads, has changed"
        )
        return (
            f"{self._place(row)} no longer draws the data that the stored fits saw ({cause}). Old and new "
            "draws are never mixed. Nothing was deleted: restore what differs, or start again with --fresh "
            "or with another --out."
        )

    def _place(self, row: int) -> str:
        scenario = self.plan.cells[self._cell(row)].scenario
        return f"replication {self.store.index['replication'][row]} of {scenario.title}"

    def _judge(
        self, owner: str, sample: Integers, doubts: list[str], is_this_run: bool = False
    ) -> Iterator[Verdict]:
        differing = {row: what for row, what in self._compare(sample).items() if what}
        if not differing:
            if doubts and not is_this_run:
                log.info(
                    f"{owner}: {'; '.join(doubts)}, but the {counted(len(sample), 'fit')} made again agree "
                    "with the store."
                )
            return
        row = min(differing, key=lambda row: (differing[row] == OTHER_EXTRAS, row))
        slots, witness = self.store.current, np.array([row])
        held = np.append(slots.counted, slots.shadowed)
        held = held[self._owner_of[self.store.index["cell"][held]] == self._owners[owner]]
        varies = self._variation(row, held) or (
            differing[row] if is_this_run and owner in self._changed_during_run else ""
        )
        if varies == OTHER_EXTRAS and differing[row] == OTHER_EXTRAS:
            yield held, Mark.EXTRAS_VARY, witness[:0]
        elif varies and varies != OTHER_EXTRAS:
            log.warning(f"{owner} is not reproducible: given the same data and seeds again, {varies}.")
            yield held, Mark.UNREPEATABLE, witness[:0]
        else:
            cause = "; ".join(doubts) or "something that it depends on has changed"
            where = self._place(row)
            log.warning(
                f"Stale: {owner}, because {cause}: in {where}, {differing[row]}. It is computed again."
            )
            self._changed_during_run |= {owner} if is_this_run else set()
            yield held, Mark.DIFFERS, witness

    def _variation(self, row: int, held: Integers) -> str:
        """How one fit differs between repeated calls, both in a new process and after another fit."""
        index, cell = self.store.index, self._cell(row)
        own = index["replication"][row]
        other = index["replication"][
            held[
                (index["cell"][held] == cell)
                & (index["replication"][held] != own)
                & (index["status"][held] == OK)
            ]
        ][:1]
        alone, results = replace(self.executor, count_jobs=lambda: 1), []
        for order in ([own, own], [*other, *[own] * (_REPEATS - 2)]):
            self.plan.renew_workers()
            works = self.plan.works({cell: np.array(order, np.int64)})
            results += [
                values for _, values in computed(self.plan, works, alone) if values["replication"] == own
            ]
        self.plan.renew_workers()
        found = [disagreement(self.plan, cell, results[0], each) for each in results[1:]]
        return min(filter(None, found), key=OTHER_EXTRAS.__eq__, default="")
