"""Checks on what plug-ins return. Whatever is in doubt is a failure, never a number in a table."""

import math
from typing import Any

import numpy as np

from simstudy.records import Floats, Mask


class BadReturn(Exception):
    """A plug-in broke its contract."""


def number(value: Any, what: str) -> float:
    if not isinstance(value, float):
        values = numbers(value, what)
        if values.size != 1:
            raise BadReturn(f"returned {values.size} numbers as {what}")
        value = values.item()
    return float(value)


def finite_number(value: Any, what: str) -> float:
    if not math.isfinite(value := number(value, what)):
        raise BadReturn(f"returned {value} as {what}")
    return value


def numbers(value: Any, what: str) -> Floats:
    if type(value) is np.ndarray and value.dtype == np.float64:
        return value
    try:
        array = np.asarray(value)
        if value is not None and array.dtype.kind in "fiubO" and not np.ma.is_masked(value):
            return array.astype(np.float64)
    except (TypeError, ValueError):
        pass
    raise BadReturn(f"returned {sort_of(value)} as {what}, not real numbers")


def vector(value: Any, length: int, what: str, hint: str = "") -> Floats:
    """A copy. `hint` is for one entry too many."""
    array = numbers(value, what)
    if array.shape == (length,):
        return array.copy()
    if array.size == length == max(array.shape, default=1):  # a row or a column
        return array.flatten()
    found = array.size if array.ndim < 2 else " by ".join(map(str, array.shape))
    raise BadReturn(f"returned {found} {what}, not {length}{hint if array.size == length + 1 else ''}")


def finite(array: Floats, what: str) -> Floats:
    if np.count_nonzero(np.isfinite(array)) < array.size:
        raise BadReturn(f"returned NaN or infinity in {what}")
    return array


def mask(value: Any, n: int, what: str) -> Mask:
    if type(value) is np.ndarray and value.dtype == bool and value.shape == (n,):
        return value.copy()
    flags = vector(value, n, f"flags as {what}")
    if ((flags != 0) & (flags != 1)).any():
        raise BadReturn(f"returned numbers as {what}, not one True or False for each row or column")
    return flags.astype(bool)


def flag(value: Any, what: str) -> bool:
    """One true or false. A number is refused, since R's `convergence` is 0 where all is well."""
    if type(value) is bool:
        return value
    array = np.asarray(value)
    if array.dtype != bool or array.size != 1:
        found = array.item() if array.size == 1 else sort_of(value)
        raise BadReturn(f"returned {found} as {what}, not true or false. Write a comparison, as in code == 0")
    return bool(array.item())


def extras_of(value: Any) -> dict[str, Any]:
    """A mapping, or a labelled vector, as a dict."""
    if type(value) is dict:
        return value
    if value is None or (isinstance(value, list) and not value):  # the latter is R's empty list
        return {}
    if not hasattr(value, "items"):
        raise BadReturn(f"returned {sort_of(value)} as extras, not a dict")
    return dict(value.items())


def sort_of(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return "masked entries" if np.ma.is_masked(value) else f"an array of {value.dtype}"
    return "None" if value is None else f"a {type(value).__name__}"
