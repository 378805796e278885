"""Arithmetic that comes out as it does on paper.

In floating point, 0.07 * 100 is 7.000000000000001. That is harmless until the number is rounded up, compared
with 7 or taken from it. These functions ignore such rounding errors. They take numbers or arrays.
"""

from typing import Any

import numpy as np

_TOLERANCE = 1e-12


def equal(a: Any, b: Any) -> Any:
    """Equal but for rounding errors. Whole numbers have none, however large they are."""
    is_close = np.abs(a - b) < _TOLERANCE * np.minimum(np.abs(a), np.abs(b))
    both_whole = (a == np.rint(a)) & (b == np.rint(b))
    return (a == b) | (is_close & ~both_whole)


def less(a: Any, b: Any) -> Any:
    return (a < b) & ~equal(a, b)


def subtract(a: Any, b: Any) -> Any:
    """0.3 - 0.1 * 3 is exactly 0."""
    difference = np.subtract(a, b)
    return np.where(equal(a, b) & np.isfinite(difference), 0.0, difference)


def add(a: Any, b: Any) -> Any:
    return subtract(a, -b)


def snap_to_whole(value: Any) -> Any:
    """The value, or the whole number that it equals but for rounding errors."""
    whole = np.rint(value)
    return np.where(equal(value, whole), whole, value)


def nearest_whole(value: Any) -> Any:
    """A half goes to the even number, so 0.07 * 150 gives 10."""
    return np.rint(snap_to_whole(2 * value) / 2)


def share_of(share: float, total: int) -> int:
    """How many of `total` things make up this share."""
    return int(nearest_whole(share * total))


def quotient(a: Any, b: Any) -> Any:
    """1 // 0.1 is 10."""
    return np.where(_is_multiple(a, b), np.rint(np.divide(a, b)), np.floor_divide(a, b))


def remainder(a: Any, b: Any) -> Any:
    """1 % 0.1 is 0."""
    return np.where(_is_multiple(a, b), 0.0, np.mod(a, b))


def _is_multiple(a: Any, b: Any) -> Any:
    return equal(a, np.rint(np.divide(a, b)) * b)
