"""Compiles each numba kernel when it is first needed, for the one signature that its annotations give.

Importing a module of kernels therefore costs next to nothing, and does not even import numba.
"""

import functools
import os
import threading
import time
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, cast, get_type_hints

import numpy as np
from numpy.typing import NDArray

# Kernels take only contiguous arrays. Each annotation gives the type of an entry and the dimensions.
Vector = Annotated[NDArray[np.float64], "float64", 1]
Matrix = Annotated[NDArray[np.float64], "float64", 2]
Indices = Annotated[NDArray[np.int64], "int64", 1]
Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    # Sums may be reordered, which lets loops vectorise. Infinities and NaN keep their meaning.
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_IS_INTERPRETED = os.environ.get("NUMBA_DISABLE_JIT", "0") != "0"

_kernels: list["_Compiled"] = []
_one_thread = threading.RLock()  # several threads may make their first fit at once
_seconds_compiling = 0.0


def kernel(function: Function) -> Function:
    """Mark a function that Python calls. Its machine code is kept on disk."""
    if _IS_INTERPRETED:
        return _interpreted(function)
    compiled = _Compiled(function, nogil=True)
    _kernels.append(compiled)
    return cast(Function, compiled)


def inner(function: Function) -> Function:
    """Mark a function that only kernels call."""
    if _IS_INTERPRETED:
        return function
    return cast(Function, _Compiled(function, no_cpython_wrapper=True))


def leaf(function: Function) -> Function:
    """Like `inner`, for a short function in a hot loop. It is compiled again into each of its callers."""
    if _IS_INTERPRETED:
        return function
    return cast(Function, _Compiled(function, no_cpython_wrapper=True, forceinline=True))


def compile_kernels() -> None:
    """Make every kernel of the modules imported so far ready, so that no later fit waits for one."""
    for compiled in _kernels:
        compiled.ready()


def seconds_compiling() -> float:
    """The time that this process has spent on compiling and loading kernels. It belongs to no fit."""
    return _seconds_compiling


class _Compiled:
    """A function that is compiled when Python first calls it, or when numba compiles one of its callers."""

    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        self._function = function
        self._options = options
        self._is_leaf = "forceinline" in options
        self._dispatcher: Any = None
        self._type: Any = None

    def __call__(self, *arguments: Any) -> Any:
        return (self._dispatcher or self.ready())(*arguments)

    @property
    def _numba_type_(self) -> Any:
        """This is how numba asks what kind of object a global name holds."""
        self.ready()
        return self._type

    def ready(self) -> Any:
        """numba's dispatcher, with its machine code loaded from the cache or compiled."""
        global _seconds_compiling
        with _one_thread:
            if self._dispatcher is None:
                # Callees are compiled within this call, and must not be counted twice.
                offset = _seconds_compiling - time.perf_counter()
                self._ready_callees()
                self._compile()
                _seconds_compiling = offset + time.perf_counter()
        return self._dispatcher

    def _ready_callees(self) -> None:
        """Code from the cache needs those that it calls. A leaf is part of it, but may call others."""
        for name in self._function.__code__.co_names:
            callee = self._function.__globals__.get(name)
            if not isinstance(callee, _Compiled):
                continue
            if callee._is_leaf:
                callee._ready_callees()
            else:
                callee.ready()

    def _compile(self) -> None:
        import numba

        from simstudy.estimators.cache import caching
        from simstudy.estimators.linking import export

        name = f"{self._function.__module__}.{self._function.__name__}"
        hints = get_type_hints(self._function, include_extras=True)
        signature = tuple(_numba_type(hint) for argument, hint in hints.items() if argument != "return")
        njit: Any = numba.njit
        with caching(name):
            dispatcher = njit(signature, cache=not self._is_leaf, **_OPTIONS, **self._options)(self._function)
        self._type = numba.typeof(dispatcher) if self._is_leaf else export(dispatcher, name)
        self._dispatcher = dispatcher


def _numba_type(annotation: Any) -> Any:
    """The annotation is an array's, a plain number's, or that of a named tuple with defaults."""
    import numba

    if not hasattr(annotation, "__metadata__"):
        return numba.typeof(annotation())
    entry, dimensions = annotation.__metadata__
    return numba.types.Array(getattr(numba, entry), dimensions, "C")


def _interpreted(function: Any) -> Any:
    """For NUMBA_DISABLE_JIT. With numpy's floats, dividing by 0 gives infinity, as in compiled code."""

    def as_numpy(value: Any) -> Any:
        if hasattr(value, "_fields"):
            return value._make(map(as_numpy, value))
        if isinstance(value, float):
            return np.float64(value)
        return value

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        with np.errstate(all="ignore"):
            return function(*map(as_numpy, arguments))

    return call
