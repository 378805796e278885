"""Runs a study: checks what is stored, fits what is missing, and writes the outputs."""

import logging
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from simstudy.analysis.own_statistics import OwnStatistics
from simstudy.analysis.summary import Summary
from simstudy.errors import InputError
from simstudy.plugins.dependencies import changed, describe_change
from simstudy.plugins.describe import Plugins
from simstudy.plugins.observer import EDITED
from simstudy.plugins.process import spare_children
from simstudy.records import Integers
from simstudy.records.batch import OK, TIMEOUT
from simstudy.reporting.outputs import Outputs
from simstudy.results import Results
from simstudy.run.checks import Checks, Verdict
from simstudy.run.plan import Plan, Wanted
from simstudy.run.progress import progress
from simstudy.run.schedule import perform
from simstudy.run.staleness import explain_stale
from simstudy.run.statistics import evaluate_statistic
from simstudy.store.folder import Folder, outdated
from simstudy.store.store import Block, Mark
from simstudy.study.load import StudySource, load_with_plugins
from simstudy.study.model import Study
from simstudy.workers.executor import Executor, local_executor

log = logging.getLogger("simstudy")

StrPath = str | os.PathLike[str]

_MOST_RESTARTS = 3


def run_study(
    study: StudySource,
    out: StrPath | None = None,
    *,
    jobs: int | None = None,
    replications: int | None = None,
    fresh: bool = False,
    retry_failed: bool = False,
    scheduler: str | None = None,
    checks: bool = True,
) -> Results:
    """Run a study, given as a file, a bundled name or a dict, into `out` (by default results/<name>).

    Only what `out` lacks is fitted, unless `fresh` asks for everything or `retry_failed` for the failed fits
    too. `jobs` defaults to every core, and `scheduler` is the address of a Dask cluster; neither changes a
    result. Without `checks`, no fit is made again to see that it still agrees with the store. Raises
    `InputError` for a study that cannot be run.
    """
    with open_run(study, out, jobs, replications, scheduler) as run:
        run.outputs.check_ownership(run.study)
        run.begin(range(1, run.study.replications.max + 1), fresh, retry_failed, checks)
        summary = run.finish()
        summary.outdated = outdated(run.store)
        is_latest = run.folder.claim_outputs(run.store, run.plan.run)
        main_table = run.outputs.write(summary) if is_latest or run.outputs.are_set_aside else None
        run.own_statistics.save()
    return Results(summary, main_table)


def run_shard(
    study: StudySource,
    out: StrPath | None,
    shard: tuple[int, int],
    *,
    jobs: int | None,
    replications: int | None,
    fresh: bool,
    retry_failed: bool,
    scheduler: str | None,
    checks: bool,
) -> Path:
    """Shard I of K stores replications I, I + K, I + 2K and so on, and writes no outputs."""
    with open_run(study, out, jobs, replications, scheduler) as run:
        if run.study.replications.mcse:
            raise InputError(
                "--shard cannot be combined with precision targets. Give --replications a number."
            )
        run.begin(range(shard[0], run.study.replications.max + 1, shard[1]), fresh, retry_failed, checks)
        run.finish(as_shard=True)
    return run.folder.path


@contextmanager
def open_run(
    source: StudySource,
    out: StrPath | None,
    jobs: int | None,
    replications: int | None,
    scheduler: str | None = None,
) -> Iterator["Run"]:
    """Changes nothing in the folder."""
    with spare_children():  # the child that describes the plug-ins goes on to fit
        study, plugins = load_with_plugins(source, replications)
        folder = Folder(Path("results", study.name) if out is None else Path(out).expanduser())
        plan = Plan(folder.store_for(study), plugins)
        with _executor(study, jobs, scheduler) as executor, closing(plugins):
            plan.look_at_dependencies(executor)
            yield Run(folder, plan, executor, plugins)


def _executor(study: Study, jobs: int | None, scheduler: str | None) -> AbstractContextManager[Executor]:
    if scheduler is None:
        return local_executor(study, jobs)
    from simstudy.workers.dask import dask_executor

    return dask_executor(scheduler)


