"""Fans tasks out with joblib."""

import math
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeVar

from simstudy.engine.pool import Pool
from simstudy.errors import InputError
from simstudy.study.model import Study

Result = TypeVar("Result", covariant=True)

_FEW_FITS = 4000
_PATIENCE_SECONDS = 0.2
_BYTES_PER_WORKER = 250e6
_COPIES_OF_X = 6


class Task(Protocol[Result]):
    def run(self, pool: Pool) -> Result: ...


@dataclass(frozen=True)
class Executor:
    """joblib calls `run` with each task: in a thread, or else through a backend that `remote` makes."""

    count_jobs: Callable[[], int]
    run: Callable[[Task[Any]], Any]
    remote: Callable[[], Any] | None = None

    def map(self, tasks: Iterable[Task[Result]]) -> Iterator[Result]:
        """Results as they come. Tasks are drawn from `tasks` shortly before they run, by any thread."""
        from joblib import Parallel, delayed

        parallel = Parallel(
            self.count_jobs(),
            self.remote() if self.remote else "threading",
            return_as="generator_unordered",
            batch_size=1,
            pre_dispatch="n_jobs",
        )
        results = parallel(delayed(self.run)(task) for task in tasks)
        try:
            for result in results:  # noqa: UP028 (`yield from` would close it outside the filter below)
                yield result
        except GeneratorExit:
            with warnings.catch_warnings(action="ignore"):  # of the tasks that this cancels
                results.close()
            raise


def _run(pool: Pool, task: Task[Result]) -> Result:
    return task.run(pool)


@contextmanager
def local_executor(study: Study, jobs: int | None) -> Iterator[Executor]:
    """joblib's threads only wait on child processes, so that even one job survives a crash or a hang."""
    if jobs is not None and (not isinstance(jobs, int) or (jobs < 1 and jobs != -1)):
        raise InputError(f"jobs must be 1 or more, or -1 for every core, not {jobs!r}.")
    count = default_jobs(study) if jobs is None or jobs == -1 else jobs
    fits = len(study.scenarios) * len(study.method_labels) * study.replications.min
    # One worker may well finish a small study before a second has started.
    with closing(Pool(_PATIENCE_SECONDS if count != jobs and fits < _FEW_FITS else 0.0)) as pool:
        yield Executor(lambda: count, partial(_run, pool))


def default_jobs(study: Study) -> int:
    """One for each core, as far as the memory goes."""
    from joblib import cpu_count

    designs = (scenario.data for scenario in study.scenarios if "use" not in scenario.data)
    largest = max((8 * data["n"] * data["d"] for data in designs), default=0)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(1, min(cpu_count(), math.floor(memory / (_BYTES_PER_WORKER + _COPIES_OF_X * largest))))
