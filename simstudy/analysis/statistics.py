"""Statistics over replications, each with its Monte Carlo error. Many cells are done at once, one to a row.

Every statistic also gives each replication's influence on it. Those, paired by replication, give the error of
a difference or a ratio with no resampling.
"""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from simstudy.records import Floats
from simstudy.records.measure import INTERVAL_LEVEL, Statistic

Z = NormalDist().inv_cdf((1 + INTERVAL_LEVEL) / 2)

_LEAST_BEYOND = 3  # values beyond a quantile, for it to have an error
_NORMAL_KURTOSIS_ERRORS = 3


class Measurement(NamedTuple):
    """A value from `used` replications, its standard error and its 95% interval; NaN where there is none."""

    value: float = math.nan
    mcse: float = math.nan
    low: float = math.nan
    high: float = math.nan
    used: int = 0


class Linearised(NamedTuple):
    """For each row, a value that errs by about the mean of its `influence`.

    Where influence takes a few values only, `step` is the gap between them.
    """

    value: Any
    mcse: Any
    low: Any
    high: Any
    influence: Any
    step: Any = 0.0


def measure_rows(statistic: Statistic, values: Floats, trials: Any = 1.0) -> list[Measurement]:
    """The statistic of each row, ignoring NaN. A rate's values are shares of so many `trials`."""
    found, is_given = [Measurement()] * len(values), ~np.isnan(values)
    counts, trials = is_given.sum(axis=1), np.broadcast_to(trials, len(values))
    for used in set(counts.tolist()) - {0}:
        rows = np.flatnonzero(counts == used)
        given = values[rows] if used == values.shape[1] else values[rows][is_given[rows]].reshape(-1, used)
        columns = (column.tolist() for column in linearise(statistic, given, trials[rows])[:4])
        for row, *numbers in zip(rows.tolist(), *columns, strict=True):
            found[row] = Measurement._make((*numbers, used))
    return found


def measure(statistic: Statistic, values: Floats, trials: float = 1.0) -> Measurement:
    return measure_rows(statistic, values[None], trials)[0]


def linearise(statistic: Statistic, values: Floats, trials: Any = 1.0) -> Linearised:
    """Of rows with no NaN. One value has no error."""
    # A diverged fit may have an infinite error. It counts, and whatever it leaves undefined is NaN.
    with np.errstate(all="ignore"):
        if values.shape[1] == 1:
            factor = 0 if statistic == "mad" else np.nan if statistic in ("sd", "emp_se") else 1
            value = abs(values) if statistic == "rms" else factor * values
            return _without_error(value[:, 0], values)
        if statistic == "rate":
            return _rate(values, trials)
        return _STATISTICS[statistic](values) if isinstance(statistic, str) else _quantile(values, statistic)


def student_quantile(used: int) -> float:
    """What multiplies a standard error from `used` replications in a 95% interval."""
    if used > 30:  # Cornish and Fisher's series, good to 1e-7 here, spares the import of scipy
        terms = [
            (Z**3 + Z) / 4,
            (5 * Z**5 + 16 * Z**3 + 3 * Z) / 96,
            (3 * Z**7 + 19 * Z**5 + 17 * Z**3 - 15 * Z) / 384,
        ]
        terms.append((79 * Z**9 + 776 * Z**7 + 1482 * Z**5 - 1920 * Z**3 - 945 * Z) / 92160)
        return Z + sum(term / (used - 1) ** power for power, term in enumerate(terms, 1))
    from scipy.special import stdtrit

    return float(stdtrit(used - 1, (1 + INTERVAL_LEVEL) / 2))


def _without_error(value: Floats, values: Floats) -> Linearised:
    nothing = np.full(len(values), np.nan)
    return Linearised(value, nothing, nothing, nothing, np.full(values.shape, np.nan))


def _mean(values: Floats) -> Linearised:
    used, mean = values.shape[1], values.mean(axis=1)
    mcse = values.std(axis=1, ddof=1) / math.sqrt(used)
    reach = student_quantile(used) * mcse
    return Linearised(mean, mcse, mean - reach, mean + reach, values - mean[:, None])


def _rate(values: Floats, trials: Any) -> Linearised:
    """The mean of outcomes (0 or 1) or of shares (between them), with Wilson's interval."""
    used, rate, step = values.shape[1], values.mean(axis=1), np.ptp(values, axis=1)
    variance = values.var(axis=1) / used
    varies = (step > 0) & (variance > 0)
    # `tosses` coin tosses would be as precise. Seeing no spread does not prove that there is none, so
    # the error at 0 or 1 is the length of Wilson's interval of one standard error.
    tosses = np.where(varies, rate * (1 - rate) / variance, used * np.fmax(trials, 1))
    mcse = np.where(varies, np.sqrt(variance), 1 / (tosses + 1))
    centre = (rate * tosses + Z**2 / 2) / (tosses + Z**2)
    reach = Z * np.sqrt(rate * (1 - rate) * tosses + Z**2 / 4) / (tosses + Z**2)
    found = Linearised(
        rate,
        mcse,
        np.where(rate > 0, centre - reach, 0.0),
        np.where(rate < 1, centre + reach, 1.0),
        values - rate[:, None],
        step,
    )
    is_share = (values.min(axis=1) >= 0) & (values.max(axis=1) <= 1)
    if is_share.all():
        return found
    return Linearised._make(
        np.where(is_share, one.T, np.transpose(other)).T
        for one, other in zip(found, _mean(values), strict=True)
    )


