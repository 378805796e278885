"""What runs in a child process: it does the steps of a task, and sends their rows back in small batches."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from time import monotonic
from typing import NamedTuple

import numpy as np

from simstudy.plugins import process
from simstudy.plugins.calling import Loaded
from simstudy.plugins.observer import start_observing
from simstudy.records import Integers
from simstudy.records.batch import Batch, Values
from simstudy.workers.fitting import Fitter
from simstudy.workers.loading import generators_found, load_all, load_generator, load_job
from simstudy.workers.measuring import FreshFitMeasurer, StoredFitMeasurer
from simstudy.workers.r_fitting import RFitter
from simstudy.workers.work import BETWEEN_STEPS, CellRow, Produced, Report, Step, Work

TASK_SECONDS = 3.0
"""A task ends after this long, once its replication is done. An interrupted run loses no more."""

_CHUNK_SECONDS = 0.05
_MOST_BYTES = 16 * 2**20


class StoredFits(NamedTuple):
    """The fits that a task's measures need: their `rows` in the store, and their values."""

    rows: Integers
    batch: Batch


def prepare(work: Work, with_timeout: bool) -> list[Loaded]:
    """Load a work's plug-ins. With a timeout, also import what a first fit would, which must not count."""
    if not all(plugin.is_builtin for plugin in work.plugins):
        start_observing()
    plugins = load_all(work)
    if with_timeout:
        for loaded in plugins:
            loaded.import_libraries()
    return plugins


def warm_up(work: Work, with_timeout: bool) -> None:
    """Do all that is slow only the first time."""
    prepare(work, with_timeout)
    fitter_for(work)


def fitter_for(work: Work) -> Fitter:
    if any(plugin.language == "r" for plugin in work.plugins):
        return RFitter(work)
    return Fitter(work)


def perform(works: Sequence[Work], stored: StoredFits | None, seconds: float, with_timeout: bool) -> None:
    """Send `Report`s on these works, until all are done or so many seconds have passed."""
    deadline = monotonic() + seconds
    fits = dict(zip(stored.rows.tolist(), stored.batch.rows(), strict=True)) if stored else {}
    bytes_sent = 0
    for place, work in enumerate(works):
        process.position.work = place
        process.position.job = BETWEEN_STEPS
        for chunk in _Chunker(work, prepare(work, with_timeout), fits).chunks():
            bytes_sent += process.send(Report(place, chunk.steps, chunk.produced))
            if chunk.may_stop and (monotonic() > deadline or bytes_sent > _MOST_BYTES):
                return


class _Chunk(NamedTuple):
    """The rows of so many steps. The task `may_stop` here without drawing a data set twice for nothing."""

    steps: int
    produced: list[Produced]
    may_stop: bool


class _Chunker:
    """Does a work a moment at a time, so that a crash loses next to nothing."""

    def __init__(self, work: Work, plugins: list[Loaded], stored: dict[int, Values]) -> None:
        self._left = work
        self._plugins = plugins
        self._stored = stored
        self._generator = load_generator(work)
        self._jobs = {cell: job for job in (*work.jobs, *work.measures) for cell in job.cells}
        self._measurer = FreshFitMeasurer(work) if work.measures else None
        self._start()

    def chunks(self) -> Iterator[_Chunk]:
        found = generators_found(self._plugins)
        while len(self._left):
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                count, rows = self._run_for_a_moment()
            process.position.job = BETWEEN_STEPS

            found_before = found
            found = generators_found(self._plugins)
            if found != found_before:  # some call used a random generator that only now will be seeded
                self._start()
                continue
            self._left = self._left.after(count)
            yield _Chunk(count, self._produced(rows), self._may_stop())

    def _start(self) -> None:
        if self._left.inputs is None:
            self._steps = fitter_for(self._left).steps()
        else:
            self._steps = StoredFitMeasurer(self._left, self._stored).steps()
        self._replication: list[Step] = []  # the steps so far of the replication in hand

    def _run_for_a_moment(self) -> tuple[int, list[CellRow]]:
        """Returns the number of steps, and their rows."""
        until = monotonic() + _CHUNK_SECONDS
        last_place = len(self._left.jobs) - 1
        count = 0
        rows: list[CellRow] = []
        for step in self._steps:
            count += 1
            rows += step.rows
            self._replication.append(step)
            if step.place == last_place:
                if self._measurer:
                    rows += self._measurer.rows(self._replication)
                self._replication = []
            # A replication of quick fits is finished first, since the task cannot stop before that.
            overdue = monotonic() - until
            if step.is_ahead and overdue < TASK_SECONDS:
                continue
            if overdue > (_CHUNK_SECONDS if self._replication else 0):
                break
        return count, rows

    def _may_stop(self) -> bool:
        """Within a replication, only once its fits have taken long enough to be worth another draw."""
        seconds = sum(step.rows[0].values.get("seconds", 0) for step in self._replication)
        return not self._replication or seconds > TASK_SECONDS

    def _produced(self, rows: list[CellRow]) -> list[Produced]:
        grouped = defaultdict(list)
        for cell, used_test, values in rows:
            grouped[cell, used_test].append(values)
        of_the_data = self._generator.dependencies() if self._generator else {}
        produced = []
        for (cell, used_test), own_rows in grouped.items():
            job = self._jobs[cell]
            of_the_job = load_job(self._left, job).dependencies() if job.plugin else {}
            produced.append(Produced(cell, used_test, Batch.of(own_rows), of_the_data | of_the_job))
        if self._measurer:
            self._measurer.add_digests(produced)
        return produced
