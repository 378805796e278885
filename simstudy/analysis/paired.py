"""Statistics that combine several cells, paired by replication: differences, ratios, means and extremes.

A method's `Scores` have one row, or several whose statistics are averaged.
"""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from simstudy.analysis.statistics import Measurement, linearise, measure_rows, student_quantile
from simstudy.records import Floats
from simstudy.records.measure import INTERVAL_LEVEL, Measure, Statistic

_RESAMPLES = 1000
_CLEAR_SIGNS = 3  # standard errors of the count of replications in which one method is ahead
_OF_LEVEL = ("mean", "median", "rms")


class Scores(NamedTuple):
    """A value for each row and replication, or NaN. A rate's values are shares of so many `trials`."""

    values: Floats
    trials: float = 1.0


class _Average:
    """The mean of the rows' statistics, with each replication's influence on it."""

    def __init__(self, statistic: Statistic, scores: Scores) -> None:
        is_given = ~np.isnan(scores.values)
        self.value, self.step, self.used = 0.0, 0.0, int(is_given.sum(axis=1).min())
        self.influence = np.zeros(int((any_given := is_given.any(axis=0)).sum()))
        for row, given in zip(scores.values[:, any_given], is_given[:, any_given], strict=True):
            if not given.any():
                self.value = math.nan
                continue
            found = linearise(statistic, row[None, given], scores.trials)
            self.value += float(found.value[0]) / len(is_given)
            self.step = max(self.step, float(np.max(found.step)) / len(is_given))
            self.influence[given] += found.influence[0] * len(given) / given.sum() / len(is_given)


def _error(influence: Floats, used: int, imagined: float = 0.0) -> tuple[float, float]:
    """A standard error, and how far its interval reaches to each side."""
    if used < 2:
        return math.nan, math.nan
    count = len(influence)
    mcse = math.sqrt((float(np.square(influence).sum()) + imagined) / (count * (count - 1)))
    return mcse, student_quantile(used) * mcse


def average(statistic: Statistic, scores: Scores) -> Measurement:
    each = measure_rows(statistic, scores.values, scores.trials)
    if len(each) == 1:
        return each[0]
    with np.errstate(all="ignore"):
        found = _Average(statistic, scores)
        mcse, reach = _error(found.influence, found.used)
    if mcse == 0:  # no spread was seen in any row
        mcse, low, high = np.mean([one[1:4] for one in each], axis=0).tolist()
        return Measurement(found.value, mcse, low, high, found.used)
    floor, ceiling = (0, 1) if statistic == "rate" and 0 <= found.value <= 1 else (-math.inf, math.inf)
    return Measurement(
        found.value, mcse, max(found.value - reach, floor), min(found.value + reach, ceiling), found.used
    )


def extreme(measurements: Sequence[Measurement], largest: bool) -> tuple[int, Measurement]:
    """The place of the largest or smallest value, and its measurement. One that is unknown could be either.

    The extreme of noisy values overshoots, so the interval's inner end allows for all that come close.
    """
    sign = 1 if largest else -1
    place = max(
        range(len(measurements)),
        key=lambda at: math.inf if math.isnan(measurements[at].value) else sign * measurements[at].value,
    )
    top = measurements[place]
    signed = [(sign * one.value, *sorted((sign * one.low, sign * one.high))) for one in measurements]
    rivals = [(value, low, high) for value, low, high in signed if high >= signed[place][1]]
    if len(rivals) < 2:
        return place, top
    normal, tail = NormalDist(), (1 - INTERVAL_LEVEL) / 2
    stretch = normal.inv_cdf(tail / len(rivals)) / normal.inv_cdf(tail)
    ends = max(value - stretch * (value - low) for value, low, _ in rivals), max(high for *_, high in rivals)
    low, high = sorted(sign * end for end in ends)
    return place, top._replace(
        low=max(low, 0.0) if min(one.low for one in measurements) >= 0 else low, high=high
    )


