"""A child process that runs functions for its parent, so that users' code can crash, hang or print freely.

Requests go to the child's standard input and replies come from its standard output, both as pickles. The
child moves those two pipes out of the way before it runs anything, so all that it prints is an error stream.
"""

import codecs
import contextvars
import ctypes
import math
import mmap
import os
import pickle
import queue
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from subprocess import PIPE, TimeoutExpired
from time import monotonic
from typing import IO, Any, TypeVar

from simstudy.errors import InputError
from simstudy.plugins.process_tree import ProcessTree, describe_status, is_kill, join_tree

T = TypeVar("T")

SCRATCH = "SIMSTUDY_SCRATCH"
"""The environment variable that names a child's folder for temporary files, which is deleted with it."""

_THREADED_LIBRARIES = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
_ENVIRONMENT = {f"{library}_NUM_THREADS": "1" for library in _THREADED_LIBRARIES} | {
    "VECLIB_MAXIMUM_THREADS": "1",
    "KMP_INIT_AT_FORK": "FALSE",  # importing joblib sets this, and must not outdate a spare child
    "PYTHONHASHSEED": "0",  # or the order of a set of strings would differ between workers
    "PYTHONUNBUFFERED": "1",  # children are killed, never shut down
    "PYTHONIOENCODING": "utf-8:backslashreplace",  # so that no text can make `print` fail
}
_START = "import sys; sys.path[:] = sys.argv[1:]; from simstudy.plugins.process import serve; serve()"
_GREETING = b"simstudy is ready\n"
_RESULT, _ERROR, _MESSAGE, _END = range(4)
_LENGTH_BYTES = 8
_POLL_SECONDS = 0.05
_SECONDS_TO_DRAIN = 1.0


class Position(ctypes.Structure):
    """Where a child is. This lies in memory that the parent shares, so it is cheap and survives a crash.

    Attributes:
        clock_started: When the call that may time out began, and infinity outside such a call.
        work: The place of the work in its task.
        replication: The replication, or 0 before the first.
        job: The place of the job in its work, or one of the stages that `workers.work` names.
    """

    _fields_ = (
        ("clock_started", ctypes.c_double),
        ("work", ctypes.c_int64),
        ("replication", ctypes.c_int64),
        ("job", ctypes.c_int64),
    )

    def begin(self, replication: int, job: int) -> None:
        self.replication = replication
        self.job = job

    def start_clock(self) -> None:
        self.clock_started = monotonic()

    def stop_clock(self) -> None:
        self.clock_started = math.inf


def _map_position(scratch: Path) -> mmap.mmap:
    with (scratch / "position").open("r+b") as file:
        return mmap.mmap(file.fileno(), 0)


def _write(pipe: IO[bytes], value: Any) -> int:
    """Returns the size in bytes."""
    content = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    pipe.write(len(content).to_bytes(_LENGTH_BYTES))
    pipe.write(content)
    pipe.flush()
    return len(content)


def _pickles_from(pipe: IO[bytes]) -> Iterator[bytes]:
    """Each whole one, until the other end is gone."""
    while True:
        length = int.from_bytes(pipe.read(_LENGTH_BYTES))
        content = pipe.read(length)
        if not content or len(content) < length:
            return
        yield content


# The parent's end.


class Died(Exception):
    """A process ended in the middle of a call: it `timed_out`, was `killed` from outside, or crashed."""

    def __init__(self, status: int, timed_out: bool = False, what: str = "the process") -> None:
        super().__init__(f"{what} {describe_status(status)}")
        self.timed_out = timed_out
        self.killed = not timed_out and is_kill(status)


