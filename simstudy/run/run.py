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
from simstudy.plugins.describe import Plugins
from simstudy.plugins.observer import EDITED
from simstudy.plugins.process import spare_children
from simstudy.records import Integers
from simstudy.records.batch import OK, TIMEOUT
from simstudy.reporting.outputs import Outputs
from simstudy.results import Results
from simstudy.run.checks import Checks, Verdict
from simstudy.run.inputs import KnownInputs
from simstudy.run.named import Named
from simstudy.run.plan import Plan, Wanted
from simstudy.run.progress import progress
from simstudy.run.schedule import perform
from simstudy.run.staleness import explain_stale
from simstudy.run.statistics import evaluate_statistic
from simstudy.run.surroundings import Surroundings
from simstudy.store.folder import Folder, outdated
from simstudy.store.index import Mark
from simstudy.store.store import Block
from simstudy.study.load import StudySource, load_with_plugins
from simstudy.study.model import Study
from simstudy.workers.executor import Executor, local_executor
from simstudy.workers.work import Produced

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
    """Run a study. Only what the results folder lacks is fitted.

    Args:
        study: The path of a study file, the name of a bundled study, or a dict with a study file's keys.
        out: The results folder. By default it is results/NAME.
        jobs: The number of worker processes. By default there is one for each core. It changes no result.
        replications: Replaces the number that the study gives.
        fresh: Compute everything again, in place of what is stored.
        retry_failed: Try the failed fits again.
        scheduler: The address of a Dask cluster to run on. It changes no result.
        checks: Make some stored fits again, to see that they still hold.

    Returns:
        The results, whose tables have also been written to `out`.

    Raises:
        InputError: If the study cannot be run.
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
    """Shard I of K stores replications I, I + K, I + 2K and so on, and writes no outputs.

    `shard` is (I, K), and the other parameters are those of `run_study`. Returns the results folder.
    """
    first, step = shard
    with open_run(study, out, jobs, replications, scheduler) as run:
        if run.study.is_imported:
            raise InputError("a file of estimates leaves nothing to fit, so run it without --shard.")
        if run.study.replications.mcse:
            raise InputError(
                "--shard cannot be combined with precision targets. Give --replications a number."
            )
        run.begin(range(first, run.study.replications.max + 1, step), fresh, retry_failed, checks)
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
    """A run that has not begun, and so has changed nothing. The parameters are those of `run_study`."""
    with spare_children():  # the child that describes the plug-ins goes on to fit
        study, plugins = load_with_plugins(source, replications)
        folder = Folder(Path("results", study.name) if out is None else Path(out).expanduser())
        plan = Plan(folder.store_for(study), plugins)
        with _executor(study, jobs, scheduler) as executor, closing(plugins):
            yield Run(folder, plan, executor, plugins)


def _executor(study: Study, jobs: int | None, scheduler: str | None) -> AbstractContextManager[Executor]:
    if scheduler is None:
        return local_executor(study, jobs)
    from simstudy.workers.dask import dask_executor

    return dask_executor(scheduler)


class Run:
    """One run of a study: `begin`, and then `finish`.

    Args:
        folder: The results folder.
        plan: The study with its code as that is now.
        executor: Makes the fits.
        plugins: The study's, for calling its own statistics.
    """

    def __init__(self, folder: Folder, plan: Plan, executor: Executor, plugins: Plugins) -> None:
        self.folder = folder
        self.plan = plan
        self.executor = executor
        self.study = plan.study
        self.store = plan.store
        self.outputs = Outputs(folder)
        self.own_statistics = OwnStatistics(folder.path, partial(evaluate_statistic, plugins))
        self._objects = plugins.objects
        named = Named(plan)
        self._inputs = KnownInputs(plan, named, executor)
        self._inputs.update_state()
        self._surroundings = Surroundings(plan, named, executor)
        self._checks: Checks | None = None
        self._share = range(1, self.study.replications.max + 1)
        self._restarts = 0

    def begin(self, share: range, fresh: bool, retry_failed: bool, checks: bool) -> None:
        """Settle which stored rows stand, and claim the folder.

        Args:
            share: The replications that this run is responsible for.
            fresh: Discard their rows.
            retry_failed: Take the failed ones for missing.
            checks: Make some fits again, now and at the end.
        """
        self._share = share
        if checks:
            self._checks = Checks(self.plan, self._surroundings, self.executor)
        verdicts = [] if fresh else self._examine(retry_failed)
        self.folder.claim(self.store, self.plan.run, self._objects)
        if not self.folder.was_last_run_as(self.store):
            self.outputs.set_aside()
            self.own_statistics.delete_saved()
        self._apply(verdicts)
        if fresh:
            self.store.discard(self._in_share(np.flatnonzero(self.store.index["cell"] >= 0)), self.plan.run)
        elif self._checks and self._checks.restore():
            self._apply(self._checks.before_reuse(self._own_rows()))

    def rehearse(self) -> None:
        """Like `begin`, but in this process only."""
        self._checks = Checks(self.plan, self._surroundings, self.executor)
        for verdict in self._examine(retry_failed=False):
            if verdict.mark == Mark.DIFFERS:
                self.store.ignore(verdict.rows)

    def finish(self, as_shard: bool = False) -> Summary:
        """Fit in rounds. These depend on the fits alone, so a resumed study ends as a fresh one does."""
        is_first_round = True
        has_unchecked_rows = False
        while True:
            if self.study.replications.mcse:  # a target may be on a measure that has just been added
                has_unchecked_rows |= self._fill(self.plan.missing_measures())
            summary = Summary(self.store, own_statistics=self.own_statistics)
            wanted = [self._share] * len(self.study.scenarios)
            if not as_shard:
                wanted = [range(1, count + 1) for count in summary.planned]
            missing = self.plan.missing_fits(wanted)
            if is_first_round:
                log.info(self.sentence(wanted, missing))
            elif missing:
                log.info(f"Next round. {self.sentence(wanted, missing)}")
            is_first_round = False

            has_new_rows = self._import(missing) if self.study.is_imported else self._fill(missing)
            if not as_shard:
                has_new_rows |= self._fill(self.plan.missing_measures())
            if has_new_rows:
                has_unchecked_rows = True
                continue
            if not has_unchecked_rows or self._checks is None:
                return summary
            has_unchecked_rows = False
            has_new_marks = self._apply(self._checks.after_fitting(self._own_rows()))
            if not has_new_marks:
                return summary

    def sentence(self, wanted: Sequence[range], missing: Wanted) -> str:
        """Counts the fits. `wanted` has the replications of each scenario, of which some are `missing`."""
        counts: dict[int, int] = {}
        for cells, replications in zip(self.store.cells.of_fits, wanted, strict=True):
            for cell in cells:
                counts[cell] = max(len(replications), counts.get(cell, 0))
        total = sum(counts.values())
        to_compute = sum(map(len, missing.values()))
        if self.study.is_imported:
            return f"{total:,} fits: {total - to_compute:,} reused, {to_compute:,} to read from the file."
        timeouts = self.store.index[self.store.index["status"] == TIMEOUT]
        timed_out = set(zip(timeouts["cell"].tolist(), timeouts["replication"].tolist(), strict=True))
        retried = sum(replication in missing.get(cell, ()) for cell, replication in timed_out)
        note = f", of which {retried:,} timed out before" if retried else ""
        return f"{total:,} fits: {total - to_compute:,} reused, {to_compute:,} to compute{note}."

    def _examine(self, retry_failed: bool) -> list[Verdict]:
        """Say what is stale, and check the rest. Nothing is written."""
        index = self.store.index
        to_retry = index["retry"] > 0
        if retry_failed:
            to_retry |= index["status"] != OK
        if to_retry.any():
            self.store.ignore(to_retry)
        for line in explain_stale(self.plan, self.folder.study):
            log.warning(f"{line}. What was stored stays in the store, unused.")
        self.store.current.check_same_data()
        if self._checks is None:
            return []
        return self._checks.before_reuse(self._own_rows())

    def _own_rows(self) -> Integers:
        return self._in_share(self.store.current.counted)

    def _in_share(self, rows: Integers) -> Integers:
        share = self._share
        replications = self.store.index["replication"][rows]
        is_inside = (replications >= share.start) & (replications < share.stop)
        return rows[is_inside & ((replications - share.start) % share.step == 0)]

    def _apply(self, verdicts: Iterable[Verdict]) -> bool:
        """Store the marks. Returns whether there were any."""
        verdicts = [verdict for verdict in verdicts if len(verdict.rows)]
        for rows, mark, witnesses in verdicts:
            if mark in (Mark.DIFFERS, Mark.UNREPEATABLE):
                self.outputs.set_aside()
            if mark == Mark.CONFIRMED:
                self.store.confirm(rows, self.plan.run, self._surroundings.now)
            else:
                self.store.mark(rows, mark, self.plan.run, witnesses.tolist())
        return bool(verdicts)

    def _import(self, wanted: Wanted) -> bool:
        """Store these fits from the file of estimates. Returns whether there were any."""
        if wanted:
            self.outputs.set_aside()
            self.store.add(list(self.plan.imported_blocks(wanted)), self.plan.run, {})
        return bool(wanted)

    def _fill(self, wanted: Wanted) -> bool:
        """Compute and store these rows. Returns whether there were any."""
        if not wanted:
            return False
        self.outputs.set_aside()
        works = self.plan.works(wanted, with_measures=True)
        if not self.executor.is_remote:
            self.plan.compile_for(works)
        self._inputs.before_fitting(wanted)
        surroundings = self.store.save_surroundings(self._surroundings.now)
        earlier_sets = len(self.store.dependency_sets)
        stop = threading.Event()
        with progress(sum(map(len, wanted.values()))) as advance:
            for done in perform(works, self.store, self.executor, stop):
                self._inputs.drop_written()
                blocks = [self._block(produced) for produced in done.produced]
                if blocks:
                    self.store.add(blocks, self.plan.run, done.versions, surroundings)
                if any(EDITED in block.dependencies.values() for block in blocks):
                    stop.set()
                advance(done.rows)
        self._inputs.update_state()
        self._restart_after(self._inputs.edits(self.store.dependency_sets[earlier_sets:]))
        return True

    def _block(self, produced: Produced) -> Block:
        cell = self.plan.cells[produced.cell]
        key = cell.test_key if produced.used_test else cell.key
        return Block(key, produced.batch, self._inputs.of(produced.cell, produced.dependencies))

    def _restart_after(self, edits: list[str]) -> None:
        """Rows that an edit made stale count as missing, and new processes compute them again."""
        if not edits:
            return
        cause = " and ".join(edits)
        self._restarts += 1
        if self._restarts > _MOST_RESTARTS:
            raise InputError(
                f"again and again during the run, {cause}. A plug-in's inputs must stay as they are."
            )
        log.warning(f"Stale: during the run, {cause}. What depends on it is computed again.")
        self.plan.renew_workers()
