"""Statistics over the replications, with their Monte Carlo errors. Many cells are done at once, a row each.

Every statistic also gives each replication's influence on it. Paired by replication, those give the error of
a difference or a ratio with no resampling.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from simstudy.records import Floats, Mask
from simstudy.records.measure import INTERVAL_LEVEL, Quantile

Z = float(ndtri((1 + INTERVAL_LEVEL) / 2))

_FEWEST_BEYOND_QUANTILE = 3  # with fewer values beyond it, a quantile has no error
_NORMAL_KURTOSIS = 3
_CLEAR_EXCESS = 3  # standard errors by which the kurtosis must differ from the normal law's
_LAST_BITS = 1e-14  # values within this share of their size differ only by rounding


class Measurement(NamedTuple):
    """A value from `used` replications, its standard error and its 95% interval; NaN where there is none."""

    value: float = math.nan
    mcse: float = math.nan
    low: float = math.nan
    high: float = math.nan
    used: int = 0


class Linearised(NamedTuple):
    """The statistic of each row.

    Attributes:
        value: The statistic.
        mcse: Its Monte Carlo standard error.
        low: The lower end of its 95% interval.
        high: The upper end.
        influence: One entry for each replication. The value errs by about their mean.
        step: Where the influence takes only a few values, the gap between them.
    """

    value: Floats
    mcse: Floats
    low: Floats
    high: Floats
    influence: Floats
    step: Any = 0.0


def measure_rows(statistic: str | Quantile, values: Floats, trials: Any = 1.0) -> list[Measurement]:
    """The statistic of each row, leaving out NaN.

    Args:
        statistic: What is taken of each row.
        values: A row for each cell, and a column for each replication.
        trials: For a rate, what each value is a share of: one number, or one for each row.
    """
    measurements = [Measurement()] * len(values)
    is_given = ~np.isnan(values)
    counts = is_given.sum(axis=1)
    trials = np.broadcast_to(trials, len(values))
    for used in set(counts.tolist()) - {0}:
        rows = np.flatnonzero(counts == used)
        given = values[rows][is_given[rows]].reshape(-1, used)
        found = linearise(statistic, given, trials[rows])
        numbers = np.column_stack([found.value, found.mcse, found.low, found.high])
        for row, (value, mcse, low, high) in zip(rows.tolist(), numbers.tolist(), strict=True):
            measurements[row] = Measurement(value, mcse, low, high, used)
    return measurements


def measure(statistic: str | Quantile, values: Floats, trials: float = 1.0) -> Measurement:
    """The statistic of one vector of values."""
    return measure_rows(statistic, values[None], trials)[0]


def linearise(statistic: str | Quantile, values: Floats, trials: Any = 1.0) -> Linearised:
    """The statistic of each row of values, none of which is NaN."""
    # A fit that diverged may have an infinite error. It counts, and whatever it leaves undefined is NaN.
    with np.errstate(all="ignore"):
        if values.shape[1] == 1:
            return _without_error(_of_one_value(statistic, values[:, 0]), values)
        values = _without_rounding_noise(values)
        if isinstance(statistic, Quantile):
            return _quantile(values, statistic.share)
        if statistic == "rate":
            return _rate_or_mean(values, trials)
        return _STATISTICS[statistic](values)


def student_quantile(count: int) -> float:
    """What multiplies a standard error from so many independent values in a 95% interval."""
    return float(stdtrit(count - 1, (1 + INTERVAL_LEVEL) / 2))


def _of_one_value(statistic: str | Quantile, value: Floats) -> Floats:
    if statistic in ("sd", "emp_se", "variance"):
        return np.full(len(value), np.nan)
    if statistic == "mad":
        return 0 * value
    return np.abs(value) if statistic == "rms" else value


def _without_error(value: Floats, values: Floats) -> Linearised:
    nothing = np.full(len(values), np.nan)
    return Linearised(value, nothing, nothing, nothing, influence=np.full(values.shape, np.nan))


def _is_rounding_noise(spread: Floats, value: Floats) -> Mask:
    return spread < _LAST_BITS * np.abs(value)


def _without_rounding_noise(values: Floats) -> Floats:
    """A row that varies only in its last bits, as the length of a z interval does, is made constant."""
    is_constant = _is_rounding_noise(np.ptp(values, axis=1), values[:, 0])
    return np.where(is_constant[:, None], values[:, :1], values)


def _row_means(values: Floats) -> Floats:
    """Rounding can put the mean of equal values beside them, which would give them a spread."""
    return values.mean(axis=1).clip(values.min(axis=1), values.max(axis=1))


def _mean(values: Floats) -> Linearised:
    used = values.shape[1]
    mean = _row_means(values)
    deviations = values - mean[:, None]
    variance = np.square(deviations).sum(axis=1) / (used - 1)
    mcse = np.sqrt(variance) / math.sqrt(used)
    reach = student_quantile(used) * mcse
    return Linearised(mean, mcse, mean - reach, mean + reach, influence=deviations)


def _rate(values: Floats, trials: Any) -> Linearised:
    """The mean of outcomes (0 or 1) or of shares (between them), with Wilson's interval."""
    used = values.shape[1]
    rate = _row_means(values)
    step = np.ptp(values, axis=1)
    variance = values.var(axis=1) / used
    varies = (step > 0) & (variance > 0)
    # Wilson's interval is for tosses of a coin. This is how many would give the rate the same variance.
    tosses = np.where(varies, rate * (1 - rate) / variance, used * np.fmax(trials, 1))
    centre = (rate * tosses + Z**2 / 2) / (tosses + Z**2)
    variance_of_count = rate * (1 - rate) * tosses
    reach = Z * np.sqrt(variance_of_count + Z**2 / 4) / (tosses + Z**2)
    # Seeing no spread does not prove that there is none. The rate is then as doubtful, each way, as Wilson's
    # interval makes a rate of 0. Its error is the length of that interval at one standard error.
    unseen = Z**2 / (tosses + Z**2)
    mcse = np.where(varies, np.sqrt(variance), 1 / (tosses + 1))
    low = np.where(varies, centre - reach, rate - unseen).clip(min=0)
    high = np.where(varies, centre + reach, rate + unseen).clip(max=1)
    return Linearised(rate, mcse, low, high, influence=values - rate[:, None], step=step)


