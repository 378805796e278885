"""A child process that runs functions for its parent, so that users' code can crash, hang or print freely."""

import math
import mmap
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar
from uuid import uuid4

from simstudy.errors import InputError

T = TypeVar("T")

SCRATCH = "SIMSTUDY_SCRATCH"
"""The environment variable that names a folder, not yet made, which is deleted when the child ends."""

_THREAD_LIMITS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
_ENVIRONMENT = {f"{library}_NUM_THREADS": "1" for library in _THREAD_LIMITS} | {
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONHASHSEED": "0",  # or the order of a set of strings would differ between workers
    "PYTHONUNBUFFERED": "1",  # children are killed, never shut down
}
_START = "import sys; sys.path[:] = sys.argv[2:]; import simstudy.plugins.process as it; it.serve({!r})"
_PRELOADED = ("simstudy.workers.worker", "simstudy.kinds.regression.kind")
_REQUESTS_TO_STOP = ("SIGHUP", "SIGINT", "SIGTERM", "SIGKILL")
_RESULT, _ERROR, _MESSAGE = range(3)
_POSITION_BYTES = 32
_POLL_SECONDS = 0.1

position: Any = [math.inf, 0, 0, 0]
"""When the call that may time out began, and three numbers that say where the child is.

In a child this is memory that the parent shares, so writing to it is free and survives a crash.
"""


class Died(Exception):
    """The child ended in the middle of a call. It was `killed` if a signal from outside did it."""

    def __init__(self, status: int, timed_out: bool = False, what: str = "the process") -> None:
        self.timed_out = timed_out
        self.killed = not timed_out and status < 0 and signal.Signals(-status).name in _REQUESTS_TO_STOP
        how = f"exited with status {status}" if status >= 0 else f"died ({signal.strsignal(-status)})"
        super().__init__(f"{what} {how}")


class Child:
    """The parent's end. The child never outlives the parent, however the parent ends."""

    def __init__(self, preloaded: tuple[str, ...] = ()) -> None:
        try:
            import_module("fcntl")
        except ImportError:
            raise InputError(
                "studies need a POSIX system, and this one has no fcntl. On Windows, use WSL."
            ) from None
        self.environment, self.directory = dict(os.environ), Path.cwd()
        self._scratch = Path(tempfile.gettempdir(), f"simstudy-{uuid4().hex}")
        self._connection, far_end = Pipe()
        lifeline, self._lifeline = Pipe(duplex=False)
        self._output, printing = Pipe(duplex=False)
        with far_end, lifeline, printing, tempfile.TemporaryFile() as memory:
            memory.truncate(_POSITION_BYTES)
            self.position: Any = memoryview(mmap.mmap(memory.fileno(), _POSITION_BYTES)).cast("d")
            shared = [end.fileno() for end in (far_end, lifeline, memory)]
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-c",
                    _START.format(preloaded),
                    ",".join(map(str, shared)),
                    *map(str, sys.path),
                ],
                pass_fds=shared,
                stdin=subprocess.DEVNULL,
                stdout=printing.fileno(),  # standard output is for results
                stderr=printing.fileno(),
                env=self.environment | _ENVIRONMENT | {SCRATCH: str(self._scratch)},
                start_new_session=True,  # Ctrl-C is for the parent to handle
            )

    def call(
        self,
        function: Callable[..., T],
        *arguments: Any,
        receive: Callable[[Any], None] = print,
        timeout: float | None = None,
    ) -> T:
        """`function(*arguments)` in the child, which imports the function by its name.

        What the child passes to `send` meanwhile goes to `receive`.
        """
        for place, start in enumerate((math.inf, 0, 0, 0)):
            self.position[place] = start
        stopped_at = -math.inf
        try:
            self._connection.send((function, arguments))
            while True:
                limit = self.position[0] + timeout - monotonic() if timeout else math.inf
                ready = wait(
                    [self._connection, self._output], min(max(limit, 0), _POLL_SECONDS) if timeout else None
                )
                if self._output in ready and self._relay_output() and limit > 0:
                    continue
                if self._connection in ready:
                    tag, content = self._connection.recv()
                    if tag == _RESULT:
                        return content
                    if tag == _ERROR:
                        raise content
                    receive(content)
                elif timeout and (now := monotonic()) > self.position[0] + timeout:
                    stopped_at = now
                    self.kill()
        except (EOFError, OSError):
            status = self._process.wait()
            self._kill_group()
            raise Died(status, bool(timeout and stopped_at > self.position[0] + timeout)) from None

    def _relay_output(self) -> bool:
        """Through this process, so that a closed standard error cannot make a method fail."""
        text = os.read(self._output.fileno(), 2**16)
        with suppress(OSError):
            os.write(2, text)
        return bool(text)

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
        for end in (self._connection, self._lifeline, self._output):
            end.close()
        shutil.rmtree(self._scratch, ignore_errors=True)


_spares: list[Child] = []


@contextmanager
def spare_children() -> Iterator[None]:
    """Start a child now, so that it imports its libraries while this process does."""
    _spares.append(Child(_PRELOADED))
    try:
        yield
    finally:
        while _spares:
            _spares.pop().close()


def new_child(another_follows: bool = False) -> Child:
    """A spare one, unless the environment has changed since, as it may to name a compile cache."""
    with suppress(IndexError):
        spare = _spares.pop()
        if another_follows:
            _spares.append(Child(_PRELOADED))
        if spare.environment == os.environ and spare.directory == Path.cwd():
            return spare
        spare.close()
    return Child()


# The child's end.

_parent: Any = None


def send(message: Any) -> int:
    """Returns its size in bytes."""
    content = pickle.dumps((_MESSAGE, message), pickle.HIGHEST_PROTOCOL)
    _parent.send_bytes(content)
    return len(content)


def serve(preloaded: tuple[str, ...]) -> None:
    global _parent, position
    requests, lifeline, memory = descriptors = [int(number) for number in sys.argv[1].split(",")]
    del sys.argv[1:]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    position = memoryview(mmap.mmap(memory, _POSITION_BYTES)).cast("d")
    _die_with_parent(lifeline)
    _parent = Connection(requests)
    os.register_at_fork(after_in_child=_parent.close)  # or a fork would hide this process's death
    for module in preloaded:
        import_module(module)
    with suppress(EOFError, ConnectionError):
        while True:
            function, arguments = _parent.recv()
            try:
                _parent.send((_RESULT, function(*arguments)))
            except InputError as error:
                _parent.send((_ERROR, error))


def _die_with_parent(lifeline: int) -> None:
    """The parent never writes to the lifeline, so the only thing that can happen to it is to be closed."""
    if sys.platform == "linux":  # the kernel sends the signal, even to C code that holds the GIL
        import fcntl

        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)

    def watch() -> None:
        os.read(lifeline, 1)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