class Child:
    """A child process. Neither it nor anything that it starts outlives this process."""

    def __init__(self) -> None:
        self._environment = os.environ | _ENVIRONMENT
        self._directory = Path.cwd()
        try:
            self._scratch = Path(tempfile.mkdtemp(prefix="simstudy-"))
            (self._scratch / "position").write_bytes(bytes(Position(math.inf)))
            self._shared = _map_position(self._scratch)
            self._tree = ProcessTree(
                [sys.executable, "-c", _START, *map(str, sys.path)],
                self._scratch,
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                env=self._environment | {SCRATCH: str(self._scratch)},
            )
        except OSError as error:
            raise InputError(f"cannot start a worker: {error}") from None
        self._process: Any = self._tree.root
        self._killing = threading.Lock()
        self.is_killed = False
        self._unwanted_results = 0
        # Threads do the reading, since on Windows a read from a pipe has no timeout and ignores Ctrl-C.
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._relay = threading.Thread(target=self._relay_output, daemon=True)
        self._relay.start()
        threading.Thread(target=self._collect_replies, daemon=True).start()

    @property
    def position(self) -> Position:
        """Where the child is, or was when it died."""
        return Position.from_buffer_copy(self._shared)

    @property
    def is_current(self) -> bool:
        """Whether a child that was started now would have the same environment and working directory."""
        return self._environment == os.environ | _ENVIRONMENT and self._directory == Path.cwd()

    def call(
        self,
        function: Callable[..., T],
        *arguments: Any,
        receive: Callable[[Any], None] = print,
        timeout: float | None = None,
    ) -> T:
        """Return `function(*arguments)`, computed in the child, or raise `Died`.

        Args:
            function: One that the child can import by its name. An `InputError` from it is raised here.
            arguments: Anything that can be pickled.
            receive: Is called with whatever the child passes to `send` meanwhile.
            timeout: The child is killed once the clock of its `position` has run for so many seconds.
        """
        self._request(function, arguments)
        stopped_at = -math.inf
        while True:
            try:
                tag, content = pickle.loads(self._replies.get(timeout=_POLL_SECONDS))
            except queue.Empty:
                now = monotonic()
                if not self.is_killed and self._is_late(now, timeout):
                    stopped_at = now
                    self.kill()
                elif self._process.poll() is not None:
                    self.kill()  # a fork of it may still hold the pipe open
                continue
            if tag == _MESSAGE:
                receive(content)
            elif tag == _END:
                self._replies.put(pickle.dumps((_END, None)))  # for any later call
                status = self._exit_status()
                # The late fit may have ended just before the kill, and then the next one is not to blame.
                raise Died(status, self._is_late(stopped_at, timeout))
            elif self._unwanted_results:
                self._unwanted_results -= 1
            elif tag == _ERROR:
                raise content
            else:
                return content

    def preload(self, module: str) -> None:
        """Have the child import a module, and do not wait for that."""
        self._unwanted_results += 1
        self._request(_import, (module,))

    def kill(self) -> None:
        """End the child and all that it started. This is safe while another thread waits in `call`."""
        with self._killing:
            if not self.is_killed:
                self._tree.kill()
                self.is_killed = True

    def close(self) -> None:
        """Kill the child, and free all that it had."""
        self.kill()
        self._relay.join(_SECONDS_TO_DRAIN)
        with suppress(OSError):
            self._process.stdin.close()
        self._shared.close()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _request(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        with suppress(OSError):  # it has died, which its replies will show
            _write(self._process.stdin, (function, arguments))

    def _is_late(self, now: float, timeout: float | None) -> bool:
        return timeout is not None and now > self.position.clock_started + timeout

    def _exit_status(self) -> int:
        """A child closes its pipes a moment before it has ended, and a kill then would hide why it did."""
        with suppress(TimeoutExpired):
            self._process.wait(_SECONDS_TO_DRAIN)
        self.kill()
        return self._process.returncode

    def _collect_replies(self) -> None:
        with self._process.stdout as pipe:
            for line in pipe:  # Python's start-up files may print
                if line.endswith(_GREETING):
                    break
            for content in _pickles_from(pipe):
                self._replies.put(content)
        self._replies.put(pickle.dumps((_END, None)))

    def _relay_output(self) -> None:
        """Through this process, so that a closed standard error cannot make a method fail."""
        with self._process.stderr as pipe:
            for text in codecs.iterdecode(iter(pipe.read1, b""), "utf-8", "backslashreplace"):
                with suppress(OSError, ValueError, AttributeError):  # it is broken, closed or None
                    sys.stderr.write(text.replace(os.linesep, "\n"))
                    sys.stderr.flush()


_spares: list[Child] = []
_keeps_spares = contextvars.ContextVar("keeps_spares", default=False)


@contextmanager
def spare_children(head_start: bool = False) -> Iterator[None]:
    """Within this, a child that is given back serves again, with the libraries that it has imported.

    Args:
        head_start: Start one child at once, so that it does its imports while this process does.
    """
    token = _keeps_spares.set(True)
    try:
        if head_start:
            child = Child()
            _spares.append(child)
            child.preload("simstudy.workers.worker")
        yield
    finally:
        _keeps_spares.reset(token)
        for spare in iter(_take_spare, None):
            spare.close()


def new_child() -> Child:
    """A spare one, unless the environment has changed since it started, as it may to name a compile cache."""
    for spare in iter(_take_spare, None):
        if spare.is_current:
            return spare
        spare.close()
    return Child()


def give_back(child: Child) -> None:
    """For a child that has made no fit, and whose libraries are as they were installed."""
    if _keeps_spares.get():
        _spares.append(child)
    else:
        child.close()


def _take_spare() -> Child | None:
    try:
        return _spares.pop()
    except IndexError:
        return None


# The child's end.

position = Position(math.inf)
"""This process's own. `serve` puts the shared one in its place, so always write `process.position`."""

_replies: Any = None


def send(message: Any) -> int:
    """Pass a message to the parent in the middle of a call, and return its size in bytes."""
    return _write(_replies, (_MESSAGE, message))


def serve() -> None:
    """Answer the parent's calls until it is gone."""
    global _replies, position
    del sys.argv[1:]
    scratch = Path(os.environ[SCRATCH])
    join_tree(scratch)
    position = Position.from_buffer(_map_position(scratch))

    requests = os.fdopen(os.dup(0), "rb")
    _replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    _replies.write(_GREETING)

    for request in _pickles_from(requests):
        function, arguments = pickle.loads(request)
        try:
            # `np.seterr` lives in a context variable, and must not outlast the call.
            reply = (_RESULT, contextvars.copy_context().run(function, *arguments))
        except InputError as error:
            reply = (_ERROR, error)
        position.stop_clock()
        position.work = 0
        position.begin(0, 0)
        _write(_replies, reply)


def _import(module: str) -> None:
    import_module(module)