def _rate_or_mean(values: Floats, trials: Any) -> Linearised:
    """A user's own rate may be in percent. It is the same mean, but Wilson's interval is for shares."""
    rate = _rate(values, trials)
    other_rows = (values.min(axis=1) < 0) | (values.max(axis=1) > 1)
    if other_rows.any():
        mean = _mean(values[other_rows])
        rate.mcse[other_rows] = mean.mcse
        rate.low[other_rows] = mean.low
        rate.high[other_rows] = mean.high
    return rate


def _at_rank(ordered: Floats, rank: float) -> Floats:
    """Interpolates between neighbours, which may be infinite."""
    below = ordered[:, int(rank)]
    fraction = rank % 1
    if not fraction:
        return below
    above = ordered[:, int(rank) + 1]
    stays_below = (above == below) | np.isinf(below)
    return np.where(stays_below, below, below + fraction * (above - below))


def _quantile(values: Floats, share: float = 0.5) -> Linearised:
    """With McKean and Schrader's error: the length of the order statistics' interval, over 2z."""
    used = values.shape[1]
    ordered = np.sort(values, axis=1)
    rank = share * (used - 1)
    value = _at_rank(ordered, rank)
    if share != 0.5 and used * min(share, 1 - share) < _FEWEST_BEYOND_QUANTILE:
        return _without_error(value, values)
    rank_error = math.sqrt(used * share * (1 - share))
    first_rank = max(rank - Z * rank_error, 0)
    last_rank = min(rank + Z * rank_error, used - 1)
    low = _at_rank(ordered, first_rank)
    high = _at_rank(ordered, last_rank)
    is_tied = _is_rounding_noise(high - low, value)
    low = np.where(is_tied, value, low)
    high = np.where(is_tied, value, high)
    gap_per_rank = (high - low) / (last_rank - first_rank)
    step = gap_per_rank * used
    side = np.sign(values - value[:, None])
    influence = step[:, None] * (side / 2 + share - 0.5)
    return Linearised(value, gap_per_rank * rank_error, low, high, influence, step)


