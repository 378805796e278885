"""The unit that joblib hands out. It drives a child process, and turns the child's death into a result."""

from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter

from simstudy.errors import InputError
from simstudy.plugins.dependencies import Dependencies, digests_now
from simstudy.plugins.process import Child, Died, Position
from simstudy.plugins.process_tree import memory_is_limited
from simstudy.records.batch import ERROR, NO_DATA, TIMEOUT, Values
from simstudy.store.manifest import library_versions
from simstudy.workers import worker
from simstudy.workers.failures import failure
from simstudy.workers.pool import Pool
from simstudy.workers.work import BETWEEN_STEPS, DRAWING, MEASURING, SEVERAL, Produced, Report, Work
from simstudy.workers.worker import TASK_SECONDS, StoredFits


@dataclass(frozen=True)
class Done:
    """What came of a task.

    Attributes:
        works: What it was given.
        steps: How many steps of each work it did.
        produced: Their rows, and those of the measures that were computed with them.
        left: What remains to be done.
        seconds: How long it took, once its process was ready.
        versions: Those of the libraries on its machine.
    """

    works: tuple[Work, ...]
    steps: list[int]
    produced: list[Produced]
    left: list[Work]
    seconds: float
    versions: dict[str, str]

    @property
    def rows(self) -> int:
        """The number of rows that its steps gave."""
        cells = {cell for work in self.works for job in work.jobs for cell in job.cells}
        return sum(len(each.batch) for each in self.produced if each.cell in cells)


@dataclass(frozen=True)
class Task:
    """A few seconds of work for one process.

    Attributes:
        works: All of one group.
        timeout: The most seconds that one fit may take.
        stored: The fits that the works measure.
        seconds: After this long, it gives back what is left.
    """

    works: tuple[Work, ...]
    timeout: float | None
    stored: StoredFits | None = None
    seconds: float = TASK_SECONDS

    def run(self, pool: Pool) -> Done:
        works = list(self.works)
        steps = [0] * len(works)
        produced: list[Produced] = []

        def receive(report: Report) -> None:
            steps[report.place] += report.steps
            produced.extend(report.produced)

        with pool.borrow(works[0].group, self._warm_up) as child:
            start = perf_counter()
            try:
                self._warm_up(child)
                start = perf_counter()
                arguments = (self.works, self.stored, self.seconds, bool(self.timeout))
                child.call(worker.perform, *arguments, receive=receive, timeout=self.timeout)
            except Died as death:
                pool.check_open()
                position = child.position
                works[position.work] = self._after_death(works[position.work], position, death)
        left = [work.after(count) for work, count in zip(works, steps, strict=True) if count < len(work)]
        return Done(self.works, steps, produced, left, perf_counter() - start, library_versions())

    def _warm_up(self, child: Child) -> None:
        child.call(worker.warm_up, self.works[0].first(1), bool(self.timeout))

    def _after_death(self, work: Work, position: Position, death: Died) -> Work:
        """The work with a note of where the process died, so that the next one gets past that."""
        if position.job == SEVERAL:
            return replace(work, one_at_a_time=True)
        if position.job == MEASURING:  # the measures are computed later, where each is a step of its own
            return replace(work, measures=())

        step = (position.replication, position.job)
        # A kill from outside says nothing about the fit, unless it comes again.
        if death.killed and step not in work.interrupted:
            return replace(work, interrupted=work.interrupted | {step})
        if position.replication == 0 or position.job == BETWEEN_STEPS:
            uses = ", ".join(plugin.use for plugin in work.plugins) or "the data"
            raise InputError(f"a worker for {uses} failed outside any fit: {death}")
        return replace(work, failures=work.failures | {step: self._outcome(position, death)})

    def _outcome(self, position: Position, death: Died) -> Values:
        if death.timed_out:
            message = f"no result after {self.timeout:g} s"
            return {"status": TIMEOUT, "message": message, "seconds": self.timeout}
        outcome = failure(death, NO_DATA if position.job == DRAWING else ERROR)
        outcome["retry"] |= memory_is_limited()  # C code that cannot allocate often just crashes
        return outcome


@dataclass(frozen=True)
class StateTask:
    """The digests of dependencies, on a machine where fits are made."""

    names: list[str]
    folder: str
    snapshot: dict[str, bytes]
    fallback: dict[str, bytes]

    def run(self, pool: Pool) -> Dependencies:
        """`fallback` holds the files that travel with R code, for a machine that lacks them."""
        is_at_hand = any(Path(self.folder, path).exists() for path in self.fallback)
        return digests_now(
            self.names, self.folder, self.snapshot if is_at_hand else self.fallback | self.snapshot
        )
