"""A child process that runs functions for its parent, so that users' code can crash, hang or print freely."""

import faulthandler
import fcntl
import io
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

from simstudy.errors import InputError

T = TypeVar("T")

_THREAD_LIMITS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
_ENVIRONMENT = {f"{library}_NUM_THREADS": "1" for library in _THREAD_LIMITS} | {
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONHASHSEED": "0",  # or the order of a set of strings would differ between workers
    "PYTHONUNBUFFERED": "1",  # children are killed, never shut down
}
_START = "import sys; sys.path[:] = sys.argv[2:]; import simstudy.plugins.process as it; it.serve()"
_REQUESTS_TO_STOP = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGKILL)


class Died(Exception):
    """The child ended in the middle of a call. `last_words` is its Python stack, where it could give one."""

    def __init__(self, status: int, last_words: str) -> None:
        self.timed_out = last_words.startswith("Timeout (")
        self.killed = -status in _REQUESTS_TO_STOP
        self.last_words = last_words
        how = f"exited with status {status}" if status >= 0 else f"died ({signal.strsignal(-status)})"
        super().__init__(f"the process {how}")


class Child:
    """The parent's end. The child never outlives the parent, however the parent ends."""

    def __init__(self) -> None:
        self.environment = dict(os.environ)
        self._connection, far_end = Pipe()
        lifeline, self._lifeline = Pipe(duplex=False)
        self._journal, self._last_words = (tempfile.TemporaryFile(buffering=0) for _ in range(2))  # noqa: SIM115
        shared = [end.fileno() for end in (far_end, lifeline, self._journal, self._last_words)]
        with far_end, lifeline:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, ",".join(map(str, shared)), *map(str, sys.path)],
                pass_fds=shared,
                stdin=subprocess.DEVNULL,
                stdout=2,  # standard output is for results
                env=self.environment | _ENVIRONMENT,
                start_new_session=True,  # Ctrl-C is for the parent to handle
            )

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """`function(*arguments)` in the child, which imports the function by its name."""
        try:
            self._connection.send((function, arguments))
            result, error = self._connection.recv()
        except (EOFError, ConnectionError):
            status = self._process.wait()
            self._kill_group()
            raise Died(status, _drain(self._last_words).decode(errors="replace")) from None
        if error:
            raise error
        return result

    def reports(self) -> list[Any]:
        """What the child has passed to `report` since this was last asked, even if it then died."""
        journal = io.BufferedReader(io.BytesIO(_drain(self._journal)))
        items = []
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                items.append(pickle.load(journal))
        return items

    def kill(self) -> None:
        """End the child and all that it started. Safe while another thread waits in `call`."""
        if self._process.returncode is None:
            self._kill_group()
            self._process.wait()

    def _kill_group(self) -> None:
        with suppress(ProcessLookupError, PermissionError):  # nothing is left of it
            os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        for end in (self._connection, self._lifeline, self._journal, self._last_words):
            end.close()


_spares: list[Child] = []


@contextmanager
def spare_child() -> Iterator[None]:
    """Start the next child now, so that it imports numpy while this process does."""
    _spares.append(Child())
    try:
        yield
    finally:
        while _spares:
            _spares.pop().close()


def new_child() -> Child:
    """The spare one, unless the environment has changed since, as it may to name a compile cache."""
    return _spares.pop() if _spares and _spares[-1].environment == os.environ else Child()


def _drain(file: io.FileIO) -> bytes:
    file.seek(0)
    content = file.read()
    file.seek(0)
    file.truncate()
    return content


# The child's end.

_journal_descriptor = _last_words_descriptor = -1


def report(item: Any) -> int:
    """Leave an item for the parent without waking it, and return its size in bytes."""
    record = pickle.dumps(item, pickle.HIGHEST_PROTOCOL)
    try:
        written = os.write(_journal_descriptor, record)
        while written < len(record):
            written += os.write(_journal_descriptor, record[written:])
    except OSError as error:
        raise InputError(f"cannot write a temporary file in {tempfile.gettempdir()}: {error}") from None
    return written


def set_deadline(seconds: float | None) -> None:
    """Die after so many seconds, or with None no longer. The watchdog is a C thread, so it needs no GIL."""
    if seconds is None:
        faulthandler.cancel_dump_traceback_later()
    else:
        faulthandler.dump_traceback_later(seconds, file=_last_words_descriptor, exit=True)


def serve() -> None:
    global _journal_descriptor, _last_words_descriptor
    descriptors = [int(number) for number in sys.argv[1].split(",")]
    del sys.argv[1:]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    requests, lifeline, _journal_descriptor, _last_words_descriptor = descriptors
    faulthandler.enable(_last_words_descriptor, all_threads=False)
    _die_with_parent(lifeline)
    import_module("numpy.random")  # every request needs it, and the first may be some time in coming
    connection = Connection(requests)
    os.register_at_fork(after_in_child=connection.close)  # or a fork would hide this process's death
    with suppress(EOFError, ConnectionError):
        while True:
            function, arguments = connection.recv()
            connection.send(_attempt(function, arguments))


def _attempt(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, Exception | None]:
    try:
        return function(*arguments), None
    except InputError as error:
        return None, error


def _die_with_parent(lifeline: int) -> None:
    """The parent never writes to the lifeline, so the only thing that can happen to it is to be closed."""
    if sys.platform == "linux":  # the kernel sends the signal, even to C code that holds the GIL
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)

    def watch() -> None:
        os.read(lifeline, 1)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
