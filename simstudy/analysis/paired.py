"""Comparisons of two methods on the same data sets: differences, ratios, and which are the best."""

import math
from collections.abc import Mapping

import numpy as np

from simstudy.analysis.monte_carlo import Estimate, Linearised, estimate, linearise, student_quantile
from simstudy.measure_names import Measure, Statistic
from simstudy.records import Floats


def difference(statistic: Statistic, values: Floats, baseline: Floats) -> Estimate:
    """The statistic of `values` less that of `baseline`, over the replications that have both."""
    values, baseline = _shared(values, baseline)
    gap = estimate(statistic, values).value - estimate(statistic, baseline).value
    if len(values) < 2:
        return Estimate(gap, used=len(values))
    mcse = _contrast_error(statistic, values, baseline, 1.0, -1.0)
    reach = student_quantile(len(values)) * mcse
    return Estimate(gap, mcse, gap - reach, gap + reach, len(values))


def ratio(statistic: Statistic, values: Floats, baseline: Floats) -> Estimate:
    """The statistic of `values` over that of `baseline`, with an interval symmetric in its logarithm."""
    values, baseline = _shared(values, baseline)
    top, bottom = estimate(statistic, values).value, estimate(statistic, baseline).value
    quotient = top / bottom if bottom else math.nan
    if len(values) < 2 or not 0 < quotient < math.inf:
        return Estimate(quotient, used=len(values))
    relative = _contrast_error(statistic, values, baseline, 1 / top, -1 / bottom)
    with np.errstate(over="ignore"):
        factor = float(np.exp(student_quantile(len(values)) * relative))
    return Estimate(quotient, quotient * relative, quotient / factor, quotient * factor, len(values))


COMPARISONS = {"difference": difference, "ratio": ratio}


def best_methods(measure: Measure, values: Mapping[str, Floats]) -> set[str]:
    """The method with the best value, and every method that is not clearly worse when paired with it."""
    losses = {method: loss(measure, estimate(measure.statistic, own).value) for method, own in values.items()}
    losses = {method: own for method, own in losses.items() if not math.isnan(own)}
    leaders = [method for method, own in losses.items() if own == min(losses.values())]
    return {
        method
        for method in losses
        if method in leaders or not any(_worse(measure, values[method], values[best]) for best in leaders)
    }


def loss(measure: Measure, value: float) -> float:
    """A number that is lower for a better value of the measure."""
    if isinstance(measure.better, float):
        return abs(value - measure.better)
    return -value if measure.better == "high" else value


def _shared(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    both = ~(np.isnan(first) | np.isnan(second))
    return first[both], second[both]


def _worse(measure: Measure, values: Floats, best: Floats) -> bool:
    values, best = _shared(values, best)
    if len(values) < 2:
        return False
    own, leading = estimate(measure.statistic, values).value, estimate(measure.statistic, best).value
    opposite = isinstance(measure.better, float) and (own - measure.better) * (leading - measure.better) < 0
    mcse = _contrast_error(measure.statistic, values, best, 1.0, 1.0 if opposite else -1.0)
    gap = loss(measure, own) - loss(measure, leading)
    return gap == math.inf or gap > student_quantile(len(values)) * mcse


def _contrast_error(statistic: Statistic, first: Floats, second: Floats, a: float, b: float) -> float:
    """The standard error of a * statistic(first) + b * statistic(second)."""
    one, other, used = linearise(statistic, first), linearise(statistic, second), len(first)
    with np.errstate(over="ignore", invalid="ignore"):
        squares = float(np.square(a * one.influence + b * other.influence).sum())
    # Where influence moves in steps, two methods can agree in every replication by luck. So one disagreement
    # each way is imagined, as Bonett and Price do for paired proportions.
    step_one, step_other = _steps(statistic, one, other)
    return math.sqrt((squares + 2 * abs(a * step_one * b * step_other)) / (used * (used - 1)))


def _steps(statistic: Statistic, one: Linearised, other: Linearised) -> tuple[float, float]:
    if statistic != "rate":
        return one.step, other.step
    step = max(one.step, other.step) or 1.0
    return step, step
