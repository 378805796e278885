"""Compiles the numba kernels once per machine, each for the one signature that its annotations give."""

import functools
import hashlib
import os
import sys
import tempfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_type_hints

import numba
import numpy as np
from numba.core import event
from numpy.typing import NDArray

Vector = Annotated[NDArray[np.float64], numba.float64[::1]]
Matrix = Annotated[NDArray[np.float64], numba.float64[:, ::1]]
Indices = Annotated[NDArray[np.int64], numba.int64[::1]]
Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCES = sorted((Path(__file__).parent / "kernels").glob("[!_]*.py"))
_SCALARS = {float: numba.float64, int: numba.int64, bool: numba.boolean}
# Sums may be reordered, which lets loops vectorise; infinities and NaN keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy", "no_cfunc_wrapper": True}
_kernels: list[Any] = []


def kernel(function: Function) -> Function:
    """Mark a function that Python calls. `compile_kernels` must run before the first call."""
    users_choice = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_cache_folder(users_choice))
    try:
        _kernels.append(numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = users_choice
    return _kernels[-1]


def inner(function: Function) -> Function:
    """Mark a function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


@functools.cache
def compile_kernels() -> None:
    """Load every kernel from the cache, compiling what is not there yet."""
    for source in _SOURCES:
        import_module(f"simstudy.estimators.kernels.{source.stem}")
    with event.install_listener("numba:compile", _Announcer()):
        for dispatcher in _kernels:
            hints = get_type_hints(dispatcher.py_func, include_extras=True)
            dispatcher.compile(tuple(_numba_type(hints[name]) for name in hints if name != "return"))
            dispatcher.disable_compile()


def _numba_type(annotation: Any) -> Any:
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    if hasattr(annotation, "_fields"):
        return numba.typeof(annotation())
    return annotation.__metadata__[0]


@functools.cache
def _cache_folder(preferred: str) -> Path:
    """One folder per version of all the kernels: numba overlooks edits to a callee in another file."""
    version = hashlib.sha256(b"".join(path.read_bytes() for path in [Path(__file__), *_SOURCES])).hexdigest()
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    for parent in (Path(preferred or Path(__file__).parent / "__pycache__"), user_cache / "simstudy"):
        folder = parent / f"kernels-{version[:16]}"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError:
            continue
        return folder
    # Workers inherit the variable, so a read-only machine compiles once a run and not once a worker.
    os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(prefix="simstudy-")
    return _cache_folder(os.environ["NUMBA_CACHE_DIR"])


class _Announcer(event.Listener):
    announced = False

    def on_start(self, _: Any) -> None:
        if not self.announced:
            print("simstudy is compiling its solvers. This happens once.", file=sys.stderr, flush=True)
        self.announced = True

    def on_end(self, _: Any) -> None:
        pass
