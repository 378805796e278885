"""Where the compiled kernels are kept, and what the user is told while they are compiled."""

import functools
import gc
import hashlib
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, cast

_PACKAGE = Path(__file__).parent
_SECONDS_BETWEEN_LINES = 3


@contextmanager
def caching(name: str) -> Iterator[None]:
    """Surrounds the loading of one kernel. If it must be compiled, other processes wait and then load it."""
    # Imported here, since a run that only looks for the folder should not wait for them.
    import numba
    from filelock import FileLock
    from numba.core import event

    config: Any = numba.config
    event.Listener.register(_Progress)
    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):  # without locks, each process compiles for itself
            stack.enter_context(FileLock(cache_folder() / f"{name}.lock").acquire(poll_interval=0.01))
        stack.enter_context(event.install_listener("numba:compile", cast(Any, _PROGRESS)))
        stack.callback(setattr, config, "CACHE_DIR", config.CACHE_DIR)
        config.CACHE_DIR = str(cache_folder())
        if gc.isenabled():  # numba makes so many objects that collecting them would take a tenth of its time
            gc.disable()
            stack.callback(gc.enable)
        yield


@functools.cache
def cache_folder() -> Path:
    """One folder for each version of the kernels' source, since numba overlooks edits to a callee."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in kernel_sources()))
    name = f"kernels-{digest.hexdigest()[:16]}"
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    parents = [os.environ.get("NUMBA_CACHE_DIR") or _PACKAGE / "__pycache__", Path(user_cache, "simstudy")]
    for parent in parents:
        folder = Path(parent, name)
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    # Workers inherit the variable, so a read-only machine compiles once a run and not once a worker.
    os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(prefix="simstudy-")
    return cache_folder.__wrapped__()


def kernel_sources() -> list[Path]:
    return [_PACKAGE / "compiling.py", _PACKAGE / "linking.py", *sorted((_PACKAGE / "kernels").glob("*.py"))]


class _Progress:
    """Listens to numba. It says that compiling has begun, and every few seconds how far it has come."""

    def __init__(self) -> None:
        self._last_line: float | None = None
        self._functions: set[object] = set()

    def notify(self, event: Any) -> None:
        function = event.data["dispatcher"].py_func
        if function.__module__.startswith("simstudy."):
            self._functions.add(function)
        if self._last_line is None:
            self._say("simstudy is compiling the solvers that it needs. Each is compiled only once.")
        elif time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._say(f"  {len(self._functions)} routines so far")

    def _say(self, line: str) -> None:
        print(line, file=sys.stderr, flush=True)
        self._last_line = time.monotonic()


_PROGRESS = _Progress()