class Run:
    def __init__(self, folder: Folder, plan: Plan, executor: Executor, plugins: Plugins) -> None:
        self.folder, self.plan, self.executor, self._objects = folder, plan, executor, plugins.objects
        self.own_statistics = OwnStatistics(folder.path, partial(evaluate_statistic, plugins))
        self.study, self.store, self.outputs = plan.study, plan.store, Outputs(folder)
        self._checks: Checks | None = None
        self._share = range(0)
        self._restarts = 0
        self._is_stale = False

    def begin(self, share: range, fresh: bool, retry_failed: bool, checks: bool) -> None:
        """Settle which stored rows of these replications stand, and claim the folder."""
        store, self._share = self.store, share
        self._checks = Checks(self.plan, self.executor) if checks else None
        verdicts = [] if fresh else self._examine(retry_failed)
        self.folder.claim(store, self.plan.run, self._objects)
        if fresh:
            store.discard(self._in_share(np.flatnonzero(store.index["cell"] >= 0)), self.plan.run)
        self._apply(verdicts)
        if self._checks and self._is_stale:
            self._checks.restore()

    def rehearse(self) -> None:
        """Like `begin`, in this process only."""
        self._share = range(1, self.study.replications.max + 1)
        self._checks = Checks(self.plan, self.executor)
        for rows, mark, _ in self._examine(retry_failed=False):
            if mark == Mark.DIFFERS:
                self.store.ignore(rows)

    def _examine(self, retry_failed: bool) -> list[Verdict]:
        store = self.store
        if (again := (store.index["retry"] > 0) | ((store.index["status"] != OK) & retry_failed)).any():
            store.ignore(again)
        for line in explain_stale(self.plan, self.folder.study):
            log.warning(line)
            self._is_stale = True
        store.current.check_same_data()
        return list(self._checks.earlier_runs(self._in_share(store.current.counted))) if self._checks else []

    def finish(self, as_shard: bool = False) -> Summary:
        """Fit in rounds. These depend on the fits alone, so a resumed study ends as a fresh one does."""
        opening, is_checked = "", True
        while True:
            if self.study.replications.mcse:
                is_checked &= not self._fill(self.plan.missing_measures())  # a target may be on a new measure
            summary = Summary(self.store, own_statistics=self.own_statistics)
            wanted = (
                [self._share] * len(self.study.scenarios)
                if as_shard
                else [range(1, n + 1) for n in summary.planned]
            )
            missing = self.plan.missing_fits(wanted)
            if missing or not opening:
                log.info(opening + self.sentence(wanted, missing))
            opening = "Next round. "
            if self._fill(missing) | self._fill({} if as_shard else self.plan.missing_measures()):
                is_checked = False
            elif is_checked or not self._checks:
                return summary
            else:
                is_checked = True
                if not self._apply(self._checks.this_run()):
                    return summary

    def sentence(self, wanted: Sequence[range], missing: Wanted) -> str:
        counts: dict[int, int] = {}
        for cells, share in zip(self.store.cells.of_fits, wanted, strict=True):
            counts.update((cell, max(len(share), counts.get(cell, 0))) for cell in cells)
        total, fits, index = sum(counts.values()), sum(map(len, missing.values())), self.store.index
        timeouts = index[index["status"] == TIMEOUT]
        tried = set(zip(timeouts["cell"].tolist(), timeouts["replication"].tolist(), strict=True))
        retried = sum(replication in missing.get(cell, ()) for cell, replication in tried)
        note = f", of which {retried:,} timed out before" if retried else ""
        return f"{total:,} fits: {total - fits:,} reused, {fits:,} to compute{note}."

    def _in_share(self, rows: Integers) -> Integers:
        offset = self.store.index["replication"][rows] - self._share.start
        return rows[
            (offset >= 0) & (offset < self._share.stop - self._share.start) & (offset % self._share.step == 0)
        ]

    def _apply(self, verdicts: Iterable[Verdict]) -> bool:
        """Returns whether any rows were marked."""
        verdicts = [verdict for verdict in verdicts if len(verdict[0])]
        for rows, mark, witnesses in verdicts:
            self.store.mark(rows, mark, self.plan.run, witnesses.tolist())
            self._is_stale |= mark == Mark.DIFFERS
        return bool(verdicts)

    def _fill(self, wanted: Wanted) -> bool:
        """Compute and store these rows. Returns whether there were any."""
        if not wanted:
            return False
        plan, store, works, stop = (
            self.plan,
            self.store,
            self.plan.works(wanted, with_measures=True),
            threading.Event(),
        )
        self.outputs.set_aside()
        if not self.executor.is_remote:
            plan.compile_for(works)
        first_origin = len(store.dependency_sets)
        with progress(sum(map(len, wanted.values()))) as advance:
            for done in perform(works, store, self.executor, stop):
                cells = ((plan.cells[each.cell], each) for each in done.produced)
                blocks = [
                    Block(cell.test_key if each.used_test else cell.key, each.batch, each.dependencies)
                    for cell, each in cells
                ]
                if blocks:
                    store.add(blocks, plan.run, done.versions)
                if any(EDITED in block.dependencies.values() for block in blocks):
                    stop.set()
                advance(done.rows)
        plan.look_at_dependencies(self.executor)
        self._note_edits(first_origin)
        return True

    def _note_edits(self, first_origin: int) -> None:
        """Rows that an edit made stale count as missing, and new processes compute them again."""
        origins, state = self.store.dependency_sets[first_origin:], self.store.state
        edits = dict.fromkeys(
            describe_change(name, origin[name], state[name])
            for origin in origins
            for name in changed(origin, state)
        )
        if edits:
            self._restarts += 1
            if self._restarts > _MOST_RESTARTS:
                raise InputError(
                    f"again and again during the run, {' and '.join(edits)}. A plug-in's inputs must stay as "
                    "they are."
                )
            log.warning(
                f"Stale: during the run, {' and '.join(edits)}. What depends on it is computed again."
            )
            self.plan.renew_workers()
