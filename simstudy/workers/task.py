"""The unit that joblib hands out. It drives a child process, and turns the child's death into a result."""

from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import Any

from simstudy.errors import InputError
from simstudy.plugins.dependencies import Dependencies, digests_now
from simstudy.plugins.process import Child, Died
from simstudy.records import Integers
from simstudy.records.batch import ERROR, NO_DATA, TIMEOUT, Batch
from simstudy.store.manifest import library_versions
from simstudy.workers import worker
from simstudy.workers.pool import Pool
from simstudy.workers.work import DRAWING, Produced, Work

TASK_SECONDS = 3.0
"""A task returns after this long, or at the end of the fit that is then running. No more is ever lost."""


@dataclass(frozen=True)
class Done:
    """What came of a task: its rows, how many `steps` of each work they are, and what is `left`."""

    works: tuple[Work, ...]
    steps: list[int]
    produced: list[Produced]
    left: list[Work]
    seconds: float
    versions: dict[str, str]


@dataclass(frozen=True)
class Task:
    """Works of one group. `stored` has the rows, and the values, of the fits that they measure."""

    works: tuple[Work, ...]
    timeout: float | None
    stored: tuple[Integers, Batch] | None = None
    seconds: float = TASK_SECONDS

    def run(self, pool: Pool) -> Done:
        works, steps, produced, start = list(self.works), [0] * len(self.works), [], perf_counter()

        def receive(message: Any) -> None:
            steps[message[0]] += message[1]
            produced.extend(message[2])

        try:
            with pool.borrow(works[0].group, self._prepare) as child:
                self._prepare(child)
                start = perf_counter()
                child.call(
                    worker.perform,
                    self.works,
                    self.stored,
                    self.seconds,
                    receive=receive,
                    timeout=self.timeout,
                )
        except Died as death:
            place, replication, job = map(int, child.position[1:])
            works[place] = self._after_death(works[place], (replication, job), death)
        left = [
            work.after(count) if count else work
            for work, count in zip(works, steps, strict=True)
            if count < len(work)
        ]
        return Done(self.works, steps, produced, left, perf_counter() - start, library_versions())

    def _prepare(self, child: Child) -> None:
        child.call(worker.prepare, self.works[0].first(1), bool(self.timeout))

    def _after_death(self, work: Work, step: tuple[int, int], death: Died) -> Work:
        """The work with a note of the step, for the next process to pass over."""
        # A kill from outside says nothing about the fit, unless it comes again.
        if death.killed and step not in work.interrupted:
            return replace(work, interrupted=work.interrupted | {step})
        if not step[0] or step[1] == worker.BETWEEN_STEPS:
            uses = ", ".join(
                plugin.use for plugin in (work.generator, *(job.plugin for job in work.jobs)) if plugin
            )
            raise InputError(f"a worker for {uses or 'the data'} failed outside any fit: {death}")
        if death.timed_out:
            outcome: dict[str, Any] = {
                "status": TIMEOUT,
                "message": f"no result after {self.timeout:g} s",
                "seconds": self.timeout,
            }
        else:
            outcome = worker.failure(death, NO_DATA if step[1] == DRAWING else ERROR)
            outcome["retry"] |= _memory_is_limited()
        return replace(work, failures=work.failures | {step: outcome})


def _memory_is_limited() -> bool:
    """C code that cannot allocate often just crashes."""
    import resource

    return resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY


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
