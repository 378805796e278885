"""Runs tasks on a Dask cluster. They carry the plug-ins' source out, and the fits back."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from functools import partial
from threading import Lock
from typing import Any

from joblib._dask import DaskDistributedBackend

from simstudy.engine.executor import Executor, Result, Task
from simstudy.engine.planning import compile_for
from simstudy.engine.pool import Pool
from simstudy.engine.tasks import FitTask
from simstudy.errors import InputError
from simstudy.plugins.fingerprints import digest_package
from simstudy.plugins.plugin import describe_error

log = logging.getLogger("simstudy")

_CONNECT_SECONDS = 5

_pool = Pool()  # on a Dask worker, shared by its threads
_compiling = Lock()


class _Backend(DaskDistributedBackend):
    def effective_n_jobs(self, n_jobs: int) -> int:
        return max(n_jobs, 2)  # joblib takes one job to mean this machine

    def submit(self, func: Any, callback: Callable[[Any], None]) -> Future[Any]:
        """joblib is not told of a task that Dask itself gives up on, and would wait for ever."""

        def pass_on_error(done: Future[Any]) -> None:
            if error := done.exception():
                callback(error)

        future = super().submit(func, callback)
        future.add_done_callback(pass_on_error)
        return future


def _run(release: str, task: Task[Result]) -> Result:
    if digest_package("simstudy") != release:
        raise InputError("a Dask worker has another release of simstudy. Install the same one everywhere.")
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
    if not address.strip():
        raise InputError("--scheduler needs an address, such as tcp://HOST:8786.")
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None

    def count_threads() -> int:
        if client.status != "running":
            raise ConnectionError("the scheduler is gone")
        return max(1, sum(client.nthreads().values()))

    with client:
        try:
            if not client.nthreads():  # they may be in a queue
                log.warning(f"Waiting for a Dask worker to join {address}.")
                client.wait_for_workers(1)
            yield Executor(
                count_threads, partial(_run, digest_package("simstudy")), partial(_Backend, client=client)
            )
            client.run(_close_idle, on_error="ignore")
        except (KilledWorker, CancelledError, OSError, ImportError, RuntimeError) as error:
            raise InputError(
                f"the Dask cluster at {address} failed. {describe_error(error)}\n"
                "What was stored is kept, and the same command resumes."
            ) from None
