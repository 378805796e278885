"""Compiles the numba kernels once per machine, each for the one signature that its annotations give."""

import functools
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from typing import Annotated, Any, TypeVar, get_type_hints

import numba
import numpy as np
from numba.core import event
from numpy.typing import NDArray

from simstudy.estimators.cache import KERNEL_SOURCES, cache_folder

Vector = Annotated[NDArray[np.float64], numba.float64[::1]]
Matrix = Annotated[NDArray[np.float64], numba.float64[:, ::1]]
Indices = Annotated[NDArray[np.int64], numba.int64[::1]]
Function = TypeVar("Function", bound=Callable[..., Any])

_SCALARS = {float: numba.float64, int: numba.int64, bool: numba.boolean}
# Sums may be reordered, which lets loops vectorise; infinities and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_config: Any = numba.config
_njit: Any = numba.njit
_kernels: list[Any] = []
_loading = threading.Lock()  # several threads may make their first fit at once


def kernel(function: Function) -> Function:
    """Mark a function that Python calls. `compile_kernels` must run before the first call."""
    users_choice = _config.CACHE_DIR
    _config.CACHE_DIR = str(cache_folder())
    try:
        _kernels.append(_njit(cache=True, nogil=True, **_OPTIONS)(function))
    finally:
        _config.CACHE_DIR = users_choice
    return _kernels[-1]


def inner(function: Function) -> Function:
    """Mark a function that only kernels call."""
    return _njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def leaf(function: Function) -> Function:
    """Like `inner`, for a function that allocates nothing. It is spared counting references to its arrays."""
    return _njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)


@functools.cache
def compile_kernels() -> None:
    """Load every kernel from the cache, compiling what is not there yet."""
    for source in KERNEL_SOURCES:
        import_module(f"simstudy.estimators.kernels.{source.stem}")
    with _loading, event.install_listener("numba:compile", _Announcer()):
        while _kernels:  # callees come first; after an interrupt, the next call goes on from here
            dispatcher = _kernels[0]
            hints = get_type_hints(dispatcher.py_func, include_extras=True)
            dispatcher.compile(tuple(_numba_type(hints[name]) for name in hints if name != "return"))
            _kernels.pop(0).disable_compile()


def _numba_type(annotation: Any) -> Any:
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    if hasattr(annotation, "_fields"):
        return numba.typeof(annotation())
    return annotation.__metadata__[0]


class _Announcer(event.Listener):
    announced = False

    def on_start(self, _: Any) -> None:
        if not self.announced:
            print("simstudy is compiling its solvers. This happens once.", file=sys.stderr, flush=True)
        self.announced = True

    def on_end(self, _: Any) -> None:
        pass
