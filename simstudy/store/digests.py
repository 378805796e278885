"""Two numbers that tell one data set from another.

They are sums rather than hashes, because machines that draw the same data may round it differently.
"""

import math
from functools import lru_cache

import numpy as np

from simstudy.records import Floats, Mask

_TOLERANCE = 1e-9


@lru_cache(maxsize=16)
def _weights(length: int) -> Floats:
    return 0.5 + np.arange(1, length + 1) * 0.6180339887498949 % 1


def digest_data(X: Floats, y: Floats) -> tuple[float, float]:
    columns, rows = _weights(X.shape[1]), _weights(len(y))
    digests = _digest(X.dot(columns), rows), _digest(y, rows)
    if math.isfinite(sum(digests)):
        return digests
    X, y = (np.nan_to_num(values, posinf=1, neginf=-1).clip(-1e150, 1e150) for values in (X, y))
    return digest_data(X, y)


def _digest(values: Floats, weights: Floats) -> float:
    """Every term is positive, so nothing cancels, and yet a change of sign shows."""
    return float(np.abs(values).dot(weights)) + 0.5 * float(values.dot(weights))


def differ(first: Floats, second: Floats) -> Mask:
    """For each row of two digests. NaN stands for a data set that was never drawn, and differs from none."""
    return np.asarray((np.abs(first - second) > _TOLERANCE * np.abs(first)).any(axis=-1))