def _at_rank(ordered: Floats, rank: float) -> Floats:
    below, part = ordered[:, int(rank)], rank % 1
    if not part:
        return below
    above = ordered[:, int(rank) + 1]
    return np.where(above == below, below, np.where(np.isinf(below), below, below + part * (above - below)))


def _quantile(values: Floats, p: float = 0.5) -> Linearised:
    """McKean and Schrader's error: the length of the order statistics' interval, over 2z."""
    used, ordered = values.shape[1], np.sort(values, axis=1)
    centre, spread = p * (used - 1), math.sqrt(used * p * (1 - p))  # of the quantile's rank
    value = _at_rank(ordered, centre)
    if p != 0.5 and used * min(p, 1 - p) < _LEAST_BEYOND:
        return _without_error(value, values)
    first, last = max(centre - Z * spread, 0), min(centre + Z * spread, used - 1)
    low, high = _at_rank(ordered, first), _at_rank(ordered, last)
    mcse = (high - low) / (last - first) * spread
    step = mcse * used / spread
    return Linearised(
        value, mcse, low, high, step[:, None] * (np.sign(values - value[:, None]) / 2 + p - 0.5), step
    )


def _of_scale(value: Floats, mcse: Floats, influence: Floats, step: Any = 0.0) -> Linearised:
    """A scale errs in proportion to its size, so its interval is symmetric in the logarithm."""
    factor = np.exp(Z * mcse / value)
    return Linearised(
        value,
        mcse,
        np.where(value > 0, value / factor, 0.0),
        np.where(value > 0, value * factor, Z * mcse),
        influence,
        step,
    )


def _mad(values: Floats) -> Linearised:
    """The median of the distances from the median. It errs as a median, and because its centre does."""
    centre = _quantile(values)
    distance = _quantile(np.abs(values - centre.value[:, None]))
    at_low, at_high = (np.median(np.abs(values - end[:, None]), axis=1) for end in (centre.low, centre.high))
    slope = np.where(centre.high > centre.low, (at_high - at_low) / (centre.high - centre.low), 0.0)
    influence = distance.influence + slope[:, None] * centre.influence
    return _of_scale(
        distance.value, np.sqrt(np.square(influence).sum(axis=1)) / values.shape[1], influence, distance.step
    )


def _root(square: Floats, square_mcse: Floats, influence: Floats) -> Linearised:
    root = np.sqrt(square)
    slope = np.where(root > 0, 0.5 / root, 0.0)
    return _of_scale(root, slope * square_mcse, slope[:, None] * influence)


def _rms(values: Floats) -> Linearised:
    squares = _mean(np.square(values))
    return _root(squares.value, squares.mcse, squares.influence)


def _sd(values: Floats, presumes_normal: bool = False) -> Linearised:
    """Its error depends on the kurtosis, which Bonett's trimmed centre keeps from being too small."""
    used, squares = values.shape[1], np.square(values - values.mean(axis=1, keepdims=True))
    second = squares.mean(axis=1)
    variance, cut = second * used / (used - 1), int(used / 2 / math.sqrt(used - 4)) if used > 5 else 0
    centre = np.sort(values, axis=1)[:, cut : used - cut].mean(axis=1, keepdims=True)
    plain, kurtosis = (
        np.where(second > 0, np.square(each / second[:, None]).mean(axis=1), 3)
        for each in (squares, np.square(values - centre))
    )
    if presumes_normal:
        kurtosis = np.where(abs(plain - 3) > _NORMAL_KURTOSIS_ERRORS * math.sqrt(24 / used), kurtosis, 3)
    return _root(
        variance, variance * np.sqrt((kurtosis - (used - 3) / (used - 1)) / used), squares - second[:, None]
    )


_STATISTICS: dict[str, Callable[[Floats], Linearised]] = {
    "mean": _mean,
    "median": _quantile,
    "mad": _mad,
    "sd": _sd,
    # The field's formula for the empirical standard error, unless the estimates are clearly not normal.
    "emp_se": lambda values: _sd(values, presumes_normal=True),
    "rms": _rms,
    "max": lambda values: _without_error(values.max(axis=1), values),
}
