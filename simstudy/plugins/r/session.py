"""The R process that serves one of the user's files.

It connects to a socket on this machine, as the workers of R's package `parallel` do. That works on every
platform, and leaves R's standard streams to the user's code.
"""

import atexit
import os
import secrets
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from simstudy.errors import InputError
from simstudy.plugins.process import SCRATCH, Died
from simstudy.plugins.r.installed import HOW_TO_GET_R, find_rscript
from simstudy.plugins.r.serial import Value, named_list, serialise, unserialise

_DRIVER = Path(__file__).with_name("driver.R")
_POLL_SECONDS = 0.1
_PATIENCE_SECONDS = 5
_LENGTH_BYTES = 4


class RError(Exception):
    """R code raised an error."""


class Session:
    """A running R.

    Args:
        folder: Its working directory.
    """

    def __init__(self, folder: str) -> None:
        rscript = find_rscript()
        if rscript is None:
            raise InputError(f"it needs R, which was not found. {HOW_TO_GET_R}")
        password = secrets.token_hex(16)
        with socket.create_server(("127.0.0.1", 0)) as server:
            self._process = subprocess.Popen(
                [rscript, str(_DRIVER)],
                cwd=folder,
                env=_environment(server.getsockname()[1], password),
                stdin=subprocess.DEVNULL,
                stdout=2,  # standard output is for results
            )
            self._socket = self._accept(server, password.encode())
        self._replies = self._socket.makefile("rb")
        self.is_running = True

    def ask(self, **request: Value) -> dict[str, Any]:
        """The fields of the driver's reply. Raises `Died` if R ends first."""
        message = serialise(named_list(request))
        try:
            self._socket.sendall(message)
            length = int.from_bytes(self._read(_LENGTH_BYTES), "little")
            return unserialise(self._read(length)).fields()
        except (EOFError, ConnectionError):
            raise Died(self.close(), what="R") from None
        except KeyboardInterrupt:
            self._process.kill()  # or its reply would be taken for that to the next request
            self.close()
            raise

    def close(self) -> int:
        """R quits when it finds the socket closed. Returns its exit status."""
        self.is_running = False
        self._replies.close()
        self._socket.close()
        try:
            return self._process.wait(_PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            return self._process.wait()

    def _read(self, size: int) -> bytes:
        content = self._replies.read(size)
        if len(content) < size:
            raise EOFError
        return content

    def _accept(self, server: socket.socket, password: bytes) -> socket.socket:
        """Other users of the machine can connect too, so R proves who it is."""
        server.settimeout(_POLL_SECONDS)
        while self._process.poll() is None:
            try:
                connection, _ = server.accept()
            except TimeoutError:
                continue
            connection.settimeout(_PATIENCE_SECONDS)
            with suppress(OSError), connection.makefile("rb") as greeting:
                if secrets.compare_digest(greeting.read(len(password)), password):
                    connection.settimeout(None)
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                    return connection
            connection.close()
        raise Died(self._process.returncode, what="R")


def _environment(port: int, password: str) -> dict[str, str]:
    environment = os.environ | {
        "SIMSTUDY_PORT": str(port),
        "SIMSTUDY_PASSWORD": password,
        "SIMSTUDY_DRIVER": str(_DRIVER.parent),
        "LANGUAGE": "en",  # some of R's messages are recognised by their words
    }
    # With this much room, R collects garbage so seldom that the benchmarked t tests take a fifth less time.
    environment.setdefault("R_NSIZE", "1500k")
    if SCRATCH in os.environ:  # an R that is killed cannot delete its temporary files
        environment["TMPDIR"] = os.environ[SCRATCH]
    return environment


_sessions: dict[tuple[str, str], Session] = {}


def session_for(folder: str, file: str) -> Session:
    """The running R of a file. Files do not share one, since their packages might mask each other."""
    key = folder, file
    if key not in _sessions or not _sessions[key].is_running:
        _sessions[key] = Session(folder)
    return _sessions[key]


@atexit.register
def close_sessions() -> None:
    """End every R that this process started."""
    while _sessions:
        _, session = _sessions.popitem()
        session.close()
