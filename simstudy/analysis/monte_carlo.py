"""Rates, means, medians and MADs over replications, each with its Monte Carlo error.

Every statistic also says how far each replication pulls it. Those influences, paired by replication, give the
error of a difference or a ratio with no resampling.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from simstudy.measure_names import INTERVAL_LEVEL, Statistic
from simstudy.records import Floats

Z = NormalDist().inv_cdf((1 + INTERVAL_LEVEL) / 2)


@dataclass(frozen=True)
class Estimate:
    """A value from `used` replications, its standard error and its 95% interval; NaN where there is none."""

    value: float = math.nan
    mcse: float = math.nan
    low: float = math.nan
    high: float = math.nan
    used: int = 0


@dataclass(frozen=True)
class Linearised:
    """An estimate that errs by about the mean of `influence`, which has one entry per replication.

    Where influence takes a few values only, `step` is the gap between them.
    """

    estimate: Estimate
    influence: Floats
    step: float = 0.0


def estimate(statistic: Statistic, values: Floats) -> Estimate:
    """The statistic of the values that are not NaN."""
    return linearise(statistic, values[~np.isnan(values)]).estimate


def linearise(statistic: Statistic, values: Floats) -> Linearised:
    """The statistic of values none of which is NaN. Fewer than two have no error."""
    if len(values) == 0:
        return Linearised(Estimate(), values)
    if len(values) == 1:
        return Linearised(Estimate(0.0 if statistic == "mad" else float(values[0]), used=1), np.zeros(1))
    # A diverged fit may have an infinite error. It counts, and whatever it leaves undefined is NaN.
    with np.errstate(over="ignore", invalid="ignore"):
        return _STATISTICS[statistic](values)


def student_quantile(used: int) -> float:
    """What multiplies a standard error from `used` replications in a 95% interval."""
    from scipy.special import stdtrit  # Slow to import, and the standard table does without it.

    return float(stdtrit(used - 1, (1 + INTERVAL_LEVEL) / 2))


def _mean(values: Floats) -> Linearised:
    used, mean = len(values), float(values.mean())
    mcse = float(values.std(ddof=1)) / math.sqrt(used)
    reach = student_quantile(used) * mcse
    return Linearised(Estimate(mean, mcse, mean - reach, mean + reach, used), values - mean)


def _rate(values: Floats) -> Linearised:
    """The mean of outcomes (0 or 1) or of shares (between them), with Wilson's interval."""
    used, rate, step = len(values), float(values.mean()), float(np.ptp(values))
    if values.min() < 0 or values.max() > 1:
        return _mean(values)
    if step > 0 and (variance := float(values.var()) / used) > 0:
        mcse = math.sqrt(variance)
        trials = rate * (1 - rate) / variance  # As many coin tosses would be as precise.
    else:
        # No spread was seen, which does not prove that there is none. At 0 or 1 this is the length of
        # Wilson's interval of one standard error.
        mcse, trials = 1 / (used + 1), used
    return Linearised(Estimate(rate, mcse, *_wilson(rate, trials), used), values - rate, step)


def _wilson(rate: float, trials: float) -> tuple[float, float]:
    centre = (rate * trials + Z**2 / 2) / (trials + Z**2)
    reach = Z * math.sqrt(rate * (1 - rate) * trials + Z**2 / 4) / (trials + Z**2)
    return (centre - reach if rate > 0 else 0.0), (centre + reach if rate < 1 else 1.0)


def _median(values: Floats) -> Linearised:
    """McKean and Schrader's error: the length of the order statistics' interval, over 2z."""
    used = len(values)
    ordered = np.sort(values)
    centre = (used - 1) / 2
    reach = min(Z * math.sqrt(used) / 2, centre)
    low, median, high = np.interp([centre - reach, centre, centre + reach], np.arange(used), ordered).tolist()
    # The length of one rank, times the standard deviation of the median's rank.
    mcse = (high - low) / (2 * reach) * math.sqrt(used) / 2
    pull = mcse * math.sqrt(used)
    return Linearised(Estimate(median, mcse, low, high, used), pull * np.sign(values - median), 2 * pull)


def _mad(values: Floats) -> Linearised:
    """The median of the distances from the median. It errs as a median, and because its centre does."""
    used = len(values)
    centre = _median(values)
    around = centre.estimate
    distance = _median(np.abs(values - around.value))
    at_low, at_high = (float(np.median(np.abs(values - end))) for end in (around.low, around.high))
    slope = (at_high - at_low) / (around.high - around.low) if around.high > around.low else 0.0
    influence = distance.influence + slope * centre.influence
    mad, mcse = distance.estimate.value, math.sqrt(float(np.square(influence).sum())) / used
    # A scale errs in proportion to its size, so the interval is symmetric in its logarithm.
    factor = float(np.exp(Z * mcse / mad)) if mad > 0 else math.nan
    low, high = (mad / factor, mad * factor) if mad > 0 else (0.0, Z * mcse)
    return Linearised(Estimate(mad, mcse, low, high, used), influence, distance.step)


_STATISTICS: dict[Statistic, Callable[[Floats], Linearised]] = {
    "rate": _rate,
    "mean": _mean,
    "median": _median,
    "mad": _mad,
}
