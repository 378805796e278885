"""Runs tasks on a Dask cluster. They carry the plug-ins' source out, and the fits back."""

import logging
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial

from simstudy.engine.executor import Executor, Result, Task
from simstudy.engine.planning import compile_for
from simstudy.engine.pool import Pool
from simstudy.engine.tasks import FitTask
from simstudy.errors import InputError
from simstudy.plugins.fingerprints import digest_package

log = logging.getLogger("simstudy")

_CONNECT_SECONDS = 5

_pool = Pool()  # on a Dask worker, shared by its threads
_compiling = threading.Lock()


def _run(release: str, task: Task[Result]) -> Result:
    if digest_package("simstudy") != release:
        raise InputError(
            "a Dask worker has a different release of simstudy. Install the same one everywhere."
        )
    if isinstance(task, FitTask):
        with _compiling:
            compile_for([task.work])
    return task.run(_pool)


def _close_idle() -> None:
    _pool.close_idle()


@contextmanager
def cluster_executor(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("--scheduler needs Dask: install simstudy with its `dask` extra.") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        if not client.nthreads():  # they may be in a queue
            log.warning(f"Waiting for a Dask worker to join {address}.")
            client.wait_for_workers(1)
        # With one job, joblib would run the tasks here instead.
        jobs = max(2, sum(client.nthreads().values()))
        try:
            yield Executor(jobs, "dask", partial(_run, digest_package("simstudy")))
        except (KilledWorker, CancelledError, OSError) as error:
            raise InputError(
                f"the Dask cluster at {address} failed: {error}\n"
                "What was stored is kept, and the same command resumes."
            ) from None
        client.run(_close_idle, on_error="ignore")
