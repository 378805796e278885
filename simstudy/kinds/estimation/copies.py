"""Copies of a sample's data, so that no method sees what another did to them."""

import copy
from collections.abc import Callable
from types import FunctionType, NoneType
from typing import Any

import numpy as np

from simstudy.records.foreign import RData

_UNCHANGING = (float, int, str, NoneType, RData)
_DEEPEST = 4


def copier_for(data: Any) -> Callable[[Any], Any] | None:
    """A function that makes a faithful copy of these data, or None if there is none."""
    if type(data) in (dict, tuple):
        parts = data.values() if type(data) is dict else data
        if all(map(_is_plain, parts)):
            return _copy_parts
    if _is_plain(data):
        return _copy_plain
    return None if _copies_badly(data) else copy.deepcopy


def _is_plain(data: Any) -> bool:
    """Most data are a few of these, for which `deepcopy` takes as long as a cheap method."""
    if type(data) is np.ndarray:
        return not data.dtype.hasobject
    return isinstance(data, _UNCHANGING)


def _copy_plain(data: Any) -> Any:
    return data.copy("K") if type(data) is np.ndarray else data


def _copy_parts(data: Any) -> Any:
    if type(data) is dict:
        return {name: _copy_plain(part) for name, part in data.items()}
    return tuple(map(_copy_plain, data))


def _copies_badly(data: Any, depth: int = 0) -> bool:
    """Whether `deepcopy` would share or lose a part.

    It shares a function's variables and a list in a pandas cell. It loses what was attached to an array or
    to a data frame, such as patsy's `design_info`.
    """
    if _is_plain(data):
        return False
    if isinstance(data, FunctionType):
        return True
    is_array = isinstance(data, np.ndarray) or hasattr(data, "iloc")
    if is_array and any(not name.startswith("_") for name in getattr(data, "__dict__", ())):
        return True
    if depth == _DEEPEST:
        return False
    if isinstance(data, dict):
        parts: Any = data.values()
    elif isinstance(data, list | tuple):
        parts = data
    elif isinstance(data, np.ndarray):
        parts = data.flat if data.dtype.kind == "O" else ()
    elif hasattr(data, "iloc"):
        frame = data.to_frame() if data.ndim == 1 else data
        of_objects = [place for place, dtype in enumerate(frame.dtypes) if dtype == np.dtype(object)]
        return any(not isinstance(cell, _UNCHANGING) for place in of_objects for cell in frame.iloc[:, place])
    else:
        parts = getattr(data, "__dict__", {}).values()
    return any(_copies_badly(part, depth + 1) for part in parts if not isinstance(part, _UNCHANGING))
