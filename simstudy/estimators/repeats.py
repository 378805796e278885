"""Finds the observations and the variables that repeat others."""

import numpy as np

from simstudy.estimators.compiling import Indices, Matrix, Vector
from simstudy.estimators.kernels.linalg import residuals_of

_FEWEST_DISTINCT = 10  # fewer different rows are the cells of a table, and no sample
_LEAST_DISTINCT_X = 0.9  # of the distinct rows
_ROUNDING = 1e-9


def distinct_rows(Z: Matrix, y: Vector) -> tuple[Indices, Indices] | None:
    """The first of each set of copies, and the set that each observation is in. None if there are no copies.

    In discrete data rows repeat by chance. Then rows of equal x also differ in y, as copies never do.
    """
    n = len(y)
    if _count_distinct(y) == n:
        return None
    x_prints = residuals_of(Z, np.zeros(n), _mixers(len(Z)))
    row_prints = x_prints + y
    count = _count_distinct(row_prints)
    is_table = len(Z) <= count < _FEWEST_DISTINCT
    if count == n or is_table or _count_distinct(x_prints) < _LEAST_DISTINCT_X * count:
        return None
    _, firsts, sources = np.unique(row_prints, return_index=True, return_inverse=True)
    ranks = firsts.argsort().argsort()
    return np.sort(firsts), ranks[sources]


def original_variables(Z: Matrix) -> Indices:
    """For each variable, the first that equals it up to sign: usually itself, and -1 if it is all zeros."""
    prints = np.abs(Z @ _mixers(Z.shape[1]))
    order = np.argsort(prints, kind="stable")
    is_like_next = np.diff(prints[order]) <= _ROUNDING * (prints[order[1:]] + 1)
    runs = np.flatnonzero(np.diff(is_like_next, prepend=False, append=False)).reshape(-1, 2)
    originals = np.arange(len(Z))
    for first, last in runs:
        distinct: list[int] = []
        for variable in np.sort(order[first : last + 1]):
            twins = (other for other in distinct if _equal_up_to_sign(Z[variable], Z[other]))
            originals[variable] = next(twins, variable)
            if originals[variable] == variable:
                distinct.append(variable)
    for variable in np.flatnonzero(prints == 0):
        if not Z[variable].any():
            originals[variable] = -1
    return originals


def _mixers(count: int) -> Vector:
    """Numbers with no pattern. Different vectors have different products with them, or fingerprints."""
    return np.sin(np.arange(1.0, count + 1) ** 2)


def _count_distinct(values: Vector) -> int:
    ordered = np.sort(values)
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def _equal_up_to_sign(first: Vector, second: Vector) -> bool:
    return any(np.allclose(first, sign * second, rtol=_ROUNDING, atol=_ROUNDING) for sign in (1, -1))
