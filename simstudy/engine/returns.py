"""Checks on what plug-ins return. Whatever is in doubt is a failure, never a number in a table."""

import math
from typing import Any

import numpy as np

from simstudy.records import Dataset, Fit, Floats, Mask


class BadReturn(Exception):
    """A plug-in broke its contract."""


def checked_fit(result: Any, n: int, d: int) -> Fit:
    fit = result if isinstance(result, Fit) else Fit(result)
    if not isinstance(fit.extras, dict):
        raise BadReturn(f"returned {_kind(fit.extras)} as extras, not a dict")
    return Fit(
        _finite(_vector(fit.coef, d, "coefficients"), "coefficients"),
        checked_number(fit.intercept, "an intercept"),
        None if fit.stderr is None else _vector(fit.stderr, d, "standard errors"),
        None if fit.outliers is None else _mask(fit.outliers, n, "outliers"),
        bool(fit.converged),
        fit.extras,
    )


def checked_dataset(result: Any) -> Dataset:
    if not isinstance(result, Dataset):
        raise BadReturn(f"returned {_kind(result)}, not a simstudy.Dataset")
    X = _numbers(result.X, "X")
    if X.ndim != 2 or not X.size:
        raise BadReturn(f"returned an X of shape {X.shape}, not n by d")
    n, d = X.shape
    moment = _numbers(result.second_moment, "a second moment")
    if moment.shape != (d, d):
        raise BadReturn(f"returned a second moment of shape {moment.shape}, not {(d, d)}")
    return Dataset(
        X,
        _vector(result.y, n, "responses"),
        _finite(_vector(result.beta, d, "true coefficients"), "true coefficients"),
        _finite(moment, "a second moment"),
        np.ones(n, bool) if result.clean is None else _mask(result.clean, n, "clean"),
        checked_number(result.intercept, "an intercept"),
    )


def checked_number(value: Any, what: str) -> float:
    if not isinstance(value, float):
        values = _numbers(value, what)
        if values.size != 1:
            raise BadReturn(f"returned {values.size} numbers as {what}")
        value = values.item()
    if not math.isfinite(value):
        raise BadReturn(f"returned {value} as {what}")
    return float(value)


def _numbers(value: Any, what: str) -> Floats:
    if type(value) is np.ndarray and value.dtype == np.float64:
        return value
    try:
        array = np.asarray(value)
        if value is not None and array.dtype.kind in "fiubO" and not np.ma.is_masked(value):
            return array.astype(np.float64)
    except (TypeError, ValueError):
        pass
    raise BadReturn(f"returned {_kind(value)} as {what}, not real numbers")


def _vector(value: Any, length: int, what: str) -> Floats:
    array = _numbers(value, what)
    if array.shape == (length,):
        return array
    if array.size == length == max(array.shape, default=1):  # a row or a column
        return array.ravel()
    found = array.size if array.ndim < 2 else " by ".join(map(str, array.shape))
    has_one_more = what == "coefficients" and array.size == length + 1
    hint = "; an intercept goes in Fit(coef, intercept)" if has_one_more else ""
    raise BadReturn(f"returned {found} {what}, not {length}{hint}")


def _finite(array: Floats, what: str) -> Floats:
    if np.count_nonzero(np.isfinite(array)) < array.size:
        raise BadReturn(f"returned NaN or infinity in {what}")
    return array


def _mask(value: Any, n: int, what: str) -> Mask:
    if type(value) is np.ndarray and value.dtype == bool and value.shape == (n,):
        return value
    flags = _vector(value, n, f"flags as {what}")
    if ((flags != 0) & (flags != 1)).any():
        raise BadReturn(f"returned numbers as {what}, not one True or False for each row")
    return flags.astype(bool)


def _kind(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return "masked entries" if np.ma.is_masked(value) else f"an array of {value.dtype}"
    return "None" if value is None else f"a {type(value).__name__}"
