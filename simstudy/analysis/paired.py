"""Comparisons of two methods on the same data sets: differences, ratios, and which are the best."""

import math
from collections.abc import Mapping

import numpy as np

from simstudy.analysis.monte_carlo import Estimate, estimate, linearise, student_quantile
from simstudy.measure_names import Measure, Statistic
from simstudy.records import Floats


class Pair:
    """Two methods' statistics, `first` and `second`, over the replications that have a value for both."""

    def __init__(self, statistic: Statistic, first: Floats, second: Floats) -> None:
        both = ~(np.isnan(first) | np.isnan(second))
        self._one, self._other = linearise(statistic, first[both]), linearise(statistic, second[both])
        self.first, self.second = self._one.estimate.value, self._other.estimate.value
        self.used = self._one.estimate.used
        if statistic == "rate":
            self._steps = (max(self._one.step, self._other.step) or 1.0) ** 2
        else:
            self._steps = self._one.step * self._other.step

    def error(self, a: float, b: float) -> tuple[float, float]:
        """The standard error of a * first + b * second, and how far its interval reaches to each side."""
        if self.used < 2:
            return math.nan, math.nan
        with np.errstate(over="ignore", invalid="ignore"):
            squares = float(np.square(a * self._one.influence + b * self._other.influence).sum())
        # Where influence moves in steps, two methods can agree in every replication by luck. So one
        # disagreement each way is imagined, as Bonett and Price do for paired proportions.
        mcse = math.sqrt((squares + 2 * abs(a * b) * self._steps) / (self.used * (self.used - 1)))
        return mcse, student_quantile(self.used) * mcse


def difference(statistic: Statistic, values: Floats, baseline: Floats) -> Estimate:
    """The statistic of `values` less that of `baseline`."""
    pair = Pair(statistic, values, baseline)
    gap, (mcse, reach) = pair.first - pair.second, pair.error(1, -1)
    return Estimate(gap, mcse, gap - reach, gap + reach, pair.used)


def ratio(statistic: Statistic, values: Floats, baseline: Floats) -> Estimate:
    """The statistic of `values` over that of `baseline`, with an interval symmetric in its logarithm."""
    pair = Pair(statistic, values, baseline)
    quotient = pair.first / pair.second if pair.second else math.nan
    if not 0 < quotient < math.inf:
        return Estimate(quotient, used=pair.used)
    relative, reach = pair.error(1 / pair.first, -1 / pair.second)
    with np.errstate(over="ignore"):
        factor = float(np.exp(reach))
    return Estimate(quotient, quotient * relative, quotient / factor, quotient * factor, pair.used)


COMPARISONS = {"difference": difference, "ratio": ratio}


def best_methods(measure: Measure, values: Mapping[str, Floats]) -> set[str]:
    """The method with the best value, and every method that is not clearly worse when paired with it."""
    losses = {method: loss(measure, own) for method, own in values.items()}
    losses = {method: own for method, own in losses.items() if not math.isnan(own)}
    leaders = [method for method, own in losses.items() if own == min(losses.values())]
    return {
        method
        for method in losses
        if method in leaders or not any(_worse(measure, values[method], values[best]) for best in leaders)
    }


def loss(measure: Measure, values: Floats) -> float:
    """A number that is lower for a method that is better in this measure."""
    return _badness(measure, estimate(measure.statistic, values).value)


def _badness(measure: Measure, value: float) -> float:
    if isinstance(measure.better, float):
        return abs(value - measure.better)
    return -value if measure.better == "high" else value


def _worse(measure: Measure, values: Floats, best: Floats) -> bool:
    pair, ideal = Pair(measure.statistic, values, best), measure.better
    on_opposite_sides = isinstance(ideal, float) and (pair.first - ideal) * (pair.second - ideal) < 0
    _, reach = pair.error(1, 1 if on_opposite_sides else -1)
    gap = _badness(measure, pair.first) - _badness(measure, pair.second)
    return gap == math.inf or gap > reach
