"""A fit to a user's own data: rows may count several times, and the outliers are checked for a pattern."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtrc

from simstudy.estimators.design import MOST_CELLS, design_of
from simstudy.estimators.estimate import LinearFit, RejectedEnd
from simstudy.estimators.far_rows import in_far_cluster
from simstudy.records import Floats, Mask

_LEAST_COLUMNS = 10  # that a row counts for in the limit on cells, for the vectors that a fit keeps
_NEARLY_ALL = 0.75
_LEAST_AT_AN_END = 5  # flagged rows
# A first look at each end goes as far as so many outliers, in a sample that has about so many in all.
_PROBED_OUTLIERS = 4
_SAMPLED_OUTLIERS = 1000
_LEVEL = 0.01  # the chance of reporting an end where the outliers fall at random
_SEVERAL_COLUMNS = 3


def fit_user_data(
    method: Callable[[Floats, Floats], LinearFit], X: Floats, y: Floats, frequencies: ArrayLike | None
) -> LinearFit:
    """The method's fit, with its `rejected_ends` and `far_group`.

    Args:
        method: It fits X and y.
        X: One row for each observation.
        y: The response.
        frequencies: How often each row was seen. A row that was never seen has weight 0 and no flag.
    """
    if frequencies is None:
        fit = method(X, y)
        fit.rejected_ends, fit.far_group = _patterns(X, y, np.asarray(fit.outliers))
        return fit
    counts = _checked_counts(frequencies, X)
    rows = np.repeat(np.arange(len(y)), counts)
    fit = method(X[rows], y[rows])
    weights = np.zeros(len(y))
    weights[rows] = fit.weights
    outliers = np.zeros(len(y), bool)
    outliers[rows] = fit.outliers
    # One row is no pattern, however often it was seen.
    seen = counts > 0
    fit.rejected_ends, fit.far_group = _patterns(X[seen], y[seen], outliers[seen])
    return replace(fit, weights=weights, outliers=outliers, frequencies=counts)


def _patterns(X: Floats, y: Floats, outliers: Mask) -> tuple[list[RejectedEnd], int]:
    """The rejected ends, and the size of a rejected group that lies apart in several columns.

    Such a group is what a resistant fit is meant to reject, and no one column is to blame for it. So the
    ends are then sought among the other rows.
    """
    ends = rejected_ends(X, outliers)
    if len({end.column for end in ends}) < _SEVERAL_COLUMNS:
        return ends, 0
    cluster = in_far_cluster(design_of(X, y, fit_intercept=True, drop_redundant=False))
    flagged = int(np.count_nonzero(outliers & cluster))
    if flagged <= _NEARLY_ALL * np.count_nonzero(cluster):
        return ends, 0
    return rejected_ends(X[~cluster], outliers[~cluster]), flagged


def rejected_ends(X: Floats, outliers: Mask) -> list[RejectedEnd]:
    """The ends of columns at which nearly all rows are outliers, and more than chance would put there."""
    count = np.count_nonzero(outliers)
    if count < _LEAST_AT_AN_END:
        return []
    tests = 2 * X.shape[1] * math.log2(count)  # two ends, and stretches that double in length
    ends = []
    for column, is_upper in _suspect_ends(X, outliers):
        end = _longest_rejected_end(X, outliers, column, is_upper)
        if end and bdtrc(end.flagged - 1, end.rows, count / len(X)) < _LEVEL / tests:
            ends.append(end)
    return sorted(ends, key=lambda end: -end.flagged)


def _suspect_ends(X: Floats, outliers: Mask) -> Iterator[tuple[int, bool]]:
    """Each column, and whether it is the upper end, at which half the most extreme rows are flagged.

    Sorting every column would take longer than the fit.
    """
    stride = max(np.count_nonzero(outliers) // _SAMPLED_OUTLIERS, 1)
    flagged = X[outliers.nonzero()[0][::stride]]
    flagged.sort(axis=0)
    others = ~outliers[::stride]
    for is_upper in (False, True):
        is_beyond = np.greater_equal if is_upper else np.less_equal
        borders = flagged[-_PROBED_OUTLIERS] if is_upper else flagged[_PROBED_OUTLIERS - 1]
        flagged_counts = is_beyond(flagged, borders).sum(axis=0)
        other_counts = is_beyond(X[::stride], borders)[others].sum(axis=0)
        for column in np.flatnonzero(flagged_counts >= other_counts).tolist():
            yield column, is_upper


def _longest_rejected_end(X: Floats, outliers: Mask, column: int, is_upper: bool) -> RejectedEnd | None:
    values = X[:, column]
    order = np.argsort(-values if is_upper else values)
    flagged = np.cumsum(outliers[order])
    rows = np.arange(1, len(X) + 1)
    is_last_of_ties = np.append(np.diff(values[order]) != 0, False)
    qualifies = is_last_of_ties & (flagged >= _LEAST_AT_AN_END) & (flagged >= _NEARLY_ALL * rows)
    if not qualifies.any():
        return None
    last = np.where(qualifies, 2 * flagged - rows, -1).argmax()
    return RejectedEnd(column, is_upper, float(values[order[last]]), int(flagged[last]), int(rows[last]))


def _checked_counts(frequencies: ArrayLike, X: Floats) -> np.ndarray:
    n, d = X.shape
    counts = np.asarray(frequencies, dtype=np.float64)
    if counts.shape not in ((), (n,)):
        raise ValueError(f"The sample weights have shape {counts.shape}, but there are {n} rows.")
    counts = np.broadcast_to(counts, n)
    is_bad = ~np.isfinite(counts) | (counts < 0) | (counts != counts.round())
    if is_bad.any():
        raise ValueError(
            f"A sample weight counts how often its row was seen, and {counts[is_bad][0]:g} is no count."
        )
    if not counts.any():
        raise ValueError("The sample weights are all zero.")
    most = MOST_CELLS // max(d, _LEAST_COLUMNS)
    if counts.sum() > most:
        raise ValueError(f"The sample weights add up to {counts.sum():,.0f} rows, but the limit is {most:,}.")
    return counts.astype(np.int64)
