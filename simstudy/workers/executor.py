"""Fans tasks out with joblib. Its threads only wait, on child processes or on a cluster."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simstudy.errors import InputError
from simstudy.study.model import Study
from simstudy.workers.pool import Pool

_FEW_FITS = 4000
_PATIENCE_SECONDS = 0.2
_BYTES_PER_WORKER = 250_000_000
_BYTES_PER_NUMBER = 8
_COPIES_OF_DATA = 6


@dataclass(frozen=True)
class Executor:
    """Where tasks run. A task is anything with a method `run(pool)`.

    Attributes:
        count_jobs: Says how many tasks can run at once, which on a cluster may change.
        run: Does one task, and waits for its result.
        is_remote: True if the tasks run on other machines.
    """

    count_jobs: Callable[[], int]
    run: Callable[[Any], Any]
    is_remote: bool = False

    def map(self, tasks: Iterable[Any]) -> Iterator[Any]:
        """Results as they come. Tasks are drawn from `tasks` shortly before they run, by any thread."""
        from joblib import Parallel, delayed

        parallel = Parallel(
            self.count_jobs(),
            backend="threading",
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


@contextmanager
def local_executor(study: Study, jobs: int | None) -> Iterator[Executor]:
    """Runs tasks on this machine. Even one job runs in a child process, and so survives a crash or a hang.

    Args:
        study: What is to be run, whose size decides the default number of jobs.
        jobs: The number of workers. None and -1 stand for the default.
    """
    patience = 0.0
    if jobs is None or jobs == -1:
        count = default_jobs(study)
        fits = len(study.scenarios) * len(study.method_labels) * study.replications.min
        if fits < _FEW_FITS:  # one worker may well finish before a second has started
            patience = _PATIENCE_SECONDS
    elif isinstance(jobs, int) and jobs >= 1:
        count = jobs
    else:
        raise InputError(f"jobs must be 1 or more, or -1 for every core, not {jobs!r}.")
    with closing(Pool(patience)) as pool:
        yield Executor(lambda: count, lambda task: task.run(pool))


def default_jobs(study: Study) -> int:
    """One for each core, as far as the memory goes."""
    from joblib import cpu_count

    largest_data_set = _BYTES_PER_NUMBER * max(section.size for section in study.sections)
    bytes_per_job = _BYTES_PER_WORKER + _COPIES_OF_DATA * largest_data_set
    return max(1, min(cpu_count(), usable_memory() // bytes_per_job))


def usable_memory(root: Path = Path("/")) -> int:
    """In bytes: the machine's, or the limit of Slurm or of a cgroup, whose files lie under `root`."""
    import psutil

    limits = [psutil.virtual_memory().total, *_slurm_limits(), *_cgroup_limits(root)]
    return min(limit for limit in limits if limit > 0)


def _slurm_limits() -> Iterator[int]:
    cores = os.environ.get("SLURM_CPUS_ON_NODE") or os.environ.get("SLURM_CPUS_PER_TASK", "1")
    for variable, count in (("SLURM_MEM_PER_NODE", "1"), ("SLURM_MEM_PER_CPU", cores)):
        with suppress(KeyError, ValueError):
            yield int(os.environ[variable]) * int(count) * 2**20


def _cgroup_limits(root: Path) -> Iterator[int]:
    """Those of this process's groups and of all above them, in either version of cgroups."""
    groups = {Path()}
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            own = Path(line.split(":", 2)[2].lstrip("/"))
            groups.update([own, *own.parents])
    for group in groups:
        for file in (group / "memory.max", "memory" / group / "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # there is no such file, or it says "max"
                yield int((root / "sys/fs/cgroup" / file).read_text())