def _of_scale(value: Floats, mcse: Floats, influence: Floats, step: Any = 0.0) -> Linearised:
    """A scale errs in proportion to its size, so its interval is symmetric in the logarithm."""
    factor = np.exp(Z * mcse / value)
    low = np.where(value > 0, value / factor, 0.0)
    high = np.where(value > 0, value * factor, Z * mcse)
    return Linearised(value, mcse, low, high, influence, step)


def _mad(values: Floats) -> Linearised:
    """The median of the distances from the median. It errs as a median does, and as its centre does."""
    centre = _quantile(values)
    distance = _quantile(np.abs(values - centre.value[:, None]))
    about_low = np.median(np.abs(values - centre.low[:, None]), axis=1)
    about_high = np.median(np.abs(values - centre.high[:, None]), axis=1)
    slope = np.where(centre.high > centre.low, (about_high - about_low) / (centre.high - centre.low), 0.0)
    influence = distance.influence + slope[:, None] * centre.influence
    mcse = np.sqrt(np.square(influence).sum(axis=1)) / values.shape[1]
    return _of_scale(distance.value, mcse, influence, distance.step)


def _root(square: Linearised) -> Linearised:
    """The square root of a statistic, by the delta method."""
    root = np.sqrt(square.value)
    slope = np.where(root > 0, 0.5 / root, 0.0)
    return _of_scale(root, slope * square.mcse, slope[:, None] * square.influence)


def _kurtosis_about(values: Floats, centre: Floats, second_moment: Floats) -> Floats:
    standardised_squares = np.square(values - centre[:, None]) / second_moment[:, None]
    return np.where(second_moment > 0, np.square(standardised_squares).mean(axis=1), _NORMAL_KURTOSIS)


def _variance(values: Floats, presumes_normal: bool = False) -> Linearised:
    """Its error depends on the kurtosis, which is taken about a trimmed mean, as Bonett does.

    About the plain mean, the kurtosis of a skewed law comes out too small. With `presumes_normal`, the normal
    law's kurtosis is used unless the values clearly have another.
    """
    used = values.shape[1]
    mean = _row_means(values)
    squares = np.square(values - mean[:, None])
    second_moment = squares.mean(axis=1)
    trimmed = int(used / 2 / math.sqrt(used - 4)) if used > 5 else 0
    trimmed_mean = np.sort(values, axis=1)[:, trimmed : used - trimmed].mean(axis=1)
    kurtosis = _kurtosis_about(values, trimmed_mean, second_moment)
    if presumes_normal:
        excess = _kurtosis_about(values, mean, second_moment) - _NORMAL_KURTOSIS
        is_clearly_not_normal = abs(excess) > _CLEAR_EXCESS * math.sqrt(24 / used)
        kurtosis = np.where(is_clearly_not_normal, kurtosis, _NORMAL_KURTOSIS)
    variance = second_moment * used / (used - 1)
    mcse = variance * np.sqrt((kurtosis - (used - 3) / (used - 1)) / used)
    return _of_scale(variance, mcse, influence=squares - second_moment[:, None])


_STATISTICS: dict[str, Callable[[Floats], Linearised]] = {
    "mean": _mean,
    "median": _quantile,
    "mad": _mad,
    "variance": _variance,
    "sd": lambda values: _root(_variance(values)),
    # The field's formula for the empirical standard error, unless the estimates are clearly not normal.
    "emp_se": lambda values: _root(_variance(values, presumes_normal=True)),
    "rms": lambda values: _root(_mean(np.square(values))),
    "max": lambda values: _without_error(values.max(axis=1), values),
}
