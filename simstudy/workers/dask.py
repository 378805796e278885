"""Runs tasks on a Dask cluster. They carry the plug-ins' source out, and the fits back."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache, partial
from typing import Any
from uuid import uuid4

from simstudy.errors import InputError
from simstudy.plugins.dependencies import digest_package
from simstudy.plugins.plugin import describe_error
from simstudy.workers.executor import Executor
from simstudy.workers.pool import Pool

log = logging.getLogger("simstudy")

_CONNECT_SECONDS = 5

_pool = Pool()  # on a Dask worker, shared by its threads


@cache
def _release() -> str:
    """A digest of simstudy's own source."""
    return digest_package("simstudy")


def _run(release: str, task: Any) -> Any:
    if _release() != release:
        raise InputError("a Dask worker has another release of simstudy. Install the same one everywhere.")
    return task.run(_pool)


def _close_idle() -> None:
    _pool.close_idle()


@contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
    """Runs tasks through the scheduler at this address, with one job for each thread of its workers."""
    if not address.strip():
        raise InputError("--scheduler needs an address, such as tcp://HOST:8786.")
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("--scheduler needs Dask: install simstudy with its `dask` extra.") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None

    def count_threads() -> int:
        if client.status != "running":
            raise ConnectionError("the scheduler is gone")
        return max(1, sum(client.nthreads().values()))

    def run(task: Any) -> Any:
        return client.submit(partial(_run, _release(), task), key=f"simstudy-{uuid4().hex}").result()

    with client:
        try:
            if not client.nthreads():  # they may be in a queue
                log.warning(f"Waiting for a Dask worker to join {address}.")
                client.wait_for_workers(1)
            yield Executor(count_threads, run, is_remote=True)
            client.run(_close_idle, on_error="ignore")
        except (KilledWorker, CancelledError, OSError, ImportError, RuntimeError) as error:
            raise InputError(
                f"the Dask cluster at {address} failed. {describe_error(error)}\n"
                "What was stored is kept, and the same command resumes."
            ) from None