class Pair:
    """Two methods' statistics, `first` and `second`, over the replications that have a value for both."""

    def __init__(self, statistic: Statistic, first: Scores, second: Scores) -> None:
        width = min(first.values.shape[1], second.values.shape[1])
        one, other = first.values[:, :width], second.values[:, :width]
        lacking = np.isnan(one) | np.isnan(other)
        self._statistic = statistic
        self._values = np.where(lacking, np.nan, one), np.where(lacking, np.nan, other)
        with np.errstate(all="ignore"):
            self._one, self._other = (
                _Average(statistic, Scores(values, own.trials))
                for values, own in zip(self._values, (first, second), strict=True)
            )
        self.first, self.second, self.used = self._one.value, self._other.value, self._one.used
        if statistic == "rate":
            self._steps = (max(self._one.step, self._other.step) or 1 / max(first.trials, 1) / len(one)) ** 2
        else:
            self._steps = self._one.step * self._other.step

    def error(self, a: float, b: float) -> tuple[float, float]:
        """The standard error of a * first + b * second, and how far its interval reaches to each side."""
        # Where influence moves in steps, two methods can agree in every replication by luck. So one
        # disagreement each way is imagined, as Bonett and Price do for paired proportions.
        with np.errstate(all="ignore"):
            return _error(
                a * self._one.influence + b * self._other.influence, self.used, 2 * abs(a * b) * self._steps
            )

    def resampled(self) -> tuple[Floats, Floats] | None:
        """Both statistics in paired bootstrap samples, if one method is ahead in clearly most replications.

        A few wild fits make a symmetric interval so long that it would hide even that.
        """
        one, other = self._values
        if (isinstance(self._statistic, str) and self._statistic not in _OF_LEVEL) or len(one) > 1:
            return None
        one, other = one[~np.isnan(one)], other[~np.isnan(other)]
        lead = int((one > other).sum() - (one < other).sum()) * np.sign(self.first - self.second)
        if not lead > _CLEAR_SIGNS * math.sqrt((one != other).sum()):
            return None
        rng, at_once = np.random.Generator(np.random.PCG64(0)), max(1, min(_RESAMPLES, 2**22 // len(one)))
        samples = (rng.integers(len(one), size=(at_once, len(one))) for _ in range(_RESAMPLES // at_once))
        found = np.hstack(
            [[linearise(self._statistic, own[rows]).value for own in (one, other)] for rows in samples]
        )
        return found[0], found[1]


def _percentiles(values: Floats) -> list[float]:
    return np.nanquantile(
        values, [(1 - INTERVAL_LEVEL) / 2, (1 + INTERVAL_LEVEL) / 2], method="nearest"
    ).tolist()


def difference(statistic: Statistic, scores: Scores, baseline: Scores) -> Measurement:
    """The statistic of `scores` less that of `baseline`."""
    return _difference(Pair(statistic, scores, baseline))


def _difference(pair: Pair) -> Measurement:
    gap, (mcse, reach) = pair.first - pair.second, pair.error(1, -1)
    low, high = gap - reach, gap + reach
    if math.isfinite(gap) and not reach < abs(gap) and (resampled := pair.resampled()):
        with np.errstate(all="ignore"):
            low, high = _percentiles(np.subtract(*resampled))
    return Measurement(gap, mcse, low, high, pair.used)


def ratio(statistic: Statistic, scores: Scores, baseline: Scores) -> Measurement:
    """The statistic of `scores` over that of `baseline`, with an interval symmetric in its logarithm."""
    pair = Pair(statistic, scores, baseline)
    quotient = pair.first / pair.second if pair.second else math.nan
    if not 0 < quotient < math.inf:
        return Measurement(quotient, used=pair.used)
    relative, reach = pair.error(1 / pair.first, -1 / pair.second)
    with np.errstate(all="ignore"):
        low, high = (quotient * np.exp([-reach, reach])).tolist()
        if not (low > 1 or high < 1) and (resampled := pair.resampled()):
            low, high = _percentiles(np.divide(*resampled))
    return Measurement(quotient, quotient * relative, low, high, pair.used)


def change_error(old: tuple[Statistic, Scores], new: tuple[Statistic, Scores], fits_differ: bool) -> float:
    """The error of a new statistic less an old one. Each is over its own replications, which may overlap."""
    width, terms, steps = max(scores.values.shape[1] for _, scores in (old, new)), [], 2.0 * fits_differ
    with np.errstate(all="ignore"):
        for statistic, scores in (old, new):
            found, term = _Average(statistic, scores), np.zeros(width)
            if found.used < 2:
                return math.nan
            term[np.flatnonzero(~np.isnan(scores.values[0]))] = found.influence / math.sqrt(
                found.used * (found.used - 1)
            )
            terms.append(term)
            steps *= 0 if statistic == "rate" else found.step / found.used  # as in `Pair.error`
        return math.sqrt(float(np.square(terms[1] - terms[0]).sum()) + steps)


COMPARISONS = {"difference": difference, "ratio": ratio}


def best_methods(measure: Measure, scores: Mapping[str, Scores]) -> set[str]:
    """The method with the best value, and every method that is not clearly worse when paired with it."""
    losses = {method: loss(measure, average(measure.statistic, own).value) for method, own in scores.items()}
    losses = {method: own for method, own in losses.items() if not math.isnan(own)}
    leaders = [method for method, own in losses.items() if own == min(losses.values())]
    return {
        method
        for method in losses
        if method in leaders or not any(_is_worse(measure, scores[method], scores[best]) for best in leaders)
    }


def loss(measure: Measure, value: float) -> float:
    """A number that is lower for a value that is better in this measure."""
    if isinstance(measure.better, float):
        return abs(value - measure.better)
    return -value if measure.better == "high" else value


def _is_worse(measure: Measure, scores: Scores, best: Scores) -> bool:
    pair, ideal = Pair(measure.statistic, scores, best), measure.better
    gap = loss(measure, pair.first) - loss(measure, pair.second)
    if isinstance(ideal, float) and (pair.first - ideal) * (pair.second - ideal) < 0:  # on opposite sides
        return gap == math.inf or gap > pair.error(1, 1)[1]
    found = _difference(pair)
    is_clear = found.low > 0 or found.high < 0 or (math.isnan(found.mcse) and pair.used > 1)
    return gap == math.inf or (gap > 0 and is_clear)
